"""The repetition guard of `rules.py` on tensors: detects a hypothesis that repeats an n-gram."""

from typing import NamedTuple

from keras import ops

from keras_injection.decoding.rules import MAX_RUN_LENGTHS, PERIODS, SOURCE_RUN_RATIO
from keras_injection.layers.types import Tensor
from keras_injection.text.vocabulary import PAD_ID


class RepetitionState(NamedTuple):
    """The last axis of each tensor is the period `p`."""

    recent_token_ids: Tensor  # The `p`th most recent token.
    run_lengths: Tensor  # The length of the current run at period `p`.


def initialize_repetition_state(shape: tuple[int, ...]) -> RepetitionState:
    shape = (*shape, len(PERIODS))
    return RepetitionState(ops.zeros(shape, "int32"), ops.zeros(shape, "int32"))


def update_repetition_state(state: RepetitionState, token_ids: Tensor) -> RepetitionState:
    """Appends one token to each hypothesis."""
    token_ids = token_ids[..., None]
    return RepetitionState(
        ops.concatenate([token_ids, state.recent_token_ids[..., :-1]], axis=-1),
        ops.where(ops.equal(state.recent_token_ids, token_ids), state.run_lengths + 1, 0),
    )


def exceeds_repetition_limit(state: RepetitionState, source_run_lengths: Tensor) -> Tensor:
    """Whether each hypothesis has a run above the limit for its period, `(batch, hypotheses)`."""
    source_limits = SOURCE_RUN_RATIO * source_run_lengths[:, None, None]
    limits = ops.maximum(ops.array(MAX_RUN_LENGTHS), source_limits)
    return ops.any(state.run_lengths > limits, axis=-1)


def compute_max_run_lengths(token_ids: Tensor) -> Tensor:
    """The length of the longest run, at any period, in each row of padded `token_ids`."""
    length = token_ids.shape[1]
    positions = ops.arange(length, dtype="int32")
    shifted = [ops.pad(token_ids, [(0, 0), (int(period), 0)])[:, :length] for period in PERIODS]
    earlier_ids = ops.stack(shifted, axis=1)  # (batch, periods, length)
    is_mismatch = ops.logical_or(
        ops.not_equal(token_ids[:, None], earlier_ids), ops.equal(earlier_ids, PAD_ID)
    )
    # The run that ends at a position began after the last mismatch at or before that position.
    is_prior_mismatch = ops.logical_and(
        is_mismatch[:, :, None], positions[None] <= positions[:, None]
    )
    last_mismatch = ops.max(ops.where(is_prior_mismatch, positions, 0), axis=-1)
    return ops.max(positions - last_mismatch, axis=(1, 2))
