"""Presents the content of `scores.json` as a console summary and as a self-contained HTML page."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from keras_injection.evaluation.comparison import SIGNIFICANCE_LEVEL, format_comparison
from keras_injection.evaluation.config import EvaluationConfig
from keras_injection.evaluation.output_directory import OVERLAP_DIRECTORY, REPORT_FILE
from keras_injection.evaluation.worst_lines import find_worst_lines
from keras_injection.pipelines.format.evaluation_sets import ParallelText
from keras_injection.reports.rendering import DEMO_WARNING, render_page
from keras_injection.storage.run_directory import RunDirectory
from keras_injection.text.languages import Direction

_GROUP_TITLES = {
    "supervised": "Supervised",
    "zero_shot": "Zero-shot",
    "pivot": "Zero-shot via pivot",
}
_SAMPLES_PER_DIRECTION = 3
# For each panel of the learning curves: the legend label of each key of `log.jsonl`.
_CURVE_LABELS = {
    "Loss": {"loss": "training, with label smoothing", "validation_loss": "validation"},
    "chrF": {
        "validation_chrf": "validation, supervised",
        "validation_zero_shot_chrf": "validation, zero-shot",
    },
}


def format_summary(scores: dict[str, Any], config: EvaluationConfig) -> str:
    """Returns the text that `eval` prints: the group means, warnings and the next command."""
    lines = [
        f"{'':22}{'Directions':>10}  {'BLEU (95%)':20}{'chrF (95%)':20}Off-target (references)"
    ]
    for key, title in _GROUP_TITLES.items():
        if group := scores[key]:
            reference_rate = group["reference_off_target"]
            lines.append(
                f"{title:22}{group['directions']:10}  {_format_interval(group['bleu']):20}"
                f"{_format_interval(group['chrf']):20}{_format_percentage(group['off_target'])}"
                + (f" ({_format_percentage(reference_rate)})" if reference_rate else "")
            )
    if scores["zero_shot"] and scores["zero_shot_aids"]:
        lines.append(f"Data augmentation (--zero_shot_aids): {scores['zero_shot_aids']}")
    lines += _describe_protection(scores["protection"])
    lines += _describe_overlap(scores["training_overlap"])
    if scores["comparison"]:
        lines += format_comparison(scores["comparison"])
    if scores["is_demo"]:
        lines.append(DEMO_WARNING)
    example = scores["directions"][0]
    model_path = shlex.quote(str(RunDirectory(Path(config.run_dir)).model_path))
    return "\n".join(lines) + (
        f"\nReport: {config.output_directory / REPORT_FILE}"
        f"\nNext: keras-injection translate --model={model_path} "
        f"--source={example['source']} --target={example['target']}"
    )


def render_report(
    scores: dict[str, Any],
    languages: Sequence[str],
    texts: Mapping[Direction, ParallelText],
    hypotheses: Mapping[Direction, Sequence[str]],
    sentence_chrf: Mapping[Direction, Sequence[float]],
    training_log: Sequence[dict[str, Any]],
) -> str:
    """Returns `report.html`. `languages` gives the order of the heat maps' rows and columns."""
    samples = {}
    for direction, text in texts.items():
        sources = text.sources[:_SAMPLES_PER_DIRECTION]
        samples[direction] = [*zip(sources, hypotheses[direction], text.references, strict=False)]
    return render_page(
        Path(__file__).with_name("report.html"),
        {"interval": _format_interval, "percentage": _format_percentage},
        scores=scores,
        group_titles=_GROUP_TITLES,
        overlap_notes=_describe_overlap(scores["training_overlap"]),
        protection_notes=_describe_protection(scores["protection"]),
        worst_lines=find_worst_lines(texts, hypotheses, sentence_chrf),
        languages=[code for code in languages if any(code in direction for direction in texts)],
        cells={(row["source"], row["target"]): row for row in scores["directions"]},
        learning_curves=_plot_learning_curves(training_log) if training_log else None,
        samples=samples,
        significance_level=SIGNIFICANCE_LEVEL,
    )


def _describe_protection(counts: dict[str, int] | None) -> list[str]:
    if counts is None:
        return ["These are the scores of the bare model, without the text pipeline."]
    notes = [
        f"The model kept {counts[f'kept_{kind}'] / counts[kind]:.1%} of {counts[kind]:,} {label} "
        "unaided."
        for kind, label in (("numbers", "numbers"), ("spans", "protected spans"))
        if counts[kind]
    ]
    if counts["repaired_segments"] or counts["untranslated_segments"]:
        notes.append(
            f"Sentences repaired: {counts['repaired_segments']:,}. Returned untranslated: "
            f"{counts['untranslated_segments']:,}."
        )
    return notes


def _describe_overlap(overlap: dict[str, Any]) -> list[str]:
    notes = []
    if overlap["excluded_pairs"]:
        notes.append(
            f"Training overlap: excluded {overlap['excluded_pairs']:,} of "
            f"{overlap['test_pairs']:,} test pairs, whose source or reference is in the training "
            f"data. {OVERLAP_DIRECTORY}/ lists them."
        )
    if emptied_directions := overlap["emptied_directions"]:
        notes.append(f"Not scored, because every pair overlaps: {', '.join(emptied_directions)}.")
    if overlap["warning"]:
        notes.append(overlap["warning"])
    return notes


def _plot_learning_curves(training_log: Sequence[dict[str, Any]]) -> Figure:
    figure = Figure(figsize=(9, 3), layout="constrained")
    for axes, (title, labels) in zip(figure.subplots(1, 2), _CURVE_LABELS.items(), strict=True):
        for key, label in labels.items():
            if entries := [entry for entry in training_log if entry.get(key) is not None]:
                steps = [entry["step"] for entry in entries]
                values = [entry[key] for entry in entries]
                axes.plot(steps, values, "-" if key == "loss" else "o-", label=label, markersize=4)
        axes.set(title=title, xlabel="Step")
        axes.spines[["top", "right"]].set_visible(False)
        if axes.lines:  # Matplotlib warns about a legend with no entries.
            axes.legend(frameon=False)
    return figure


def _format_interval(interval: dict[str, float]) -> str:
    return "{mean:.1f} ({low:.1f}–{high:.1f})".format(**interval)


def _format_percentage(interval: dict[str, float] | None) -> str:
    return "–" if interval is None else f"{interval['mean']:.1%}"
