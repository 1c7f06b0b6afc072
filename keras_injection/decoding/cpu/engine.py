"""Search and scoring on token ids, with a thread for each core."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.decoding.config import SearchConfig
from keras_injection.decoding.cpu.batches import BatchBuilder, split_into_batches
from keras_injection.decoding.cpu.beams import CANDIDATE, UNUSED, BeamSettings
from keras_injection.decoding.cpu.quantization import (
    QuantizedLinear,
    quantize_model,
    quantize_output_layer,
)
from keras_injection.decoding.cpu.search import OutputLayer, score_batch, search_batch
from keras_injection.decoding.interface import TokenHypothesis
from keras_injection.decoding.rules import (
    MAX_LENGTH_OFFSET,
    MAX_LENGTH_RATIO,
    get_suppressed_token_ids,
)
from keras_injection.decoding.shortlist import VocabularyShortlists
from keras_injection.decoding.weights import ModelWeights
from keras_injection.errors import UserError
from keras_injection.strategy import TagStrategy
from keras_injection.text.vocabulary import MAX_SENTENCE_TOKENS, Vocabulary

# Limits of a batch. More rows reuse each weight more often, and fewer keep the activations and the
# key-value cache in the CPU's caches.
_MAX_HYPOTHESES, _MAX_SOURCE_TOKENS, _MAX_SCORED_TOKENS = 80, 640, 320
# Without `retry_unfinished`, this replaces `MAX_LENGTH_RATIO`.
_UNFINISHED_LENGTH_RATIO = 2
_OUTPUT_LAYER_CACHE_BYTES = 2**29


class CpuEngine:
    """Runs an int8 copy of `weights`. Any number of threads may call it at once.

    One copy serves all directions, and a batch may mix source languages. Only the output layer is
    specific to a target language; the most recently used ones are cached.
    """

    def __init__(
        self,
        weights: ModelWeights,
        strategy: TagStrategy,
        vocabulary: Vocabulary,
        shortlists: VocabularyShortlists,
    ) -> None:
        if len(weights.token_embeddings) < vocabulary.size:
            raise ValueError(
                f"the vocabulary has {vocabulary.size:,} tokens, and the embedding matrix "
                f"{len(weights.token_embeddings):,} rows"
            )
        self.vocabulary, self.shortlists = vocabulary, shortlists
        self._model = quantize_model(weights, len(vocabulary.languages))
        self._batch_builder = BatchBuilder(strategy, vocabulary)
        embeddings = self._model.token_embeddings
        cache = functools.lru_cache(max(_OUTPUT_LAYER_CACHE_BYTES // embeddings.size, 2))
        # These do not refer to `self`, so an engine with outdated weights is freed immediately.
        self._get_output_layer = cache(
            functools.partial(_build_output_layer, embeddings, vocabulary)
        )

    def search(
        self,
        sources: TokenSequences,
        target_tag_ids: np.ndarray,
        config: SearchConfig,
        *,
        retry_unfinished: bool = True,
    ) -> list[list[TokenHypothesis]]:
        """See `SearchEngine`."""
        if config.exact:
            raise UserError("exact=True needs the Keras model. Open it with load_translator.")
        settings = BeamSettings(
            int(config.beam_size),
            float(config.length_penalty),
            bool(config.repetition_guard),
            self.vocabulary.special_tokens.end_id,
        )
        ratio = MAX_LENGTH_RATIO if retry_unfinished else _UNFINISHED_LENGTH_RATIO
        max_lengths = np.minimum(ratio * sources.lengths + MAX_LENGTH_OFFSET, MAX_SENTENCE_TOKENS)
        results: list[list[TokenHypothesis]] = [[] for _ in range(len(sources))]

        def run_batch(indices: np.ndarray) -> None:
            is_listed = self.shortlists.get_mask(target_tag_ids[indices[0]]).copy()
            batch = self._batch_builder.build_search_batch(
                sources.take(indices),
                target_tag_ids[indices],
                is_listed,
                max_lengths[indices].astype(np.int64),
                config.beam_size,
            )
            finished = np.full((len(indices), config.n_best), np.array((UNUSED, 0, 0), CANDIDATE))
            output_layer = self._get_output_layer(is_listed.tobytes())
            search_batch(self._model, output_layer, batch, settings, finished)
            n_best_lists = _extract_hypotheses(
                finished, batch.decoder_inputs.tokens, batch.prefix_slot_count
            )
            for index, n_best in zip(indices.tolist(), n_best_lists, strict=True):
                results[index] = [
                    hypothesis
                    for hypothesis in n_best
                    if retry_unfinished or len(hypothesis.token_ids) + 1 < max_lengths[index]
                ]

        max_rows = _limit_rows(len(sources), _MAX_HYPOTHESES // config.beam_size)
        batches = split_into_batches(sources.lengths, target_tag_ids, max_rows, _MAX_SOURCE_TOKENS)
        _run_in_threads(run_batch, list(batches))
        return results

    def estimate_scores(self, pairs: TokenizedPairs) -> np.ndarray:
        """See `SearchEngine`. The softmax is over the full vocabulary."""
        scores, output_layer = np.zeros(len(pairs)), self._full_output_layer

        def run_batch(indices: np.ndarray) -> None:
            sources, targets = pairs.sources.take(indices), pairs.targets.take(indices)
            batch_scores = np.zeros(len(indices))
            score_batch(
                self._model,
                output_layer,
                self._batch_builder.build_encoder_inputs(sources, targets.tag_ids),
                *self._batch_builder.build_decoder_inputs(targets, sources.tag_ids),
                batch_scores,
            )
            scores[indices] = batch_scores

        lengths = np.maximum(pairs.sources.lengths, pairs.targets.lengths)
        max_rows = _limit_rows(len(pairs), _MAX_HYPOTHESES)
        batches = split_into_batches(lengths, np.zeros_like(lengths), max_rows, _MAX_SCORED_TOKENS)
        _run_in_threads(run_batch, list(batches))
        return scores

    @functools.cached_property
    def _full_output_layer(self) -> QuantizedLinear:
        embeddings = self._model.token_embeddings
        return quantize_output_layer(embeddings, np.zeros(len(embeddings)))


def _build_output_layer(embeddings: np.ndarray, vocabulary: Vocabulary, mask: bytes) -> OutputLayer:
    """`mask` has a byte for each token, which is 1 if the token is in the shortlist.

    As in `ShortlistProjection`, the column of `<pad>` represents all other tokens in the softmax.
    """
    is_listed = np.frombuffer(mask, bool)
    reserved_ids = [*get_suppressed_token_ids(vocabulary), vocabulary.special_tokens.end_id]
    text_ids = np.setdiff1d(np.flatnonzero(is_listed), reserved_ids, assume_unique=True)
    token_ids = np.concatenate([reserved_ids, text_ids])
    listed, logit_bias = embeddings[token_ids], np.zeros(len(token_ids))
    if excluded_count := len(embeddings) - len(token_ids):
        column = reserved_ids.index(vocabulary.special_tokens.pad_id)
        listed[column] = (embeddings.sum(axis=0) - listed.sum(axis=0)) / excluded_count
        logit_bias[column] = math.log(excluded_count)
    return OutputLayer(quantize_output_layer(listed, logit_bias), token_ids, len(reserved_ids) - 1)


def _extract_hypotheses(
    finished: np.ndarray, tokens: np.ndarray, prefix_slot_count: int
) -> list[list[TokenHypothesis]]:
    """Follows each finished hypothesis back to its prefix."""
    tokens = tokens[: finished["parent"].max() + 1]
    token_ids, parents = tokens["token_id"].tolist(), tokens["parent"].tolist()

    def trace_tokens(slot: int) -> list[int]:
        reversed_ids = []
        while slot >= prefix_slot_count:
            reversed_ids.append(token_ids[slot])
            slot = parents[slot]
        return reversed_ids[::-1]

    return [
        [TokenHypothesis(trace_tokens(slot), score) for score, slot, _ in ranking if score > UNUSED]
        for ranking in finished.tolist()
    ]


def _limit_rows(sentence_count: int, max_rows: int) -> int:
    """Reduces `max_rows` so that every core gets a batch."""
    return min(max_rows, math.ceil(sentence_count / (os.process_cpu_count() or 1)))


def _run_in_threads(function: Callable[[np.ndarray], None], batches: Sequence[np.ndarray]) -> None:
    """No thread outlives the call, so a process can fork between calls."""
    if len(batches) == 1:
        function(batches[0])
        return
    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        list(executor.map(function, batches))
