"""Multi-head attention to a chain of tokens, and the key-value cache.

Attention is limited by memory bandwidth, so the cache holds bfloat16. The loops are unrolled four
times, which gives the CPU four independent sums.
"""

import numpy as np

from keras_injection.decoding.cpu.compilation import kernel, to_int64
from keras_injection.decoding.cpu.operations import (
    allocate_matrix,
    apply_linear,
    compute_exp,
    compute_max,
)
from keras_injection.decoding.cpu.quantization import Attention, Dimensions
from keras_injection.decoding.cpu.vectors import (
    LANES,
    broadcast,
    load,
    multiply_add,
    reduce_four_sums,
    reduce_sum,
    store,
)
from keras_injection.decoding.rules import NEG_INF
from keras_injection.text.vocabulary import MAX_POSITIONS


@kernel
def allocate_cache(attention: Attention, slot_count: int) -> np.ndarray:
    """`(layers, slots, keys then values)`. Slots that are never written use no physical memory."""
    layer_count, _, column_count = attention.key_value.terms.shape
    return np.empty((layer_count, slot_count, column_count), np.uint16)


@kernel
def write_cache(states: np.ndarray, attention: Attention, layer: int, cache: np.ndarray) -> None:
    """Projects each row of `states` into the same row of `cache`."""
    keys_and_values = apply_linear(states, attention.key_value, layer)
    for row in range(len(states)):
        for column in range(0, cache.shape[1], LANES):
            store(cache, (row, column), load(keys_and_values, (row, column)))


@kernel
def attend(
    queries: np.ndarray,
    cache: np.ndarray,
    tokens: np.ndarray,
    last_slots: np.ndarray,
    dimensions: Dimensions,
) -> None:
    """Replaces each row of `queries` by its attention to a token and to that token's ancestors.

    Args:
        queries: `(rows, num_heads * head_dim)`, and padding.
        cache: One layer of a key-value cache, with a row for each of `tokens`.
        tokens: The attended tokens. Each has the slot of its `parent`, or -1.
        last_slots: For each row, the slot of the last token that it attends to.
    """
    _, num_heads, head_dim = dimensions
    slots = np.empty(MAX_POSITIONS + 4, np.uint64)  # An unsigned index needs no wraparound check.
    weights = allocate_matrix(num_heads, MAX_POSITIONS + LANES)
    key_count = to_int64(0)
    for row in range(len(queries)):
        if row == 0 or last_slots[row] != last_slots[row - 1]:
            key_count, slot = to_int64(0), last_slots[row]
            while slot >= 0:
                slots[key_count] = slot
                key_count, slot = key_count + 1, to_int64(tokens[slot].parent)
            for index in range(key_count, key_count + 4):
                slots[index] = slots[0]
        _write_scores(weights, queries, row, cache, slots, key_count, head_dim)
        _apply_softmax(weights, key_count)
        _write_weighted_values(weights, queries, row, cache, slots, key_count, head_dim)


@kernel
def _write_scores(
    scores: np.ndarray,
    queries: np.ndarray,
    row: int,
    cache: np.ndarray,
    slots: np.ndarray,
    key_count: int,
    head_dim: int,
) -> None:
    for index in range(0, key_count, 4):
        slot_0, slot_1 = slots[np.uint64(index)], slots[np.uint64(index + 1)]
        slot_2, slot_3 = slots[np.uint64(index + 2)], slots[np.uint64(index + 3)]
        column = 0
        for head in range(len(scores)):
            sum_0 = sum_1 = sum_2 = sum_3 = broadcast(0)
            while column < (head + 1) * head_dim:
                query = load(queries, (row, column))
                sum_0 = multiply_add(query, load(cache, (slot_0, column)), sum_0)
                sum_1 = multiply_add(query, load(cache, (slot_1, column)), sum_1)
                sum_2 = multiply_add(query, load(cache, (slot_2, column)), sum_2)
                sum_3 = multiply_add(query, load(cache, (slot_3, column)), sum_3)
                column += LANES
            store(scores, (head, index), reduce_four_sums(sum_0, sum_1, sum_2, sum_3))


@kernel
def _apply_softmax(scores: np.ndarray, key_count: int) -> None:
    for head in range(len(scores)):
        store(scores, (head, key_count), broadcast(NEG_INF))
    for head in range(len(scores)):
        highest, sums = broadcast(compute_max(scores, head, key_count)), broadcast(0)
        for index in range(0, key_count, LANES):
            exponentials = compute_exp(load(scores, (head, index)) - highest)
            store(scores, (head, index), exponentials)
            sums = sums + exponentials
        factor = broadcast(1 / reduce_sum(sums))
        for index in range(0, key_count, LANES):
            store(scores, (head, index), load(scores, (head, index)) * factor)


@kernel
def _write_weighted_values(
    weights: np.ndarray,
    outputs: np.ndarray,
    row: int,
    cache: np.ndarray,
    slots: np.ndarray,
    key_count: int,
    head_dim: int,
) -> None:
    """The values of the padding columns are 0, so any head's weights serve for them."""
    last_head = len(weights) - 1
    for column in range(0, outputs.shape[1], 4 * LANES):
        head_0 = np.uint64(min(column // head_dim, last_head))
        head_1 = np.uint64(min((column + LANES) // head_dim, last_head))
        head_2 = np.uint64(min((column + 2 * LANES) // head_dim, last_head))
        head_3 = np.uint64(min((column + 3 * LANES) // head_dim, last_head))
        sum_0 = sum_1 = sum_2 = sum_3 = broadcast(0)
        start = outputs.shape[1] + column
        for index in range(np.uint64(key_count)):
            slot = slots[index]
            values_0, values_1 = load(cache, (slot, start)), load(cache, (slot, start + LANES))
            values_2 = load(cache, (slot, start + 2 * LANES))
            values_3 = load(cache, (slot, start + 3 * LANES))
            sum_0 = multiply_add(broadcast(weights[head_0, index]), values_0, sum_0)
            sum_1 = multiply_add(broadcast(weights[head_1, index]), values_1, sum_1)
            sum_2 = multiply_add(broadcast(weights[head_2, index]), values_2, sum_2)
            sum_3 = multiply_add(broadcast(weights[head_3, index]), values_3, sum_3)
        store(outputs, (row, column), sum_0)
        store(outputs, (row, column + LANES), sum_1)
        store(outputs, (row, column + 2 * LANES), sum_2)
        store(outputs, (row, column + 3 * LANES), sum_3)
