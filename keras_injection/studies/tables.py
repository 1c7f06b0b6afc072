"""Builds a study's tables. Table names are file names, and row keys are CSV columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_injection.evaluation.bootstrap import compute_bootstrap_interval
from keras_injection.studies import paper
from keras_injection.studies.designs import get_stack_depths
from keras_injection.studies.results import PairedComparison, StudyResults, VariantScores
from keras_injection.studies.statistics import run_paired_t_tests
from keras_injection.studies.table_format import Table


def build_significance_table(results: StudyResults) -> Table:
    rows = []
    for comparison, significance in results.significance_results:
        bleu, chrf, off_target = (
            comparison.compute_differences(metric, comparison.is_supervised)
            for metric in ("bleu", "chrf", "off_target")
        )
        supervised_bleu = comparison.compute_differences("bleu", supervised=True)
        supervised_bleu_by_seed = comparison.compute_seed_differences(supervised=True)
        rows.append(
            {
                "Injected": comparison.injected_label,
                "Plain": comparison.baseline_label,
                "Verdict": significance.outcome,
                "Seeds": significance.seed_count,
                "BLEU gain": significance.mean_difference,
                "Least gain": significance.low,
                "Most gain": significance.high,
                "p": significance.p_value,
                "Descriptive ±": _compute_bootstrap_margin(bleu),
                "chrF gain": _compute_mean(chrf),
                "Off-target change, %": _compute_mean(100 * off_target),
                "Supervised BLEU gain": _compute_mean(supervised_bleu),
                "Its ± over seeds": _compute_seed_margin(supervised_bleu_by_seed),
                "The paper's gain": _get_paper_difference(comparison),
            }
        )
    caption = (
        "Score differences between each injected variant and its baseline, on zero-shot "
        "directions, or on supervised ones if there are no others."
    )
    if any(significance.seed_count > 1 for _, significance in results.significance_results):
        caption += (
            " The bounds are a 95% confidence interval over seeds; it and p are corrected for the "
            "number of comparisons. The supervised difference's 95% interval is not corrected."
        )
    return Table("verdicts", caption, rows)


def build_score_table(results: StudyResults, metric: str, title: str) -> Table:
    def build_row(label: str, scores: VariantScores) -> dict[str, Any]:
        row: dict[str, Any] = {"Model": label, "Seeds": len(scores.results_by_seed)}
        for group, supervised in (("Zero-shot", False), ("Supervised", True)):
            matrix = scores.get_score_matrix(metric, supervised)
            off_target = scores.get_score_matrix("off_target", supervised)
            paper_field = f"{'supervised' if supervised else 'zero_shot'}_{metric}"
            paper_scores = paper.SCORES.get(label)
            row |= {
                f"{group} {title}": _compute_mean(matrix),
                f"{group} ±": _compute_bootstrap_margin(matrix),
                f"{group} seed SD": _compute_seed_standard_deviation(matrix),
                f"{group} off-target, %": _compute_mean(100 * off_target),
                f"{group}, the paper": paper_scores and getattr(paper_scores, paper_field),
            }
        return row

    caption = (
        f"Mean {title} over directions and seeds. ± is the paper's 95% interval, from bootstrap "
        "resampling of directions. It is descriptive: directions with a language in common are not "
        "independent."
    )
    rows = [build_row(label, scores) for label, scores in results.scores_by_label.items()]
    return Table(metric, caption, rows)


def build_dimensions_table(results: StudyResults) -> Table:
    rows = []
    for label, scores in results.scores_by_label.items():
        settings = scores.first_result.settings
        depths = list(get_stack_depths(settings).values())
        injected_intermediate_dim = settings["injected_intermediate_dim"]
        rows.append(
            {
                "Model": label,
                "Injection": "yes" if injected_intermediate_dim else "no",
                "Width": settings["hidden_dim"],
                "Heads": settings["num_heads"],
                "Layers": depths[0] if depths[0] == depths[1] else f"{depths[0]}+{depths[1]}",
                "Feed-forward": injected_intermediate_dim or settings["intermediate_dim"],
                "Parameters": settings["parameters"],
            }
        )
    return Table("sizes", "The paper's Table 5, scaled to this model size.", rows)


def build_language_table(results: StudyResults, pair_counts: Mapping[str, int]) -> Table:
    """The rows are sorted by the first comparison's difference as target, descending."""
    rows: dict[str, dict[str, Any]] = {}
    for comparison in results.comparisons:
        for side in ("target", "source"):
            differences = comparison.compute_language_differences(side)
            for code in sorted(differences, key=differences.__getitem__, reverse=True):
                row = rows.setdefault(code, {"Language": code, "Training pairs": pair_counts[code]})
                row[f"{comparison.injected_label} gain, as {side}"] = differences[code]
    caption = (
        "Mean BLEU difference into and out of each language, as in the paper's Table 4. "
        "Descriptive."
    )
    return Table("languages", caption, list(rows.values()))


def build_direction_table(results: StudyResults) -> Table:
    rows = [
        {"model": label, "seed": seed, **direction_scores._asdict()}
        for label, scores in results.scores_by_label.items()
        for seed, result in scores.results_by_seed.items()
        for direction_scores in result.directions
    ]
    return Table("directions", "The scores of each variant, seed and direction.", rows)


# Each `matrix` below has shape `(seed_count, direction_count)`, and may have no directions.


def _compute_mean(matrix: np.ndarray) -> float | None:
    return float(matrix.mean()) if matrix.size else None


def _compute_seed_standard_deviation(matrix: np.ndarray) -> float | None:
    return float(matrix.mean(axis=1).std(ddof=1)) if matrix.size and len(matrix) > 1 else None


def _compute_bootstrap_margin(matrix: np.ndarray) -> float | None:
    if not matrix.size:
        return None
    interval = compute_bootstrap_interval(matrix.mean(axis=0))
    return (interval.high - interval.low) / 2


def _compute_seed_margin(seed_differences: list[float]) -> float | None:
    if len(seed_differences) < 2:
        return None
    (result,) = run_paired_t_tests([seed_differences])
    return None if result.high is None else result.high - result.mean_difference


def _get_paper_difference(comparison: PairedComparison) -> float | None:
    injected = paper.SCORES.get(comparison.injected_label)
    baseline = paper.SCORES.get(comparison.baseline_label)
    return injected.zero_shot_bleu - baseline.zero_shot_bleu if injected and baseline else None
