"""The Keras engine: runs the backbone itself, on any device, in a few compiled shapes."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
from keras import ops

from keras_injection.batching.collation import Batch, collate_packed_batch, collate_padded_batch
from keras_injection.batching.packing import pack_sequences
from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.decoding.beam_state import BeamParameters, FinishedHypotheses
from keras_injection.decoding.config import SearchConfig
from keras_injection.decoding.continuous_batching import search_with_continuous_batching
from keras_injection.decoding.interface import TokenHypothesis
from keras_injection.decoding.length_buckets import (
    BATCHES_PER_QUEUE,
    MAX_SPECIAL_TOKEN_COUNT,
    SMALL_ROW_COUNT,
    BatchLimits,
    LengthBucket,
    bucket_by_length,
    split_into_jobs,
)
from keras_injection.decoding.rules import NEG_INF
from keras_injection.decoding.shortlist import VocabularyShortlists
from keras_injection.layers.types import Tensor
from keras_injection.models.backbone import TagInjectedBackbone
from keras_injection.models.loss import compute_chunked_cross_entropy
from keras_injection.runtime.backend import compile_layer_function, runs_on_cpu, uses_xla
from keras_injection.strategy import TagStrategy
from keras_injection.text.vocabulary import MAX_POSITIONS, PAD_ID, Vocabulary

# On a CPU the limits apply per core, because each core searches a separate queue.
_CPU_LIMITS = BatchLimits(hypothesis_count=160, token_count=5120)
_ACCELERATOR_LIMITS = BatchLimits(hypothesis_count=1024, token_count=32768)
# The most cores that get a separate queue. XLA parallelizes the matmuls over any others.
_MAX_SEARCH_CORES = 8
# `estimate_scores` uses the batch shapes of a search with this beam size.
_SCORING_BEAM_SIZE = 4
_PACKED_LENGTH_BUCKETS, _PACKED_BATCH_TOKENS = (128, MAX_POSITIONS), 2048
# Compiled programs are retained for this many beam sizes. No other setting needs a compilation.
_CACHED_BEAM_SIZES = 4


class KerasEngine:
    """Beam search and pair scoring with the current weights of `backbone`, in its precision."""

    def __init__(
        self,
        backbone: TagInjectedBackbone,
        strategy: TagStrategy,
        vocabulary: Vocabulary,
        shortlists: VocabularyShortlists,
    ) -> None:
        self.backbone, self.strategy = backbone, strategy
        self.vocabulary, self.shortlists = vocabulary, shortlists
        self._compiled_nll = compile_layer_function(self._compute_nll_tensor, backbone)
        self._get_compiled_search = functools.lru_cache(_CACHED_BEAM_SIZES)(self._compile_search)

    def search(
        self,
        sources: TokenSequences,
        target_tag_ids: np.ndarray,
        config: SearchConfig,
        *,
        retry_unfinished: bool = True,
    ) -> list[list[TokenHypothesis]]:
        """See `SearchEngine`.

        A sentence that exhausts the cache capacity of its length bucket is searched again in the
        next bucket, if `retry_unfinished`.
        """
        is_xla_cpu = uses_xla() and runs_on_cpu()
        search_queue = self._get_compiled_search(config.beam_size)
        parameters = BeamParameters.from_config(config)
        shortlist_by_tag_id = {
            tag_id: None if config.exact else self.shortlists.get_token_ids(tag_id)
            for tag_id in set(target_tag_ids)
        }
        # A queue has one shortlist, so with shortlists it has one target language.
        uses_shortlists = any(shortlist is not None for shortlist in shortlist_by_tag_id.values())
        group_ids = target_tag_ids if uses_shortlists else np.zeros_like(target_tag_ids)
        empty_targets = TokenSequences.from_lists([[]] * len(sources), list(target_tag_ids))
        pairs = TokenizedPairs(sources, empty_targets)

        def run_job(job: LengthBucket) -> FinishedHypotheses:
            shape = job.row_count * BATCHES_PER_QUEUE, job.sequence_length
            queue = self._collate_padded_batch(pairs.take(job.indices), shape)
            if (shortlist := shortlist_by_tag_id[target_tag_ids[job.indices[0]]]) is not None:
                queue["shortlist"] = shortlist
            return keras.tree.map_structure(ops.convert_to_numpy, search_queue(queue, parameters))

        required_lengths = sources.lengths + MAX_SPECIAL_TOKEN_COUNT  # 0 once a sentence is done.
        core_count = min(os.process_cpu_count() or 1, _MAX_SEARCH_CORES) if is_xla_cpu else 1
        limits = _get_batch_limits()
        if len(sources) <= SMALL_ROW_COUNT:
            small_count = min(SMALL_ROW_COUNT * config.beam_size, limits.hypothesis_count)
            limits = limits._replace(hypothesis_count=small_count)

        def plan_jobs() -> list[LengthBucket]:
            buckets = bucket_by_length(
                required_lengths, sources.lengths, group_ids, config.beam_size, limits
            )
            return list(split_into_jobs(list(buckets), core_count))

        results: list[list[TokenHypothesis]] = [[] for _ in range(len(sources))]
        with ThreadPoolExecutor(2 * core_count if is_xla_cpu else 1) as executor:
            while jobs := plan_jobs():
                for job, finished in zip(jobs, executor.map(run_job, jobs), strict=True):
                    # `finished` also has rows for the queue's unused capacity.
                    for index, token_ids, scores, is_complete in zip(
                        job.indices, *finished, strict=False
                    ):
                        should_retry = retry_unfinished and not is_complete
                        required_lengths[index] = job.sequence_length + 1 if should_retry else 0
                        results[index] = self._extract_hypotheses(token_ids, scores)[
                            : config.n_best
                        ]
        return results

    def estimate_scores(self, pairs: TokenizedPairs) -> np.ndarray:
        """See `SearchEngine`. This engine does not quantize, so the estimate is exact."""
        scores = np.zeros(len(pairs))
        lengths = np.maximum(*pairs.get_tagged_lengths(self.strategy))
        for bucket_indices, row_count, sequence_length in bucket_by_length(
            lengths, lengths, np.zeros_like(lengths), _SCORING_BEAM_SIZE, _get_batch_limits()
        ):
            for start in range(0, len(bucket_indices), row_count):
                indices = bucket_indices[start : start + row_count]
                batch = self._collate_padded_batch(
                    pairs.take(indices), (row_count, sequence_length)
                )
                scores[indices] = -self._compute_token_nll(batch).sum(axis=1)[: len(indices)]
        return scores

    def compute_packed_nll(self, pairs: TokenizedPairs, rank: int, world_size: int) -> np.ndarray:
        """`-estimate_scores(pairs)` with sequence packing, for the shard of worker `rank`.

        The shards consist of complete batches, so their sum is independent of `world_size`.
        """
        plans = pack_sequences(
            *pairs.get_tagged_lengths(self.strategy),
            _PACKED_LENGTH_BUCKETS,
            _PACKED_BATCH_TOKENS,
            np.random.default_rng(0),
        )
        special_tokens = self.vocabulary.special_tokens
        losses = np.zeros(len(pairs))
        for plan in plans[rank::world_size]:
            batch_pairs = pairs.take(plan.pair_indices)
            batch = collate_packed_batch(
                batch_pairs, self.strategy, special_tokens, plan.row_indices, plan.shape
            )
            token_losses = self._compute_token_nll(batch)[batch["labels"] != PAD_ID]
            pair_indices = np.repeat(plan.pair_indices, batch_pairs.targets.lengths + 1)
            np.add.at(losses, pair_indices, token_losses)
        return losses

    def _compute_token_nll(self, batch: Batch) -> np.ndarray:
        """The negative log-likelihood of each of `batch["labels"]`, and 0 for padding."""
        return ops.convert_to_numpy(self._compiled_nll(batch))

    def _compute_nll_tensor(self, batch: dict[str, Tensor]) -> Tensor:
        states = self.backbone(batch)
        result = compute_chunked_cross_entropy(states, self.backbone.embeddings, batch["labels"])
        return result.negative_log_likelihood

    def _compile_search(self, beam_size: int) -> Callable[..., FinishedHypotheses]:
        def search_queue(
            queue: dict[str, Tensor], parameters: BeamParameters
        ) -> FinishedHypotheses:
            row_count = queue["encoder_token_ids"].shape[0] // BATCHES_PER_QUEUE
            return search_with_continuous_batching(
                self.backbone,
                self.strategy,
                self.vocabulary,
                beam_size,
                parameters,
                row_count,
                queue,
            )

        return compile_layer_function(search_queue, self.backbone)

    def _collate_padded_batch(self, pairs: TokenizedPairs, shape: tuple[int, int]) -> Batch:
        return collate_padded_batch(pairs, self.strategy, self.vocabulary.special_tokens, shape)

    def _extract_hypotheses(
        self, token_ids: np.ndarray, scores: np.ndarray
    ) -> list[TokenHypothesis]:
        """The valid entries of one sentence's n-best list, truncated before `</s>`."""
        end_id = self.vocabulary.special_tokens.end_id
        return [
            TokenHypothesis(row[: row.index(end_id)], score)
            for row, score in zip(token_ids.tolist(), scores.tolist(), strict=True)
            if score > NEG_INF / 2
        ]


def _get_batch_limits() -> BatchLimits:
    return _CPU_LIMITS if runs_on_cpu() else _ACCELERATOR_LIMITS
