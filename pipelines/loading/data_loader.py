"""The endless stream of training batches, in two stages: read chunks of pairs, then pack each.

Between the stages, the caller may add synthetic pairs to a chunk (data augmentation).
"""

import contextlib
import itertools
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from keras_injection.batching.collation import Batch, collate_packed_batch
from keras_injection.batching.packing import BatchPlan, choose_length_buckets, pack_sequences
from keras_injection.batching.sequences import TokenizedPairs
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.pipelines.loading.config import DataLoaderConfig
from keras_injection.pipelines.loading.position import DataPosition
from keras_injection.pipelines.loading.sampling import compute_sampling_probabilities
from keras_injection.pipelines.loading.shard_reader import ShardReader

_MIN_BATCHES_PER_CHUNK = 64
# A shuffle buffer holds one epoch, up to a capacity of this many sentence pairs for each language
# pair, clipped to the range below.
_CAPACITY_PER_LANGUAGE_PAIR = 4_096
_CAPACITY_RANGE = 65_536, 524_288

_STREAM_START = DataPosition()


class DataChunk(NamedTuple):
    """Real pairs that are packed together."""

    pairs: TokenizedPairs
    start: DataPosition  # `batch_index` is above 0 only if a run resumes inside this chunk.


class LoadedBatch(NamedTuple):
    batch: Batch
    pairs: TokenizedPairs  # In the order of their positions in `batch`.
    real_token_count: int  # Target tokens and `</s>`, without those of synthetic pairs.
    next_position: DataPosition


class TrainingDataLoader:
    """Samples, shuffles, packs and collates the training pairs of `corpus`.

    Args:
        corpus: The corpus whose shards are read.
        config: The batch size, tag strategy, sampling temperature and seed.
        use_short_chunks: Split each shuffle buffer into chunks of about 64 batches, so that the
            synthetic pairs of a chunk can come from a recent model. Otherwise a chunk is a buffer.

    Attributes:
        batch_tokens: Token positions in each stack of a batch.
    """

    def __init__(
        self, corpus: PreparedCorpus, config: DataLoaderConfig, use_short_chunks: bool = False
    ) -> None:
        self.config, self.special_tokens = config, corpus.vocabulary.special_tokens
        strategy, batch_size = config.packing_strategy, config.batch_size
        # The text tags, and `</s>`.
        added_length = 1 + max(len(strategy.encoder_text), len(strategy.decoder_text))
        mean_length = _compute_mean_length(corpus, config.temperature, added_length)
        max_length = corpus.max_sentence_length + added_length
        self.length_buckets = choose_length_buckets(mean_length, max_length)
        self.batch_tokens = batch_size.count
        if batch_size.unit == "pairs":
            self.batch_tokens = round(batch_size.count * mean_length)

        batch_capacity = max(self.batch_tokens, self.length_buckets[0])
        min_chunk_size = round(_MIN_BATCHES_PER_CHUNK * batch_capacity / mean_length)
        buffer_size = max(_choose_buffer_size(corpus), min_chunk_size)
        self.reader = ShardReader(
            corpus, buffer_size, config.temperature, config.seed, config.masks_spans
        )
        self.chunks_per_buffer = buffer_size // min_chunk_size if use_short_chunks else 1
        if batch_size.unit == "pairs":  # Packing efficiency depends on the corpus, so measure it.
            pairs = self.reader.read_buffer(0)
            batch_count = len(self._plan_batches(pairs, 0))
            self.batch_tokens = round(
                self.batch_tokens * batch_size.count * batch_count / len(pairs)
            )

    def read_chunks(self, start: DataPosition) -> Generator[DataChunk]:
        """Yields chunks without end. A thread prefetches the next shuffle buffer."""
        stride = self.chunks_per_buffer
        first_buffer_index = start.chunk_index // stride
        with ThreadPoolExecutor(1) as executor:
            prefetch = executor.submit(self.reader.read_buffer, first_buffer_index)
            for buffer_index in itertools.count(first_buffer_index):
                pairs = prefetch.result()
                prefetch = executor.submit(self.reader.read_buffer, buffer_index + 1)
                first_chunk_index = max(buffer_index * stride, start.chunk_index)
                for chunk_index in range(first_chunk_index, (buffer_index + 1) * stride):
                    indices = np.arange(chunk_index % stride, len(pairs), stride)
                    batch_index = start.batch_index if chunk_index == start.chunk_index else 0
                    yield DataChunk(pairs.take(indices), DataPosition(chunk_index, batch_index))

    def pack_chunk(
        self, chunk: DataChunk, synthetic_pairs: Sequence[TokenizedPairs] = ()
    ) -> Iterator[LoadedBatch]:
        """Yields the batches of `chunk` and `synthetic_pairs`, from `chunk.start`."""
        pairs = TokenizedPairs.concatenate([chunk.pairs, *synthetic_pairs])
        chunk_index, first_batch_index = chunk.start
        plans = self._plan_batches(pairs, chunk_index)[first_batch_index:]
        for batch_index, plan in enumerate(plans, first_batch_index):
            batch_pairs = pairs.take(plan.pair_indices)
            batch = collate_packed_batch(
                batch_pairs,
                self.config.strategy,
                self.special_tokens,
                plan.row_indices,
                plan.shape,
            )
            real_indices = plan.pair_indices[plan.pair_indices < len(chunk.pairs)]
            real_token_count = int(np.sum(chunk.pairs.targets.lengths[real_indices] + 1))
            next_position = DataPosition(chunk_index, batch_index + 1)
            yield LoadedBatch(batch, batch_pairs, real_token_count, next_position)

    def iterate_batches(self, start: DataPosition = _STREAM_START) -> Generator[LoadedBatch]:
        """Both stages, with no data augmentation."""
        with contextlib.closing(self.read_chunks(start)) as chunks:
            for chunk in chunks:
                yield from self.pack_chunk(chunk)

    def _plan_batches(self, pairs: TokenizedPairs, chunk_index: int) -> list[BatchPlan]:
        rng = np.random.default_rng([self.config.seed, chunk_index])
        # Packing keeps pairs of equal length in order, which would separate the synthetic ones.
        order = rng.permutation(len(pairs))
        source_lengths, target_lengths = pairs.get_tagged_lengths(self.config.packing_strategy)
        plans = pack_sequences(
            source_lengths[order],
            target_lengths[order],
            self.length_buckets,
            self.batch_tokens,
            rng,
        )
        return [plan._replace(pair_indices=order[plan.pair_indices]) for plan in plans]


def _compute_mean_length(corpus: PreparedCorpus, temperature: float, added_length: int) -> float:
    """The expected length of one side of a sampled pair, plus `added_length`."""
    lengths = [
        language_pair.token_count / language_pair.pair_count / 2 + added_length
        for language_pair in corpus.language_pairs
    ]
    probabilities = compute_sampling_probabilities(corpus.language_pairs, temperature)
    return float(np.dot(probabilities, lengths))


def _choose_buffer_size(corpus: PreparedCorpus) -> int:
    epoch_size = 2 * sum(language_pair.pair_count for language_pair in corpus.language_pairs)
    capacity = np.clip(_CAPACITY_PER_LANGUAGE_PAIR * len(corpus.language_pairs), *_CAPACITY_RANGE)
    return min(epoch_size, int(capacity))
