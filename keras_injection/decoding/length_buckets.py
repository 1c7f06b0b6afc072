"""Length bucketing: groups sentences of similar length, to pad each group to one static shape.

XLA compiles one program per input shape. Padding every sentence to the maximum length would waste
most of the computation, and padding to each batch's longest sentence would compile a program per
length. So a sentence is padded to the smallest of `LENGTH_BUCKETS` that holds it.

A bucket has one batch size too, so a sentence's length alone determines the shape in which it runs,
and with it the order in which kernels sum. The exception is a search of a few sentences, which has
a small shape; that can change a score in its last digits.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from keras_injection.text.vocabulary import MAX_POSITIONS, MAX_SENTENCE_TOKENS

# The padded lengths of a source, including its tags and `</s>`.
LENGTH_BUCKETS = (32, 64, 128, 256, MAX_POSITIONS)
# The most tokens that a strategy adds to a sentence: two tags and `</s>`.
MAX_SPECIAL_TOKEN_COUNT = MAX_POSITIONS - MAX_SENTENCE_TOKENS - 1
# The capacity of a continuous batching queue, in batches.
BATCHES_PER_QUEUE = 16
# A search of at most this many sentences uses batches of this size.
SMALL_ROW_COUNT = 4


class BatchLimits(NamedTuple):
    """Upper bounds on a batch, which bound the size of its key-value cache."""

    hypothesis_count: int
    token_count: int  # Hypotheses times the bucket's sequence length.


class LengthBucket(NamedTuple):
    """Sentences that run in batches of shape `(row_count, sequence_length)`."""

    indices: np.ndarray
    row_count: int
    sequence_length: int


class CacheCapacity(NamedTuple):
    max_steps: int  # Decoding steps.
    slot_count: int  # Slots of the key-value cache, for all beams of a sentence together.


def get_cache_capacity(sequence_length: int, beam_size: int) -> CacheCapacity:
    """The capacity for a length bucket: enough for most translations; in the last bucket, for all.

    Attention reads every slot, so it is cheaper to search the few longer translations again in the
    next bucket than to reserve capacity for them.

    >>> get_cache_capacity(32, beam_size=5)
    CacheCapacity(max_steps=48, slot_count=80)
    """
    if sequence_length == MAX_POSITIONS:
        return CacheCapacity(sequence_length, sequence_length * beam_size)
    max_steps = sequence_length * 3 // 2
    return CacheCapacity(max_steps, max_steps + (beam_size - 1) * sequence_length // 4)


def bucket_by_length(
    required_lengths: np.ndarray,
    sentence_lengths: np.ndarray,
    group_ids: np.ndarray,
    beam_size: int,
    limits: BatchLimits,
) -> Iterator[LengthBucket]:
    """Yields the sentences of each length bucket and group, longest first.

    Args:
        required_lengths: The minimum padded length of each sentence. 0 excludes the sentence.
        sentence_lengths: The sort key within a bucket.
        group_ids: Sentences with different values are never batched together.
        beam_size: The hypotheses per sentence.
        limits: Determines each bucket's `row_count`.

    >>> lengths = np.array([10, 40, 20, 0])
    >>> buckets = bucket_by_length(lengths, lengths, np.zeros(4), 2, BatchLimits(16, 256))
    >>> [(indices.tolist(), *shape) for indices, *shape in buckets]
    [([1], 2, 64), ([2, 0], 4, 32)]
    """
    order = np.lexsort((sentence_lengths, group_ids))[::-1]
    required_lengths = required_lengths[order]
    for lower_bound, sequence_length in reversed(list(itertools.pairwise((0, *LENGTH_BUCKETS)))):
        hypothesis_count = min(limits.hypothesis_count, limits.token_count // sequence_length)
        row_count = max(hypothesis_count // beam_size, 1)
        members = order[(required_lengths > lower_bound) & (required_lengths <= sequence_length)]
        for indices in np.split(members, np.flatnonzero(np.diff(group_ids[members])) + 1):
            if len(indices):
                yield LengthBucket(indices, row_count, sequence_length)


def split_into_jobs(buckets: Sequence[LengthBucket], core_count: int) -> Iterator[LengthBucket]:
    """Splits `buckets` into jobs that each fit one continuous batching queue.

    The batch is partly idle at the end of a queue, so the jobs are as long as possible while each
    of `core_count` cores still gets one.
    """
    batch_count = sum(len(bucket.indices) / bucket.row_count for bucket in buckets)
    batches_per_job = np.clip(batch_count / core_count, 1, BATCHES_PER_QUEUE)
    for bucket in buckets:
        job_count = math.ceil(len(bucket.indices) / bucket.row_count / batches_per_job)
        for job_index in range(job_count):
            yield bucket._replace(indices=bucket.indices[job_index::job_count])
