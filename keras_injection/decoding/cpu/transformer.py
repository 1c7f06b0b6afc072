"""The encoder and the decoder, on a table of tokens.

A batch is not padded: its tokens are the rows of one table, and an index in that table is a slot.
Each token has the slot of its predecessor, its `parent`, and attends along that chain. The
hypotheses of a beam search therefore form a tree. They share their ancestors' entries in the
key-value cache, which is never reordered or copied.
"""

from typing import NamedTuple

import numpy as np

from keras_injection.decoding.cpu.attention import allocate_cache, attend, write_cache
from keras_injection.decoding.cpu.compilation import kernel
from keras_injection.decoding.cpu.operations import (
    add_and_normalize,
    allocate_matrix,
    apply_linear,
)
from keras_injection.decoding.cpu.quantization import Attention, Dimensions, FeedForward, Stack
from keras_injection.decoding.cpu.vectors import LANES, broadcast, load, maximum, store

TOKEN = np.dtype(
    [
        ("token_id", np.int32),
        ("position", np.int32),
        ("parent", np.int32),  # -1 at position 0.
        ("sentence", np.int32),  # The index in the batch.
        ("log_probability", np.float64),  # In search, of the hypothesis that ends here.
    ]
)


class StackInputs(NamedTuple):
    tokens: np.ndarray  # TOKEN (slots,)
    injected_languages: np.ndarray  # The language index of each tag.  (sentences, tags to sum)


class Memory(NamedTuple):
    """What the decoder attends to in the sources."""

    tokens: np.ndarray
    last_slots: np.ndarray  # (sentences,)
    cache: np.ndarray  # (layers, slots, keys and values)


@kernel
def encode(
    token_embeddings: np.ndarray,
    encoder: Stack,
    cross_attention: Attention,
    dimensions: Dimensions,
    inputs: StackInputs,
) -> Memory:
    tokens = inputs.tokens
    last_slots = np.empty(len(inputs.injected_languages), np.int64)
    for slot in range(len(tokens)):
        last_slots[tokens[slot].sentence] = slot
    attended_slots = _get_last_source_slots(tokens, last_slots)
    states = _embed_tokens(token_embeddings, encoder, dimensions, tokens)
    keys_and_values = np.empty((len(tokens), encoder.attention.key_value.terms.shape[2]), np.uint16)
    for layer in range(len(encoder.attention.norm)):
        write_cache(states, encoder.attention, layer, keys_and_values)
        _run_attention(
            states, encoder.attention, layer, dimensions, keys_and_values, tokens, attended_slots
        )
        _run_feed_forward(
            states, encoder.feed_forward, layer, dimensions, tokens, inputs.injected_languages
        )
    cache = allocate_cache(cross_attention, len(tokens))
    for layer in range(len(cache)):
        write_cache(states, cross_attention, layer, cache[layer])
    return Memory(tokens, last_slots, cache)


@kernel
def decode(
    token_embeddings: np.ndarray,
    decoder: Stack,
    cross_attention: Attention,
    dimensions: Dimensions,
    inputs: StackInputs,
    memory: Memory,
    cache: np.ndarray,
    start: int,
    end: int,
) -> np.ndarray:
    """The states of the slots from `start` to `end`. `cache` must hold all earlier slots."""
    new_tokens, slots = inputs.tokens[start:end], np.empty(end - start, np.int64)
    for row in range(len(slots)):
        slots[row] = start + row
    source_slots = _get_last_source_slots(new_tokens, memory.last_slots)
    states = _embed_tokens(token_embeddings, decoder, dimensions, new_tokens)
    for layer in range(len(cache)):
        own_cache, source_cache = cache[layer], memory.cache[layer]
        write_cache(states, decoder.attention, layer, own_cache[start:end])
        _run_attention(
            states, decoder.attention, layer, dimensions, own_cache, inputs.tokens, slots
        )
        _run_attention(
            states, cross_attention, layer, dimensions, source_cache, memory.tokens, source_slots
        )
        _run_feed_forward(
            states, decoder.feed_forward, layer, dimensions, new_tokens, inputs.injected_languages
        )
    return states


@kernel
def _get_last_source_slots(tokens: np.ndarray, last_slots: np.ndarray) -> np.ndarray:
    slots = np.empty(len(tokens), np.int64)
    for row in range(len(tokens)):
        slots[row] = last_slots[tokens[row].sentence]
    return slots


@kernel
def _embed_tokens(
    token_embeddings: np.ndarray, stack: Stack, dimensions: Dimensions, tokens: np.ndarray
) -> np.ndarray:
    position_embeddings, padded_dim = stack.position_embeddings, token_embeddings.shape[1]
    states = allocate_matrix(len(tokens), padded_dim)
    positions = allocate_matrix(len(tokens), padded_dim)
    for row in range(len(tokens)):
        token = tokens[row]
        for column in range(0, padded_dim, LANES):
            store(states, (row, column), load(token_embeddings, (token.token_id, column)))
            store(positions, (row, column), load(position_embeddings, (token.position, column)))
    add_and_normalize(states, positions, stack.embedding_norm[0], dimensions.hidden_dim)
    return states


@kernel
def _run_attention(
    states: np.ndarray,
    attention: Attention,
    layer: int,
    dimensions: Dimensions,
    cache: np.ndarray,
    attended_tokens: np.ndarray,
    last_slots: np.ndarray,
) -> None:
    queries = apply_linear(states, attention.query, layer)
    attend(queries, cache, attended_tokens, last_slots, dimensions)
    updates = apply_linear(queries, attention.output, layer)
    add_and_normalize(states, updates, attention.norm[layer], dimensions.hidden_dim)


@kernel
def _run_feed_forward(
    states: np.ndarray,
    feed_forward: FeedForward,
    layer: int,
    dimensions: Dimensions,
    tokens: np.ndarray,
    injected_languages: np.ndarray,
) -> None:
    """Equation 1: `relu(x W1x + t W1t) W2x + t W2t`, with each row's own tags."""
    activations = apply_linear(states, feed_forward.intermediate, layer)
    tag_biases = feed_forward.intermediate_tag_biases[layer]
    _add_tag_biases(activations, tag_biases, tokens, injected_languages)
    for row in range(len(activations)):
        for column in range(0, activations.shape[1], LANES):
            values = maximum(broadcast(0), load(activations, (row, column)))
            store(activations, (row, column), values)
    updates = apply_linear(activations, feed_forward.output, layer)
    _add_tag_biases(updates, feed_forward.output_tag_biases[layer], tokens, injected_languages)
    add_and_normalize(states, updates, feed_forward.norm[layer], dimensions.hidden_dim)


@kernel
def _add_tag_biases(
    matrix: np.ndarray, tag_biases: np.ndarray, tokens: np.ndarray, injected_languages: np.ndarray
) -> None:
    for row in range(len(matrix)):
        for index in range(injected_languages.shape[1]):
            language = injected_languages[tokens[row].sentence, index]
            for column in range(0, matrix.shape[1], LANES):
                values = load(matrix, (row, column)) + load(tag_biases, (language, column))
                store(matrix, (row, column), values)
