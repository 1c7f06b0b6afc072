"""Plots a study's figures. A figure's `name` is part of its file name."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from keras_injection.studies.results import StudyResults
from keras_injection.studies.statistics import compute_rank_correlation

_BLUE, _RED, _GREY = "#2563a8", "#c8372d", "#9aa5b1"
_PANELS_PER_ROW = 3
_MARKER_SIZE = 14


class CaptionedFigure(NamedTuple):
    name: str
    caption: str
    figure: Figure


def plot_score_differences(results: StudyResults) -> CaptionedFigure:
    """A forest plot, with a row for each paired comparison."""
    row_count = len(results.comparisons)
    figure = Figure(figsize=(7, 0.9 + 0.4 * row_count), layout="constrained")
    axes = figure.subplots()
    for row_index, (comparison, result) in enumerate(results.significance_results):
        differences = comparison.compute_seed_differences(comparison.is_supervised)
        axes.plot(differences, [row_index] * len(differences), "o", color=_GREY, fillstyle="none")
        axes.plot(result.mean_difference, row_index, "D", color=_BLUE)
        if result.p_value is not None:
            axes.plot(np.array([result.low, result.high]), [row_index] * 2, color=_BLUE)
    axes.axvline(0, color=_RED, linestyle=":")
    labels = [comparison.injected_label for comparison in results.comparisons]
    axes.set_yticks(range(row_count), labels)
    axes.set(xlabel="BLEU difference from the baseline", ylim=(row_count - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    caption = (
        "The score difference with each seed (circles), its mean, and its confidence interval if "
        "there are several seeds."
    )
    return CaptionedFigure("gains", caption, figure)


def plot_direction_scores(results: StudyResults, pivot_language: str) -> CaptionedFigure:
    """A scatter plot for each paired comparison: the injected variant against its baseline."""
    figure, panels = _create_panels(len(results.comparisons))
    for axes, comparison in zip(panels, results.comparisons, strict=True):
        baseline, injected = (
            scores.get_score_matrix("bleu", comparison.is_supervised).mean(axis=0)
            for scores in (comparison.baseline, comparison.injected)
        )
        language = comparison.find_most_affected_language(pivot_language)
        directions = comparison.difference_by_direction
        mask = np.array([direction.target == language for direction in directions])
        axes.scatter(baseline[~mask], injected[~mask], _MARKER_SIZE, _BLUE, alpha=0.6, linewidths=0)
        axes.scatter(baseline[mask], injected[mask], _MARKER_SIZE, _RED, label=f"into {language}")
        limits = min(*axes.get_xlim(), *axes.get_ylim()), max(*axes.get_xlim(), *axes.get_ylim())
        axes.plot(limits, limits, ":", color=_GREY)
        axes.set(xlabel=comparison.baseline_label, ylabel=comparison.injected_label)
        axes.set(title=f"BLEU, {comparison.group_name}", xlim=limits, ylim=limits)
        axes.legend()
    caption = (
        "Each direction with and without injection, as in the paper's Figures 2 to 5. Above the "
        "diagonal, injection is better. The target language with the largest difference is red."
    )
    return CaptionedFigure("twins", caption, figure)


def plot_corpus_sizes(results: StudyResults, pair_counts: Mapping[str, int]) -> CaptionedFigure:
    figure, panels = _create_panels(len(results.comparisons))
    for axes, comparison in zip(panels, results.comparisons, strict=True):
        difference_by_code = comparison.compute_language_differences("source", "target")
        sizes = [pair_counts[code] for code in difference_by_code]
        differences = list(difference_by_code.values())
        axes.scatter(sizes, differences, _MARKER_SIZE, _BLUE)
        for code, size, difference in zip(difference_by_code, sizes, differences, strict=True):
            axes.annotate(code, (size, difference), (3, 2), textcoords="offset points", fontsize=7)
        axes.axhline(0, color=_GREY, linestyle=":")
        axes.locator_params("x", nbins=4)
        title = comparison.injected_label
        if (correlation := compute_rank_correlation(sizes, differences)) is not None:
            title += f", ρ = {correlation:z.2f}"
        axes.set(title=title, xlabel="Training pairs", ylabel="BLEU difference")
        axes.set_xlim(0, 1.1 * max(sizes, default=1))
    caption = (
        "The score difference into and out of each language, against its number of training "
        "pairs. ρ, shown if those numbers differ, is Spearman's rank correlation."
    )
    return CaptionedFigure("corpus_sizes", caption, figure)


def plot_injected_layers(results: StudyResults, depths: dict[str, int]) -> CaptionedFigure:
    groups = {"Supervised": True}
    if not results.comparisons[0].is_supervised:
        groups = {"Zero-shot": False} | groups
    figure, panels = _create_panels(len(groups))
    for axes, (group, supervised) in zip(panels, groups.items(), strict=True):
        for stack, color in (("encoder", _BLUE), ("decoder", _RED)):
            means = {}
            for label, scores in results.scores_by_label.items():
                variant = results.design.variants[label]
                if getattr(variant.strategy, f"{stack}_injected"):
                    layer_count = variant.injected_layer_count or depths[stack]
                elif not variant.strategy.injects:
                    layer_count = 0  # The baseline is the first point of both stacks' curves.
                else:
                    continue
                seed_means = scores.get_score_matrix("bleu", supervised).mean(axis=1)
                axes.plot([layer_count] * len(seed_means), seed_means, ".", color=color)
                means[layer_count] = seed_means.mean()
            if len(means) > 1:
                axes.plot(list(means), list(means.values()), color=color, label=stack)
        layer_counts = range(max(depths.values()) + 1)
        axes.set(title=f"{group} BLEU", xlabel="Injected layers", xticks=layer_counts)
        axes.legend(frameon=False)
    caption = (
        "Injection into the first layers of the encoder or of the decoder, as in the paper's "
        "Figure 6. Each dot is a seed."
    )
    return CaptionedFigure("layers", caption, figure)


def _create_panels(panel_count: int) -> tuple[Figure, list[Axes]]:
    column_count = min(panel_count, _PANELS_PER_ROW)
    row_count = math.ceil(panel_count / _PANELS_PER_ROW)
    figure = Figure(figsize=(3.5 * column_count, 3.3 * row_count), layout="constrained")
    panels = [
        figure.add_subplot(row_count, column_count, index + 1) for index in range(panel_count)
    ]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels
