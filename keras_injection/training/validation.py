"""Scores the model in training on a fixed sample of the validation set."""

import statistics
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from keras_injection.evaluation.metrics import compute_chrf
from keras_injection.inference.text_engine import get_length_mask
from keras_injection.inference.translator import Translator
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.pipelines.format.evaluation_sets import ParallelText
from keras_injection.text.languages import Direction

_MAX_SENTENCES = 2000
# A direction with this many validation sentences has full weight. A smaller one has a noisier
# score, and is weighted in proportion to its sentence count.
_FULL_WEIGHT_SENTENCES = 250


class _Example(NamedTuple):
    direction: Direction
    text: str
    reference: str


class ValidationScores(NamedTuple):
    """Of the supervised directions, and of the zero-shot directions if they were measured."""

    loss: float  # Negative log-likelihood per token, without label smoothing.
    chrf: float  # Of greedy search, as a weighted mean over directions.
    zero_shot_loss: float | None = None
    zero_shot_chrf: float | None = None
    zero_shot_weight: float = 1.0  # Relative to the supervised directions.

    def get_selection_score(self, metric: str) -> float:
        """The weighted mean of both groups' "chrf" or "loss", signed so that higher is better."""
        if metric == "chrf":
            return self._average_groups(self.chrf, self.zero_shot_chrf)
        return -self._average_groups(self.loss, self.zero_shot_loss)

    def get_metrics(self) -> dict[str, float]:
        """The measured scores, by their names in the log."""
        metrics = {
            "loss": self.loss,
            "chrf": self.chrf,
            "zero_shot_loss": self.zero_shot_loss,
            "zero_shot_chrf": self.zero_shot_chrf,
        }
        return {name: value for name, value in metrics.items() if value is not None}

    def _average_groups(self, supervised: float, zero_shot: float | None) -> float:
        if zero_shot is None:
            return supervised
        return statistics.fmean([supervised, zero_shot], [1, self.zero_shot_weight])


class Validator:
    """Scores an equal sample of each supervised direction, the same in every run on `corpus`.

    With `include_zero_shot`, half of the sentences are from zero-shot directions, if those have
    validation data. With `exact`, there is no quantization and no vocabulary shortlist.
    """

    def __init__(
        self,
        model: Translator,
        corpus: PreparedCorpus,
        include_zero_shot: bool,
        exact: bool = False,
    ) -> None:
        self.model, self.exact = model, exact
        texts = corpus.read_parallel_texts("validation")
        supervised = corpus.supervised_directions.intersection(texts)
        zero_shot = corpus.zero_shot_directions.intersection(
            texts if include_zero_shot and supervised else ()
        )
        groups = [group for group in (supervised, zero_shot) if group]
        self.samples = [
            _sample_examples(texts, group, _MAX_SENTENCES // len(groups)) for group in groups
        ]
        self.direction_weights = {
            direction: min(len(texts[direction].sources), _FULL_WEIGHT_SENTENCES)
            for direction in supervised | zero_shot
        }
        # The groups have equal weight, unless one has fewer sentences than the largest direction.
        full_weight = max(self.direction_weights.values(), default=0)
        supervised_weight, zero_shot_weight = (
            min(sum(self.direction_weights[direction] for direction in group), full_weight)
            for group in (supervised, zero_shot)
        )
        self.zero_shot_weight = zero_shot_weight / supervised_weight if zero_shot else 1.0

    @property
    def has_data(self) -> bool:
        return bool(self.samples)

    def compute_scores(self) -> ValidationScores:
        (loss, chrf), *zero_shot_scores = map(self._score_examples, self.samples)
        self.model.engine.release_memory()
        if not zero_shot_scores:
            return ValidationScores(loss, chrf)
        return ValidationScores(loss, chrf, *zero_shot_scores[0], self.zero_shot_weight)

    def _score_examples(self, examples: list[_Example]) -> tuple[float, float]:
        """Returns the loss per token, and the weighted mean of the directions' chrF."""
        directions, texts, references = zip(*examples, strict=True)
        sources, targets = zip(*directions, strict=True)
        pairs = self.model.tokenize_pairs(texts, references, sources, targets)
        pairs = pairs.take(np.flatnonzero(get_length_mask(pairs)))
        losses = self.model.engine.compute_packed_nll(pairs, exact=self.exact)
        loss = losses.sum() / (pairs.targets.lengths + 1).sum()

        # Each target language has few sentences here, and the Keras engine mixes languages in a
        # batch only in exact search.
        exact = self.exact or not self.model.engine.uses_cpu_engine
        outputs = self.model.translate(texts, sources, targets, beam_size=1, exact=exact, bare=True)
        rows_by_direction: dict[Direction, list[tuple[str, str]]] = {}
        for direction, output, reference in zip(directions, outputs, references, strict=True):
            rows_by_direction.setdefault(direction, []).append((output, reference))
        scores = [
            compute_chrf(*zip(*rows, strict=True)).score for rows in rows_by_direction.values()
        ]
        weights = [self.direction_weights[direction] for direction in rows_by_direction]
        return float(loss), statistics.fmean(scores, weights)


def _sample_examples(
    texts: Mapping[Direction, ParallelText], directions: Collection[Direction], max_count: int
) -> list[_Example]:
    """Up to `max_count` examples, divided equally between `directions`."""
    rng, sorted_directions = np.random.default_rng(0), sorted(directions)
    sampled_directions = [
        sorted_directions[index] for index in rng.permutation(len(directions))[:max_count]
    ]
    count_per_direction = max_count // len(sampled_directions)
    return [
        _Example(direction, texts[direction].sources[index], texts[direction].references[index])
        for direction in sampled_directions
        for index in rng.permutation(len(texts[direction].sources))[:count_per_direction]
    ]
