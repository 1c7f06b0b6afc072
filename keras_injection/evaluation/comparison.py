"""`eval --compare`: tests each direction's difference from another run for significance."""

from collections.abc import Mapping, Sequence
from typing import Any

from tqdm import tqdm

from keras_injection.evaluation.metrics import ReferenceScorer
from keras_injection.pipelines.format.evaluation_sets import ParallelText
from keras_injection.text.languages import Direction

SIGNIFICANCE_LEVEL = 0.05
_METRIC_TITLES = {"bleu": "BLEU", "chrf": "chrF"}


def compare_directions(
    texts: Mapping[Direction, ParallelText],
    hypotheses: Mapping[Direction, Sequence[str]],
    baseline_hypotheses: Mapping[Direction, Sequence[str]],
) -> list[dict[str, Any]]:
    """A row for each direction of `baseline_hypotheses`, with a `PairedScores` for each metric."""
    rows = []
    for direction in tqdm(baseline_hypotheses, "Comparing", disable=None, leave=False):
        scorer = ReferenceScorer(texts[direction].references, direction.target)
        results = scorer.run_paired_test(hypotheses[direction], baseline_hypotheses[direction])
        metrics = {name: result._asdict() for name, result in results.items()}
        rows.append(direction._asdict() | metrics)
    return rows


def format_comparison(comparison: Mapping[str, Any]) -> list[str]:
    """The lines of a table of the `comparison` entry of `scores.json`."""
    rows = comparison["directions"]
    lines = [
        f"Differences from {comparison['run']}, by paired bootstrap resampling:",
        f"{'':22}" + "".join(f"{title:>8}{'p':>8} " for title in _METRIC_TITLES.values()),
    ]
    for row in rows:
        cells = (_format_difference(row[name]) for name in _METRIC_TITLES)
        lines.append(f"{Direction(row['source'], row['target'])!s:22}{''.join(cells)}".rstrip())
    for name, title in _METRIC_TITLES.items():
        differences = [
            row[name]["difference"] for row in rows if row[name]["p_value"] < SIGNIFICANCE_LEVEL
        ]
        higher_count = sum(difference > 0 for difference in differences)
        lines.append(
            f"* {title} at p < {SIGNIFICANCE_LEVEL}: higher in {higher_count} of {len(rows)} "
            f"directions, lower in {len(differences) - higher_count}."
        )
    return lines


def _format_difference(result: Mapping[str, float]) -> str:
    marker = "*" if result["p_value"] < SIGNIFICANCE_LEVEL else " "
    return f"{result['difference']:+8.1f}{result['p_value']:8.3f}{marker}"
