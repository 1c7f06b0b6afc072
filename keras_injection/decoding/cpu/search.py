"""Beam search and scoring of one batch. Each is a single call that does not hold the GIL."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from keras_injection.decoding.cpu.attention import allocate_cache
from keras_injection.decoding.cpu.beams import (
    CANDIDATE,
    UNUSED,
    BeamSettings,
    advance_beams,
    compute_min_run_limit,
    insert_candidate,
    rank_extensions,
)
from keras_injection.decoding.cpu.compilation import (
    compile_entry_point,
    compute_source_digest,
    kernel,
    to_int64,
)
from keras_injection.decoding.cpu.operations import (
    allocate_matrix,
    apply_linear,
    compute_logsumexp,
    write_linear,
)
from keras_injection.decoding.cpu.quantization import QuantizedLinear, QuantizedModel
from keras_injection.decoding.cpu.transformer import StackInputs, decode, encode
from keras_injection.decoding.cpu.vectors import (
    LANES,
    broadcast,
    load,
    multiply_add,
    reduce_sum,
    store,
)
from keras_injection.decoding.rules import NEG_INF
from keras_injection.text.vocabulary import MAX_POSITIONS

_SCORED_ROWS = 40  # The rows whose logits for the full vocabulary exist at once.


class OutputLayer(NamedTuple):
    """The projection onto a shortlist: the suppressed tokens, then `</s>`, then the others."""

    linear: QuantizedLinear
    token_ids: np.ndarray  # Of each column, without padding.
    end_column: int


class SearchBatch(NamedTuple):
    """Sentences with one target language."""

    encoder_inputs: StackInputs
    # The first `prefix_slot_count` tokens are the prefixes, ordered by position and then sentence.
    # Search appends its hypotheses, so there must be `beam_size * sum(max_lengths)` more slots.
    decoder_inputs: StackInputs
    prefix_slot_count: int
    max_lengths: np.ndarray  # Including `</s>`.  (sentences,)
    # The tokens of each source that are not in the shortlist, concatenated.
    copied_ids: np.ndarray
    copied_offsets: np.ndarray  # (sentences + 1,)
    max_copied_count: int  # A multiple of `LANES`.


@kernel
def _write_copied_logits(
    logits: np.ndarray,
    states: np.ndarray,
    row: int,
    first_column: int,
    token_embeddings: np.ndarray,
    token_ids: np.ndarray,
) -> None:
    for index in range(len(token_ids)):
        products = broadcast(0)
        for column in range(0, states.shape[1], LANES):
            embedding = load(token_embeddings, (token_ids[index], column))
            products = multiply_add(load(states, (row, column)), embedding, products)
        logits[row, first_column + index] = reduce_sum(products)
    store(logits, (row, first_column + len(token_ids)), broadcast(NEG_INF))


@kernel
def _extend_hypotheses(
    states: np.ndarray,
    token_embeddings: np.ndarray,
    output: OutputLayer,
    batch: SearchBatch,
    settings: BeamSettings,
    run_limits: np.ndarray,
    finished: np.ndarray,
    end: int,
    length: int,
) -> int:
    """One step of beam search, from the `states` of the slots before `end`, to `length` tokens.

    Appends the new live hypotheses to the decoder's tokens from `end` on, and returns their end.
    """
    tokens, offsets = batch.decoder_inputs.tokens, batch.copied_offsets
    # The logits of the shortlist, then of the source's other tokens, then a vector of padding.
    listed_count = output.linear.terms.shape[2]
    logits = allocate_matrix(len(states), listed_count + batch.max_copied_count + LANES)
    write_linear(states, output.linear, to_int64(0), logits)
    first_column = output.end_column + (length == 1)  # No translation is empty.
    candidates, free_slot = np.empty(settings.beam_size, CANDIDATE), end
    for row in range(len(states)):
        slot = end - len(states) + row
        sentence = tokens[slot].sentence
        if row == 0 or tokens[slot - 1].sentence != sentence:
            for index in range(len(candidates)):
                candidates[index].score = UNUSED
        copied_ids = batch.copied_ids[offsets[sentence] : offsets[sentence + 1]]
        _write_copied_logits(logits, states, row, listed_count, token_embeddings, copied_ids)
        logsumexp = compute_logsumexp(logits, row, listed_count + len(copied_ids))
        offset, max_length = tokens[slot].log_probability - logsumexp, batch.max_lengths[sentence]
        if length >= max_length:
            score = offset + logits[row, output.end_column]
            insert_candidate(candidates, score, slot, settings.end_id)
        else:
            limit, listed_ids = run_limits[sentence], output.token_ids[first_column:]
            for column, token_ids in ((first_column, listed_ids), (listed_count, copied_ids)):
                rank_extensions(
                    candidates, logits[row][column:], token_ids, offset, tokens, slot, limit
                )
        if slot + 1 == end or tokens[slot + 1].sentence != sentence:
            free_slot = advance_beams(
                candidates, finished[sentence], tokens, free_slot, length, max_length, settings
            )
    return free_slot


def _define_entry_points(source_digest: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """`compile_entry_point` explains why each function refers to `source_digest`."""

    @compile_entry_point
    def search_batch(
        model: QuantizedModel,
        output: OutputLayer,
        batch: SearchBatch,
        settings: BeamSettings,
        finished: np.ndarray,
    ) -> None:
        """Fills `finished`, a `(sentences, n_best)` ranking of candidates that end in `</s>`."""
        _ = source_digest
        embeddings, encoder, decoder, cross_attention, dimensions = model
        memory = encode(embeddings, encoder, cross_attention, dimensions, batch.encoder_inputs)
        inputs = batch.decoder_inputs
        cache = allocate_cache(decoder.attention, len(inputs.tokens))
        run_limits = np.empty(len(finished), np.int64)
        for sentence in range(len(finished)):
            limit = compute_min_run_limit(memory.tokens, memory.last_slots[sentence])
            run_limits[sentence] = limit if settings.repetition_guard else MAX_POSITIONS

        # The first step reads the complete prefixes, and needs logits only for their last tokens.
        start, end, length = to_int64(0), batch.prefix_slot_count, to_int64(1)
        live_count = len(finished)
        while live_count:
            states = decode(
                embeddings, decoder, cross_attention, dimensions, inputs, memory, cache, start, end
            )[end - start - live_count :]
            next_end = _extend_hypotheses(
                states, embeddings, output, batch, settings, run_limits, finished, end, length
            )
            start, end, live_count, length = end, next_end, next_end - end, length + 1

    @compile_entry_point
    def score_batch(
        model: QuantizedModel,
        output: QuantizedLinear,
        encoder_inputs: StackInputs,
        inputs: StackInputs,
        labels: np.ndarray,
        scores: np.ndarray,
    ) -> None:
        """Adds to `scores` the log-probability of each decoder token's label, unless that is -1."""
        _ = source_digest
        embeddings, encoder, decoder, cross_attention, dimensions = model
        memory = encode(embeddings, encoder, cross_attention, dimensions, encoder_inputs)
        start, end = to_int64(0), len(labels)
        cache = allocate_cache(decoder.attention, end)
        states = decode(
            embeddings, decoder, cross_attention, dimensions, inputs, memory, cache, start, end
        )
        for start in range(0, end, _SCORED_ROWS):
            logits = apply_linear(states[start : start + _SCORED_ROWS], output, to_int64(0))
            for row in range(len(logits)):
                label, sentence = labels[start + row], inputs.tokens[start + row].sentence
                if label >= 0:
                    logsumexp = compute_logsumexp(logits, row, logits.shape[1])
                    scores[sentence] += logits[row, label] - logsumexp

    return search_batch, score_batch


search_batch, score_batch = _define_entry_points(compute_source_digest())
