"""Cross-entropy with a sampled softmax (Jean et al. 2015), over each target language's candidates.

Most of a multilingual vocabulary belongs to other languages, and has almost no probability. So each
language gets a list of candidate tokens, and only their logits are computed. A candidate that was
drawn with probability `p` counts `1 / p` times in the softmax normalizer. The normalizer is then an
unbiased estimate of that of the full vocabulary, so the trained model needs no candidate list.

The positions are sorted by language, and processed in blocks of one language. All shapes are
static; only the loops' trip counts depend on the batch. Positions without a label are in no block.
"""

from typing import NamedTuple

from keras import ops

from keras_injection.layers.linear import matmul_transposed
from keras_injection.layers.types import Tensor
from keras_injection.models.loss import CrossEntropyResult
from keras_injection.text.vocabulary import PAD_ID

# Positions in a block. Each language's last block is half padding on average, and a smaller block
# makes less efficient matmuls.
_MIN_BLOCK_SIZE, _MAX_BLOCK_SIZE = 64, 256
_BLOCKS_PER_LANGUAGE = 4


class SoftmaxCandidates(NamedTuple):
    """Both arrays are `(language_count, candidate_count)`. A row's token ids are distinct."""

    token_ids: Tensor
    log_weights: Tensor  # `-log(p)`, for a token that is a candidate with probability `p`.


class _PositionResults(NamedTuple):
    """The first axis of each tensor is the position."""

    losses: Tensor  # (positions, 2): smoothed, and unsmoothed.
    states_gradient: Tensor  # (positions, hidden_dim)


class _LanguageCandidates(NamedTuple):
    token_ids: Tensor  # (candidate_count,)
    log_weights: Tensor  # (candidate_count,)
    embeddings: Tensor  # (candidate_count, hidden_dim), in the dtype of the states.


def compute_sampled_cross_entropy(
    states: Tensor,
    embeddings: Tensor,
    labels: Tensor,
    language_indices: Tensor,
    candidates: SoftmaxCandidates,
    label_smoothing: float = 0.0,
    loss_scale: Tensor = 1.0,
) -> CrossEntropyResult:
    """Estimates the results of `compute_chunked_cross_entropy`.

    Args:
        states: `(rows, length, hidden_dim)`, of static shape.
        embeddings: `(vocabulary_size, hidden_dim)`.
        labels: `(rows, length)`. Each is `PAD_ID`, or one of its language's candidates.
        language_indices: `(rows, length)`: each position's row of `candidates`.
        label_smoothing: The probability mass that the target spreads over the candidates.
        loss_scale: Multiplies the gradients, but not the losses.
    """
    (language_count, candidate_count), hidden_dim = candidates.token_ids.shape, states.shape[-1]
    flat_states, flat_labels = ops.reshape(states, (-1, hidden_dim)), ops.reshape(labels, (-1,))
    (position_count,) = flat_labels.shape
    block_size = _choose_block_size(position_count, language_count)

    sort_keys = ops.reshape(language_indices, (-1,))
    sort_keys = ops.where(ops.equal(flat_labels, PAD_ID), language_count, sort_keys)
    order = ops.cast(ops.argsort(sort_keys), "int32")
    is_member = ops.equal(ops.arange(language_count, dtype="int32")[:, None], sort_keys[None])
    label_counts = ops.sum(ops.cast(is_member, "int32"), axis=1)
    end_offsets = ops.cumsum(label_counts, dtype="int32")
    present_languages = ops.argsort(ops.cast(label_counts < 1, "int32"))

    # The loops read with `ops.take`. TensorFlow treats the offset of a slice as a compile-time
    # constant, and would compile the step again for every batch.
    def process_language(rank: Tensor, totals: tuple[_PositionResults, Tensor]) -> tuple:
        language = ops.take(present_languages, rank, axis=0)
        token_ids, log_weights, label_count, end = (
            ops.take(tensor, language, axis=0)
            for tensor in (*candidates, label_counts, end_offsets)
        )
        rows = ops.cast(ops.take(embeddings, token_ids, axis=0), states.dtype)
        language_candidates = _LanguageCandidates(token_ids, log_weights, rows)

        def process_block(index: Tensor, sums: tuple[_PositionResults, Tensor]) -> tuple:
            start = end - label_count + index * block_size
            offsets = start + ops.arange(block_size, dtype="int32")
            positions = ops.take(order, ops.minimum(offsets, position_count - 1), axis=0)
            # Offsets from `end` get zeros, which the next language's first block overwrites.
            block_labels = ops.where(offsets < end, ops.take(flat_labels, positions, 0), PAD_ID)
            block_states = ops.take(flat_states, positions, axis=0)
            block_results, rows_gradient = _compute_block(
                block_states, block_labels, language_candidates, label_smoothing, loss_scale
            )
            updated = (
                ops.slice_update(tensor, [start, 0], update)
                for tensor, update in zip(sums[0], block_results, strict=True)
            )
            return _PositionResults(*updated), sums[1] + rows_gradient

        block_count = (label_count + block_size - 1) // block_size
        sums = totals[0], ops.zeros((candidate_count, hidden_dim), "float32")
        results, rows_gradient = ops.fori_loop(0, block_count, process_block, sums)
        return results, ops.scatter_update(totals[1], token_ids[:, None], rows_gradient, "add")

    padded_count = position_count + block_size  # The last block may extend past the positions.
    zeros = _PositionResults(
        ops.zeros((padded_count, 2), "float32"), ops.zeros((padded_count, hidden_dim), states.dtype)
    )
    present_count = ops.sum(ops.cast(label_counts > 0, "int32"))
    sorted_results, embeddings_gradient = ops.fori_loop(
        0, present_count, process_language, (zeros, ops.zeros(embeddings.shape, "float32"))
    )
    inverse_order = ops.reshape(ops.argsort(order), labels.shape)
    losses, states_gradient = (ops.take(tensor, inverse_order, axis=0) for tensor in sorted_results)
    return CrossEntropyResult(losses[..., 0], losses[..., 1], states_gradient, embeddings_gradient)


def _compute_block(
    states: Tensor,
    labels: Tensor,
    candidates: _LanguageCandidates,
    label_smoothing: float,
    loss_scale: Tensor,
) -> tuple[_PositionResults, Tensor]:
    """The results of one block, and the float32 gradient of `candidates.embeddings`."""
    label_mask = ops.cast(ops.not_equal(labels, PAD_ID), "float32")[:, None]
    is_label = ops.equal(labels[:, None], candidates.token_ids)
    logits = ops.cast(matmul_transposed(states, candidates.embeddings), "float32")
    weighted_logits = logits + candidates.log_weights
    max_logits = ops.max(weighted_logits, axis=1, keepdims=True)
    exponentials = ops.exp(weighted_logits - max_logits)
    normalizers = ops.sum(exponentials, axis=1, keepdims=True)
    log_normalizers = ops.log(normalizers) + max_logits
    label_nll = log_normalizers - ops.sum(ops.where(is_label, logits, 0.0), axis=1, keepdims=True)
    uniform_nll = log_normalizers - ops.mean(logits, axis=1, keepdims=True)
    smoothed_loss = (1 - label_smoothing) * label_nll + label_smoothing * uniform_nll

    target = ops.where(is_label, 1 - label_smoothing, 0.0) + label_smoothing / logits.shape[1]
    logits_gradient = (exponentials * (1 / normalizers) - target) * (label_mask * loss_scale)
    logits_gradient = ops.cast(logits_gradient, states.dtype)
    results = _PositionResults(
        ops.concatenate([smoothed_loss, label_nll], axis=1) * label_mask,
        ops.matmul(logits_gradient, candidates.embeddings),
    )
    return results, ops.cast(ops.matmul(ops.transpose(logits_gradient), states), "float32")


def _choose_block_size(position_count: int, language_count: int) -> int:
    size = position_count // (_BLOCKS_PER_LANGUAGE * language_count)
    return min(max(size - size % _MIN_BLOCK_SIZE, _MIN_BLOCK_SIZE), _MAX_BLOCK_SIZE)
