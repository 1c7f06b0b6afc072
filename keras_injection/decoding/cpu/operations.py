"""Linear layers, layer norm and softmax, on float32 matrices with one row per token."""

import math
from typing import Any

import numpy as np

from keras_injection.decoding.cpu.compilation import kernel, to_int64
from keras_injection.decoding.cpu.matmul import TILE_COLUMNS, TILE_ROWS, multiply_tile
from keras_injection.decoding.cpu.quantization import CACHE_LINE_BYTES, QuantizedLinear
from keras_injection.decoding.cpu.vectors import (
    LANES,
    broadcast,
    load,
    maximum,
    minimum,
    multiply_add,
    power_of_two,
    reduce_max,
    reduce_min,
    reduce_sum,
    round_to_integer,
    store,
)
from keras_injection.layers.constants import LAYER_NORM_EPSILON

# Below `exp(_MIN_EXPONENT)`, a term does not change a softmax, and could become a slow subnormal.
_MIN_EXPONENT = -50.0
# The Taylor series of `2 ** x`, highest order first. For `|x| <= 0.5` its error is below 4e-6.
_POWER_SERIES = tuple(math.log(2) ** order / math.factorial(order) for order in range(5, -1, -1))
_LOG2_E = math.log2(math.e)


@kernel
def allocate_matrix(row_count: int, column_count: int) -> np.ndarray:
    """An uninitialized float32 matrix that starts at a cache line."""
    size = row_count * column_count
    buffer = np.empty(size + LANES, np.float32)
    start = -to_int64(buffer.ctypes.data) % CACHE_LINE_BYTES // 4
    return buffer[start : start + size].reshape((row_count, column_count))


@kernel
def apply_linear(inputs: np.ndarray, linear: QuantizedLinear, layer: int) -> np.ndarray:
    outputs = allocate_matrix(len(inputs), linear.terms.shape[2])
    write_linear(inputs, linear, layer, outputs)
    return outputs


@kernel
def write_linear(
    inputs: np.ndarray, linear: QuantizedLinear, layer: int, outputs: np.ndarray
) -> None:
    """Quantizes each row of `inputs` to its own range, and multiplies in int8."""
    row_count, input_dim = inputs.shape
    integers = np.empty((row_count, input_dim), np.uint8)
    ranges = np.empty((row_count, 2), np.float32)
    for row in range(row_count):
        lows = highs = load(inputs, (row, 0))
        for column in range(LANES, input_dim, LANES):
            values = load(inputs, (row, column))
            lows, highs = minimum(lows, values), maximum(highs, values)
        low = reduce_min(lows)
        scale = max((reduce_max(highs) - low) / 255, 1e-30)
        ranges[row, 0], ranges[row, 1] = scale, low
        for column in range(0, input_dim, LANES):
            shifted = load(inputs, (row, column)) - broadcast(low)
            values = multiply_add(shifted, broadcast(1 / scale), broadcast(0.5))
            store(integers, (row, column), values)

    weights, terms = linear.weights[layer], linear.terms[layer]
    tiled_row_count = row_count - row_count % TILE_ROWS
    for column in range(0, terms.shape[1], TILE_COLUMNS):  # Its weights stay in the L1 cache.
        for row in range(0, tiled_row_count, TILE_ROWS):
            multiply_tile(integers, ranges, weights, terms, outputs, row, column, TILE_ROWS)
        for row in range(tiled_row_count, row_count):
            multiply_tile(integers, ranges, weights, terms, outputs, row, column, 1)


@kernel
def add_and_normalize(
    states: np.ndarray, updates: np.ndarray, norm: np.ndarray, hidden_dim: int
) -> None:
    """`states = layer_norm(states + updates)`. The columns from `hidden_dim` on are and stay 0."""
    row_count, padded_dim = states.shape
    for row in range(row_count):
        sums = broadcast(0)
        for column in range(0, padded_dim, LANES):
            values = load(states, (row, column)) + load(updates, (row, column))
            store(states, (row, column), values)
            sums = sums + values
        mean = reduce_sum(sums) / hidden_dim
        squares = broadcast(0)
        for column in range(0, padded_dim, LANES):
            centered = load(states, (row, column)) - broadcast(mean)
            squares = multiply_add(centered, centered, squares)
        variance = (reduce_sum(squares) - (padded_dim - hidden_dim) * mean * mean) / hidden_dim
        factor = broadcast(1 / math.sqrt(max(variance, 0.0) + LAYER_NORM_EPSILON))
        for column in range(0, padded_dim, LANES):
            normalized = (load(states, (row, column)) - broadcast(mean)) * factor
            values = multiply_add(normalized, load(norm, (0, column)), load(norm, (1, column)))
            store(states, (row, column), values)


@kernel
def compute_logsumexp(logits: np.ndarray, row: int, column_count: int) -> float:
    """Of `logits[row, :column_count]`, after which `NEG_INF` must fill the last vector."""
    highest, sums = compute_max(logits, row, column_count), broadcast(0)
    for column in range(0, column_count, LANES):
        sums = sums + compute_exp(load(logits, (row, column)) - broadcast(highest))
    return highest + math.log(reduce_sum(sums))


@kernel
def compute_max(matrix: np.ndarray, row: int, column_count: int) -> float:
    highest = load(matrix, (row, 0))
    for column in range(LANES, column_count, LANES):
        highest = maximum(highest, load(matrix, (row, column)))
    return reduce_max(highest)


@kernel
def compute_exp(vector: Any) -> Any:
    """`exp` of values up to 0, as `2 ** integer * 2 ** fraction`."""
    exponents = maximum(broadcast(_MIN_EXPONENT), vector) * broadcast(_LOG2_E)
    integers = round_to_integer(exponents)
    series = broadcast(_POWER_SERIES[0])
    for coefficient in _POWER_SERIES[1:]:
        series = multiply_add(series, exponents - integers, broadcast(coefficient))
    return series * power_of_two(integers)
