"""One step of beam search, as a function of the logits. It is independent of the model.

`beam_state.py` describes the state and its shapes.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from keras import ops

from keras_injection.decoding.beam_state import (
    BeamParameters,
    BeamState,
    DecoderInputs,
    FinishedHypotheses,
    gather_beams,
)
from keras_injection.decoding.repetition import (
    RepetitionState,
    exceeds_repetition_limit,
    update_repetition_state,
)
from keras_injection.decoding.rules import NEG_INF
from keras_injection.layers.types import Tensor

# The block size of the top-k selection. A multiple of this many logits needs no padding.
LOGIT_BLOCK_SIZE = 32


class LogitLayout(NamedTuple):
    """How the columns of the logits map to tokens. Without a shortlist, a column is a token id."""

    end_id: int
    end_column: int
    suppressed_columns: Sequence[int]  # Never selected.
    get_token_ids: Callable[[Tensor], Tensor] = lambda columns: columns


class _Candidates(NamedTuple):
    """One-token extensions of the live hypotheses. Each tensor is `(batch, candidate_count)`."""

    log_probabilities: Tensor
    parent_beams: Tensor
    token_ids: Tensor


def run_beam_step(
    state: BeamState, logits: Tensor, layout: LogitLayout, parameters: BeamParameters
) -> BeamState:
    """Selects the `beam_size` most probable extensions, and moves those that end to `finished`.

    `logits`, `(batch, beam_size, columns)`, is the decoder's output for `state.decoder_inputs`.
    The result for a sentence is independent of the other sentences in the batch.
    """
    (_, beam_size, max_steps), prefix_length = state.token_ids.shape, state.prefix.shape[1]
    position = state.decoder_inputs.positions[:, :1] + 1
    length = position + 1 - prefix_length  # Of the extended hypotheses. (batch, 1)

    # 1. Select the best candidates.
    candidates = _generate_candidates(state, logits, layout, position, length)
    repetition = _gather_repetition_state(state.repetition, candidates.parent_beams)
    repetition = update_repetition_state(repetition, candidates.token_ids)
    is_looping = exceeds_repetition_limit(repetition, state.source_run_lengths)
    penalties = ops.where(is_looping, parameters.repetition_penalty, 0.0)
    log_probabilities = candidates.log_probabilities + penalties
    log_probabilities, selected = ops.top_k(log_probabilities, beam_size)
    parent_beams = gather_beams(candidates.parent_beams, selected)
    next_ids = gather_beams(candidates.token_ids, selected)
    is_last = ops.equal(ops.arange(max_steps, dtype="int32"), length[..., None] - 1)
    token_ids = ops.where(is_last, next_ids[..., None], gather_beams(state.token_ids, parent_beams))

    # 2. Merge the hypotheses that ended into the n-best list.
    has_ended = ops.equal(next_ids, layout.end_id)
    is_new_result = ops.logical_and(has_ended, state.is_running[:, None])
    new_scores = _apply_length_penalty(log_probabilities, length, parameters)
    new_scores = ops.where(is_new_result, new_scores, NEG_INF)
    scores, best = ops.top_k(ops.concatenate([state.finished.scores, new_scores], 1), beam_size)
    finished_ids = gather_beams(ops.concatenate([state.finished.token_ids, token_ids], 1), best)
    log_probabilities = ops.where(has_ended, NEG_INF, log_probabilities)

    # 3. Stop a sentence when no live hypothesis can enter its n-best list.
    lookahead_length = ops.minimum(length + parameters.lookahead, state.max_lengths[:, None])
    best_possible_score = ops.max(
        _apply_length_penalty(log_probabilities, lookahead_length, parameters), axis=1
    )
    worst_score = ops.take(scores, parameters.n_best - 1, axis=1)
    has_converged = ops.logical_and(best_possible_score <= worst_score, state.is_running)
    is_complete = ops.logical_or(state.finished.is_complete, has_converged)

    # 4. Allocate a slot of the key-value cache for each new token.
    ancestor_mask = ops.logical_and(
        gather_beams(state.decoder_inputs.attention_mask, parent_beams),
        (log_probabilities > NEG_INF / 2)[..., None],
    )
    cache_slots, attention_mask, has_free_slots = _allocate_cache_slots(ancestor_mask)
    has_capacity = ops.logical_and(has_free_slots, position[:, 0] < max_steps)
    positions = ops.broadcast_to(ops.minimum(position, max_steps - 1), next_ids.shape)
    conditions = [state.is_running, ops.logical_not(is_complete), has_capacity]
    return state._replace(
        decoder_inputs=DecoderInputs(next_ids, positions, cache_slots, attention_mask),
        token_ids=token_ids,
        log_probabilities=log_probabilities,
        repetition=_gather_repetition_state(repetition, selected),
        finished=FinishedHypotheses(finished_ids, scores, is_complete),
        is_running=ops.all(ops.stack(conditions), axis=0),
    )


def _generate_candidates(
    state: BeamState, logits: Tensor, layout: LogitLayout, position: Tensor, length: Tensor
) -> _Candidates:
    """The `2 * beam_size + 1` best extensions; or forced ones, in the prefix and at the limit."""
    beam_size, prefix_length = state.token_ids.shape[1], state.prefix.shape[1]
    # The extra candidate replaces `</s>` at the first position, where it is invalid.
    candidate_count = 2 * beam_size + 1
    # `logits + offsets` is the log-probability of each extended hypothesis.
    offsets = state.log_probabilities - ops.logsumexp(logits, axis=-1)
    log_probabilities, parent_beams, columns = _select_top_k(
        logits, offsets, layout.suppressed_columns, candidate_count
    )
    is_empty = ops.logical_and(ops.equal(columns, layout.end_column), length <= 1)
    unconstrained = _Candidates(
        ops.where(is_empty, NEG_INF, log_probabilities), parent_beams, layout.get_token_ids(columns)
    )

    # The rest of the prefix is forced through the same loop, and does not change the score.
    is_in_prefix = length < 1
    forced_log_probabilities = ops.where(
        is_in_prefix, state.log_probabilities, offsets + logits[..., layout.end_column]
    )
    prefix_ids = gather_beams(state.prefix, ops.minimum(position, prefix_length - 1))
    forced = _Candidates(
        ops.pad(forced_log_probabilities, [(0, 0), (0, beam_size + 1)], constant_values=NEG_INF),
        ops.arange(candidate_count, dtype="int32") % beam_size,
        ops.where(is_in_prefix, prefix_ids, layout.end_id),
    )
    is_forced = ops.logical_or(is_in_prefix, length >= state.max_lengths[:, None])
    fields = zip(forced, unconstrained, strict=True)
    return _Candidates(*(ops.where(is_forced, *alternatives) for alternatives in fields))


def _select_top_k(
    logits: Tensor, offsets: Tensor, suppressed_columns: Sequence[int], count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Each sentence's `count` largest values of `logits + offsets`, with their beams and columns.

    Those values are in the `count` blocks with the largest maxima, and a maximum is cheaper than a
    sort. The sum is never materialized for the full vocabulary.
    """
    batch_size, beam_size, column_count = logits.shape
    blocks_per_beam = -(-column_count // LOGIT_BLOCK_SIZE)
    block_count = beam_size * blocks_per_beam
    padding = (0, blocks_per_beam * LOGIT_BLOCK_SIZE - column_count)
    blocks = ops.reshape(
        ops.pad(logits, [(0, 0), (0, 0), padding]),
        (batch_size, beam_size, blocks_per_beam, LOGIT_BLOCK_SIZE),
    )
    # Padding columns rank below suppressed columns, even those of an invalid hypothesis.
    penalties = NEG_INF * np.isin(np.arange(column_count), suppressed_columns)
    penalties = np.pad(penalties, padding, constant_values=4 * NEG_INF)
    penalties = ops.array(penalties.reshape(blocks_per_beam, LOGIT_BLOCK_SIZE), "float32")

    block_maxima = ops.max(blocks + penalties, axis=-1) + offsets[..., None]
    _, top_blocks = ops.top_k(ops.reshape(block_maxima, (batch_size, -1)), min(count, block_count))
    top_blocks = ops.cast(top_blocks, "int32")
    values = gather_beams(
        ops.reshape(blocks, (batch_size, block_count, LOGIT_BLOCK_SIZE)), top_blocks
    )
    values += ops.take(penalties, top_blocks % blocks_per_beam, axis=0)
    values += gather_beams(offsets, top_blocks // blocks_per_beam)[..., None]

    top_values, indices = ops.top_k(ops.reshape(values, (batch_size, -1)), count)
    block_indices = gather_beams(top_blocks, indices // LOGIT_BLOCK_SIZE)
    indices_in_block = ops.cast(indices % LOGIT_BLOCK_SIZE, "int32")
    columns = block_indices % blocks_per_beam * LOGIT_BLOCK_SIZE + indices_in_block
    return top_values, block_indices // blocks_per_beam, ops.minimum(columns, column_count - 1)


def _gather_repetition_state(state: RepetitionState, indices: Tensor) -> RepetitionState:
    return RepetitionState(*(gather_beams(tensor, indices) for tensor in state))


def _apply_length_penalty(
    log_probabilities: Tensor, length: Tensor, parameters: BeamParameters
) -> Tensor:
    length = ops.cast(ops.maximum(length, 1), "float32")
    scores = log_probabilities / ops.power(length, parameters.length_penalty)
    return ops.where(log_probabilities > NEG_INF / 2, scores, NEG_INF)


def _allocate_cache_slots(ancestor_mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Gives each beam one of the lowest slots that no beam attends to.

    Returns the slots, the attention mask that includes them, and whether enough slots were free.
    """
    _, beam_size, slot_count = ancestor_mask.shape
    slot_indices = ops.arange(slot_count, dtype="int32")
    is_used = ops.any(ancestor_mask, axis=1)
    priorities = ops.where(is_used, -slot_count - slot_indices, -slot_indices)
    top_priorities, slots = ops.top_k(ops.cast(priorities, "float32"), beam_size)
    slots = ops.cast(slots, "int32")
    attention_mask = ops.logical_or(ancestor_mask, ops.equal(slots[..., None], slot_indices))
    return slots, attention_mask, top_priorities[:, -1] > -slot_count
