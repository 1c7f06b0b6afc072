"""Computes the per-direction rows and the group means of `scores.json`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from tqdm import tqdm

from keras_injection.evaluation.bootstrap import compute_bootstrap_interval
from keras_injection.evaluation.metrics import ReferenceScorer, compute_off_target_rate
from keras_injection.pipelines.format.evaluation_sets import ParallelText
from keras_injection.text.identification import LanguageIdentifier
from keras_injection.text.languages import Direction

_AVERAGED_METRICS = ("bleu", "chrf", "off_target", "reference_off_target", "copy_bleu", "copy_chrf")


class ScoredDirections(NamedTuple):
    rows: list[dict[str, Any]]
    sentence_chrf: dict[Direction, list[float]]  # Of each direct translation.


def score_directions(
    texts: Mapping[Direction, ParallelText],
    hypotheses: Mapping[Direction, Sequence[str]],
    pivot_hypotheses: Mapping[Direction, Sequence[str]],
    supervised_directions: Collection[Direction],
    identifier: LanguageIdentifier,
) -> ScoredDirections:
    """Returns a row for each direction of `texts`. Those in `pivot_hypotheses` get a `pivot`."""
    rows, sentence_chrf, scorer = {}, {}, None
    # In a multi-way corpus, the directions into one language share their references.
    by_target = sorted(texts, key=lambda direction: direction.target)
    for direction in tqdm(by_target, "Scoring", disable=None, leave=False):
        text, target = texts[direction], direction.target
        if not scorer or (scorer.language, scorer.references) != (target, text.references):
            scorer = ReferenceScorer(text.references, target)
            reference_off_target = compute_off_target_rate(text.references, target, identifier)
        scores, sentence_chrf[direction] = _score_hypotheses(
            hypotheses[direction], scorer, identifier
        )
        row = rows[direction] = {
            "source": direction.source,
            "target": target,
            "supervised": direction in supervised_directions,
            "sentences": len(text.sources),
            **scores,
            "reference_off_target": reference_off_target,
            # The baseline of returning the source unchanged.
            "copy_bleu": scorer.compute_bleu(text.sources).score,
            "copy_chrf": scorer.compute_chrf(text.sources)[0].score,
        }
        if direction in pivot_hypotheses:
            row["pivot"], _ = _score_hypotheses(pivot_hypotheses[direction], scorer, identifier)
    return ScoredDirections([rows[direction] for direction in texts], sentence_chrf)


def compute_group_means(rows: Sequence[dict[str, Any]]) -> dict[str, dict[str, Any] | None]:
    """Averages `rows` as `supervised`, `zero_shot` and `pivot`. An empty group is None."""
    zero_shot_rows = [row for row in rows if not row["supervised"]]
    return {
        "supervised": _average_metrics([row for row in rows if row["supervised"]]),
        "zero_shot": _average_metrics(zero_shot_rows),
        "pivot": _average_metrics([row["pivot"] for row in zero_shot_rows if "pivot" in row]),
    }


def _score_hypotheses(
    hypotheses: Sequence[str], scorer: ReferenceScorer, identifier: LanguageIdentifier
) -> tuple[dict[str, Any], list[float]]:
    """The corpus's scores, and each sentence's chrF."""
    bleu = scorer.compute_bleu(hypotheses)
    chrf, sentence_chrf = scorer.compute_chrf(hypotheses)
    scores = {
        "bleu": bleu.score,
        "chrf": chrf.score,
        "off_target": compute_off_target_rate(hypotheses, scorer.language, identifier),
        "bleu_signature": bleu.signature,
        "chrf_signature": chrf.signature,
    }
    return scores, sentence_chrf


def _average_metrics(rows: Sequence[dict[str, Any]]) -> dict[str, Any] | None:
    if not rows:
        return None
    means: dict[str, Any] = {"directions": len(rows)}
    for metric in _AVERAGED_METRICS:
        values = [row[metric] for row in rows if row.get(metric) is not None]
        means[metric] = compute_bootstrap_interval(values)._asdict() if values else None
    return means
