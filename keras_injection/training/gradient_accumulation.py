"""Gradient accumulation: one update from a batch that is too large to process at once.

The global batch is split by rows, first between the replicas and then into micro-batches. Each
replica processes its micro-batches one after another, so only one has activations in memory, and
adds up their losses, token counts and gradients. `apply_update` divides by the total token count
once, at the end. Without dropout, the update therefore equals that of the unsplit batch up to
rounding, even if the micro-batches have different token counts.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import keras
import numpy as np
from keras import ops

from keras_injection.batching.collation import Batch
from keras_injection.layers.types import Tensor
from keras_injection.models.loss import MAX_CACHED_LOGITS
from keras_injection.training.objective import GradientSums

_MIN_MICRO_BATCH_TOKENS, _MAX_MICRO_BATCH_TOKENS = 2048, 8192


def choose_micro_batch_tokens(vocabulary_size: int, on_gpu: bool) -> int:
    """Returns the token limit of a micro-batch when `--accumulation_steps` is not set.

    On a CPU it is the largest count whose logits fit `MAX_CACHED_LOGITS`: caching them is 20%
    faster than recomputing them, and a larger micro-batch is no faster.
    """
    if on_gpu:
        return _MAX_MICRO_BATCH_TOKENS
    cacheable_tokens = MAX_CACHED_LOGITS // vocabulary_size
    return min(max(cacheable_tokens, _MIN_MICRO_BATCH_TOKENS), _MAX_MICRO_BATCH_TOKENS)


def count_micro_batches(
    batch_shape: tuple[int, ...],
    replica_count: int,
    micro_batch_tokens: int,
    accumulation_steps: int | None,
) -> int:
    """Returns the micro-batches per replica, for a global batch of `(rows, sequence_length)`.

    That is `accumulation_steps` if it is set, and otherwise the smallest count that respects
    `micro_batch_tokens`. It never exceeds the rows of a replica.
    """
    row_count, sequence_length = batch_shape
    required_count = math.ceil(row_count * sequence_length / (replica_count * micro_batch_tokens))
    return min(accumulation_steps or required_count, math.ceil(row_count / replica_count))


def split_batch(batch: Batch, replica_count: int, micro_batch_count: int) -> Batch:
    """Reshapes each array from `(rows, …)` to `(replica_count, micro_batch_count, rows, …)`.

    Rows of padding, which have no loss, are appended until the division is exact.

    >>> split_batch({"labels": np.array([[7], [8], [9]])}, 1, 2)["labels"].tolist()
    [[[[7], [8]], [[9], [0]]]]
    """

    def split_array(array: np.ndarray) -> np.ndarray:
        row_count, *row_shape = array.shape
        padding_row_count = -row_count % (replica_count * micro_batch_count)
        padded = np.concatenate([array, np.zeros((padding_row_count, *row_shape), array.dtype)])
        return padded.reshape(replica_count, micro_batch_count, -1, *row_shape)

    return {name: split_array(array) for name, array in batch.items()}


def accumulate_gradients(
    compute_gradients: Callable[[dict[str, Tensor], Tensor], GradientSums],
    weights: Sequence[Tensor],
    micro_batches: dict[str, Tensor],
    dropout_seeds: Tensor,
    extra_loss_names: Iterable[str] = (),
) -> GradientSums:
    """Adds up `compute_gradients(micro_batch, seeds)` over one replica's micro-batches.

    Args:
        weights: Give the shapes of the gradients.
        micro_batches: Arrays of shape `(micro_batch_count, rows, …)`.
        dropout_seeds: `(micro_batch_count, seed generators, 2)`.
        extra_loss_names: The keys of `GradientSums.extra_loss_sums`.
    """

    def compute_micro_batch(index: Tensor) -> GradientSums:
        micro_batch = {name: array[index] for name, array in micro_batches.items()}
        return compute_gradients(micro_batch, dropout_seeds[index])

    def add_micro_batch(index: Tensor, sums: GradientSums) -> GradientSums:
        return keras.tree.map_structure(ops.add, sums, compute_micro_batch(index))

    micro_batch_count = dropout_seeds.shape[0]
    if micro_batch_count == 1:  # Avoids the accumulator, a second copy of every gradient.
        return compute_micro_batch(0)
    zero, zero_gradients = ops.zeros(()), list(map(ops.zeros_like, weights))
    zeros = GradientSums(zero, zero, zero_gradients, dict.fromkeys(extra_loss_names, zero))
    # A compiled loop: the backbone is compiled once, whatever `micro_batch_count` is.
    return ops.fori_loop(0, micro_batch_count, add_micro_batch, zeros)
