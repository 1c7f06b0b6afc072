"""The state of beam search. All shapes are static, so that XLA can compile the search loop.

In the shapes, `batch` is the number of sentences, `max_steps` the limit on decoding steps, and
`slot_count` the capacity of each sentence's key-value cache. Each sentence has a separate position,
so continuous batching can start one while the others are in progress.

The beams are reordered at each step, but the key-value cache is not. Each hypothesis has an
attention mask over the slots of its ancestors, and a slot that no hypothesis attends to is reused.
The beams of a sentence differ only in their last few tokens, so they need far fewer slots than
`beam_size * max_steps`.
"""

from typing import NamedTuple, Self

import numpy as np
from keras import ops

from keras_injection.decoding.config import SearchConfig
from keras_injection.decoding.repetition import RepetitionState, initialize_repetition_state
from keras_injection.decoding.rules import EXACT_LOOKAHEAD, LOOKAHEAD, NEG_INF, REPETITION_PENALTY
from keras_injection.layers.types import Tensor


class BeamParameters(NamedTuple):
    """The settings that change no shape. As scalar inputs, they need no recompilation."""

    n_best: Tensor
    length_penalty: Tensor
    lookahead: Tensor
    repetition_penalty: Tensor  # 0 without the repetition guard.

    @classmethod
    def from_config(cls, config: SearchConfig) -> Self:
        return cls(
            np.array(config.n_best, "int32"),
            np.array(config.length_penalty, "float32"),
            np.array(EXACT_LOOKAHEAD if config.exact else LOOKAHEAD, "int32"),
            np.array(REPETITION_PENALTY if config.repetition_guard else 0, "float32"),
        )


class FinishedHypotheses(NamedTuple):
    """Hypotheses that ended with `</s>`, best first. An unused entry has the score `NEG_INF`.

    Search continues until the first `n_best` are final.
    """

    token_ids: Tensor  # (batch, beam_size, max_steps): the tokens, </s>, then padding
    scores: Tensor  # (batch, beam_size)
    is_complete: Tensor  # (batch,): false if the search exhausted `max_steps` or `slot_count`


class DecoderInputs(NamedTuple):
    """The decoder's inputs for the next step: one token per beam."""

    token_ids: Tensor  # (batch, beam_size)
    positions: Tensor  # (batch, beam_size)
    cache_slots: Tensor  # (batch, beam_size): the slot for each token's key and value
    attention_mask: Tensor  # (batch, beam_size, slot_count): that slot, and the ancestors' slots


class BeamState(NamedTuple):
    """The loop state of beam search."""

    decoder_inputs: DecoderInputs
    prefix: Tensor  # (batch, prefix_length): <s> and the decoder's tags
    max_lengths: Tensor  # (batch,)
    source_run_lengths: Tensor  # (batch,): for the repetition guard
    token_ids: Tensor  # (batch, beam_size, max_steps): the live hypotheses
    log_probabilities: Tensor  # (batch, beam_size)
    repetition: RepetitionState
    finished: FinishedHypotheses
    is_running: Tensor  # (batch,)


def initialize_beam_state(
    prefix: Tensor,
    max_lengths: Tensor,
    source_run_lengths: Tensor,
    max_steps: int,
    slot_count: int,
    beam_size: int,
) -> BeamState:
    """The initial state of a search for the best continuations of each row of `prefix`.

    A hypothesis of sentence `i` is forced to end at `max_lengths[i]` tokens, including `</s>`. A
    length of 0 marks a row to skip.
    """
    batch_size, prefix_length = prefix.shape
    # Only beam 0 is live at the first step, so the other beams prefill the cache: together they
    # read up to `beam_size` prefix tokens, in reverse order, and beam 0 reads the last of those.
    beam_indices = np.arange(beam_size, dtype="int32")
    prefill_length = min(beam_size, prefix_length)
    positions = np.maximum(prefill_length - 1 - beam_indices, 0)
    attention_mask = np.triu(np.tile(np.arange(slot_count) < prefill_length, (beam_size, 1)))
    attention_mask |= np.eye(beam_size, slot_count, dtype=bool)

    def broadcast_to_batch(array: np.ndarray) -> Tensor:
        return ops.broadcast_to(ops.array(array), (batch_size, *array.shape))

    log_probabilities = np.where(beam_indices > 0, NEG_INF, 0).astype("float32")
    return BeamState(
        DecoderInputs(
            token_ids=ops.take(prefix, positions, axis=1),
            positions=broadcast_to_batch(positions),
            cache_slots=broadcast_to_batch(beam_indices),
            attention_mask=broadcast_to_batch(attention_mask),
        ),
        prefix,
        max_lengths,
        source_run_lengths,
        token_ids=ops.zeros((batch_size, beam_size, max_steps), "int32"),
        log_probabilities=broadcast_to_batch(log_probabilities),
        repetition=initialize_repetition_state((batch_size, beam_size)),
        finished=FinishedHypotheses(
            token_ids=ops.zeros((batch_size, beam_size, max_steps), "int32"),
            scores=ops.full((batch_size, beam_size), NEG_INF, "float32"),
            is_complete=max_lengths < 1,
        ),
        is_running=max_lengths > 0,
    )


def gather_beams(values: Tensor, indices: Tensor) -> Tensor:
    """`values[i, indices[i, j]]`, as a single gather of contiguous trailing axes."""
    batch_size, beam_count, *trailing_shape = values.shape
    offsets = ops.arange(batch_size, dtype="int32")[:, None] * beam_count
    flat_values = ops.reshape(values, (batch_size * beam_count, *trailing_shape))
    return ops.take(flat_values, indices + offsets, axis=0)
