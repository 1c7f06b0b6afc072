"""Draws the candidates of the sampled softmax, for each training step and target language.

The method is priority sampling (Duffield et al. 2007). A token of weight `w` gets the priority
`w / u`, with `u` uniform in (0, 1], and the tokens of highest priority are the candidates. If the
next highest priority is `t`, a token is a candidate with probability `min(1, w / t)`. So a
language's frequent tokens are always candidates, and other languages' tokens occasionally.

The candidates depend on the global batch, the seed and the step, and not on how replicas and
micro-batches divide the batch.
"""

import numpy as np

from keras_injection.batching.collation import Batch
from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.models.sampled_loss import SoftmaxCandidates
from keras_injection.text.vocabulary import PAD_ID, Vocabulary
from keras_injection.training.token_counts import count_labels, get_language_indices, smooth_counts

# The candidate count is that of the most frequent tokens that make up this fraction of the text,
# in the language that needs the most.
_TEXT_COVERAGE = 0.95
_CANDIDATE_COUNT_MULTIPLE = 128
_MAX_LABEL_FRACTION = 0.75  # Of the candidates. The others estimate the rest of the normalizer.
# With a larger fraction of the vocabulary as candidates, the full softmax is as fast.
_MAX_VOCABULARY_FRACTION = 0.5
# A token's weight is its count to this power, which favors rare tokens.
_WEIGHT_EXPONENT = 0.75
# Distinguishes this generator from the others that `[seed, index]` initializes.
_RANDOM_STREAM = 2


class CandidateSampler:
    """
    Args:
        vocabulary: The order of its `languages` is that of the rows of candidates.
        sample: Real target sentences, from which token frequencies are estimated.
        seen_tokens: `(language_count, vocabulary_size)`: the tokens of each language's text.
        seed: With the step index, determines the candidates.
    """

    def __init__(
        self, vocabulary: Vocabulary, sample: TokenSequences, seen_tokens: np.ndarray, seed: int
    ) -> None:
        self._vocabulary, self._seed = vocabulary, seed
        counts = count_labels(vocabulary, sample)
        self._weights = smooth_counts(counts, seen_tokens) ** _WEIGHT_EXPONENT
        self.min_candidate_count = _count_covering_tokens(counts)

    def sample_candidates(
        self, pairs: TokenizedPairs, batch: Batch, step_index: int
    ) -> tuple[Batch, SoftmaxCandidates | None]:
        """Adds `language_indices` to `batch`, which must be the collation of `pairs`.

        Returns `batch` unchanged and `None` if the full softmax is no slower.
        """
        is_label = batch["labels"] != PAD_ID
        pair_rows = get_language_indices(self._vocabulary, pairs.targets.tag_ids)
        label_rows = np.repeat(pair_rows, pairs.targets.lengths + 1)
        weights = self._weights.copy()
        # A source token is the most likely error, a copy. Its weight makes it all but certain.
        source_rows = np.repeat(pair_rows, pairs.sources.lengths)
        weights[source_rows, pairs.sources.token_ids] = weights.max()
        weights[label_rows, batch["labels"][is_label]] = np.inf

        # Each count is a separate compilation, so the count grows by doubling.
        candidate_count, label_count = self.min_candidate_count, np.isinf(weights).sum(axis=1).max()
        while _MAX_LABEL_FRACTION * candidate_count < label_count:
            candidate_count *= 2
        if candidate_count > _MAX_VOCABULARY_FRACTION * weights.shape[1]:
            return batch, None
        language_indices = np.zeros_like(batch["labels"])
        language_indices[is_label] = label_rows
        rng = np.random.default_rng([self._seed, step_index, _RANDOM_STREAM])
        candidates = sample_by_priority(weights, candidate_count, rng)
        return batch | {"language_indices": language_indices}, candidates


def sample_by_priority(
    weights: np.ndarray, count: int, rng: np.random.Generator
) -> SoftmaxCandidates:
    """Draws `count` columns of each row of `weights`, in ascending order."""
    priorities = weights / (1 - rng.random(weights.shape[1], np.float32))
    top_ids = np.argpartition(priorities, -count - 1, axis=1)[:, -count - 1 :]
    thresholds = np.take_along_axis(priorities, top_ids[:, :1], axis=1)
    token_ids = np.sort(top_ids[:, 1:], axis=1)
    inverse_probabilities = np.maximum(thresholds / np.take_along_axis(weights, token_ids, 1), 1)
    return SoftmaxCandidates(token_ids.astype(np.int32), np.log(inverse_probabilities))


def _count_covering_tokens(counts: np.ndarray) -> int:
    cumulative_counts = np.cumsum(-np.sort(-counts, axis=1), axis=1)
    is_needed = cumulative_counts < _TEXT_COVERAGE * cumulative_counts[:, -1:]
    return (
        int(is_needed.sum(axis=1).max()) // _CANDIDATE_COUNT_MULTIPLE + 1
    ) * _CANDIDATE_COUNT_MULTIPLE
