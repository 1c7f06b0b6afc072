"""Converts a model's weights to int8, in the memory layout that the kernels read.

Numba compiles once per argument type. So that every model has the same type, the layers of a stack
share arrays whose first axis is the layer. Every dimension is padded with zeros to a multiple of
`DIMENSION_MULTIPLE`, and every attention head to a multiple of the vector size.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keras_injection.decoding.cpu.matmul import GROUP_SIZE, PANEL_COLUMNS
from keras_injection.decoding.cpu.vectors import LANES
from keras_injection.decoding.rules import NEG_INF
from keras_injection.decoding.weights import AffineWeights, ModelWeights, StackWeights

DIMENSION_MULTIPLE = 64  # The largest `TILE_COLUMNS`.
CACHE_LINE_BYTES = 64


class QuantizedLinear(NamedTuple):
    weights: np.ndarray  # int8 (layers, panels, groups, PANEL_COLUMNS * GROUP_SIZE)
    # Each output's weight scale, sum of weights, and bias.
    terms: np.ndarray  # (layers, 3, output_dim)


class Attention(NamedTuple):
    query: QuantizedLinear  # Includes the factor `head_dim ** -0.5`.
    key_value: QuantizedLinear  # The keys and the values are each as wide as the queries.
    output: QuantizedLinear
    norm: np.ndarray  # The scale and the offset.  (layers, 2, hidden_dim)


class FeedForward(NamedTuple):
    intermediate: QuantizedLinear
    output: QuantizedLinear
    intermediate_tag_biases: np.ndarray  # (layers, languages, intermediate_dim)
    output_tag_biases: np.ndarray  # (layers, languages, hidden_dim)
    norm: np.ndarray


class Stack(NamedTuple):
    position_embeddings: np.ndarray
    embedding_norm: np.ndarray  # (1, 2, hidden_dim)
    attention: Attention
    feed_forward: FeedForward


class Dimensions(NamedTuple):
    hidden_dim: int  # Without padding.
    num_heads: int
    head_dim: int  # With padding.


class QuantizedModel(NamedTuple):
    """The weights for all directions. It shares no memory with the weights that it came from."""

    token_embeddings: np.ndarray  # float32
    encoder: Stack
    decoder: Stack
    cross_attention: Attention
    dimensions: Dimensions


def quantize_model(weights: ModelWeights, language_count: int) -> QuantizedModel:
    hidden_dim, num_heads = weights.token_embeddings.shape[1], weights.num_heads
    dimensions = Dimensions(hidden_dim, num_heads, round_up(hidden_dim // num_heads, LANES))
    return QuantizedModel(
        _stack_rows([weights.token_embeddings])[0],
        _quantize_stack(weights.encoder, dimensions, language_count),
        _quantize_stack(weights.decoder, dimensions, language_count),
        _quantize_attention(weights.decoder, "cross_attention", dimensions),
        dimensions,
    )


def quantize_linear(layers: Sequence[AffineWeights], padding_bias: float = 0.0) -> QuantizedLinear:
    """Symmetric quantization with a scale per output. Padding outputs equal `padding_bias`.

    AVX2 adds the products of two adjacent weights with uint8 inputs in int16. The scale keeps each
    weight and each such pair's sum within 127, or 128 after rounding, so that cannot saturate.
    """
    output_dim, input_dim = (
        round_up(max(layer.weight.shape[axis] for layer in layers)) for axis in range(2)
    )
    shape = output_dim // PANEL_COLUMNS, input_dim // GROUP_SIZE, PANEL_COLUMNS * GROUP_SIZE
    weights = allocate_aligned((len(layers), *shape), np.int8)
    terms = allocate_aligned((len(layers), 3, output_dim), np.float32)
    terms[:, 2] = padding_bias
    for index, (weight, bias) in enumerate(layers):
        matrix = np.zeros((input_dim, output_dim), np.float32)
        matrix[: weight.shape[1], : len(weight)] = weight.T
        bounds = [np.maximum(m.max(0), -m.min(0)) for m in (matrix, matrix[::2] + matrix[1::2])]
        scales = np.maximum(np.maximum(*bounds) / 127, 1e-30)
        with np.errstate(invalid="ignore"):  # A non-finite weight makes its scale non-finite.
            integers = np.rint(np.divide(matrix, scales, out=matrix), out=matrix).astype(np.int8)
        panels = weights[index].reshape(*shape[:2], PANEL_COLUMNS, GROUP_SIZE)
        for offset in range(GROUP_SIZE):
            rows = integers[offset::GROUP_SIZE].reshape(shape[1], shape[0], PANEL_COLUMNS)
            panels[..., offset] = rows.transpose(1, 0, 2)
        terms[index, :2] = scales, scales * matrix.sum(axis=0)
        terms[index, 2, : len(bias)] = bias
    return QuantizedLinear(weights, terms)


def quantize_output_layer(embeddings: np.ndarray, logit_bias: np.ndarray) -> QuantizedLinear:
    return quantize_linear([AffineWeights(embeddings, logit_bias)], padding_bias=NEG_INF)


def round_up(size: int, multiple: int = DIMENSION_MULTIPLE) -> int:
    """
    >>> round_up(600), round_up(24, 16)
    (640, 32)
    """
    return size + -size % multiple


def allocate_aligned(shape: Sequence[int], dtype: type[np.generic]) -> np.ndarray:
    """Zeros that start at a cache line, so that no vector spans two lines."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(dtype).reshape(shape)


def _quantize_stack(stack: StackWeights, dimensions: Dimensions, language_count: int) -> Stack:
    def stack_tag_biases(name: str) -> np.ndarray:
        return _stack_rows(
            [
                tag_biases.get(name, np.zeros((language_count, len(layers[name].bias))))
                for layers, tag_biases in stack.blocks
            ]
        )

    return Stack(
        _stack_rows([stack.position_embeddings])[0],
        _stack_rows([np.array(stack.embedding_norm)]),
        _quantize_attention(stack, "attention", dimensions),
        FeedForward(
            quantize_linear(_get_layers(stack, "intermediate_dense")),
            quantize_linear(_get_layers(stack, "output_dense")),
            stack_tag_biases("intermediate_dense"),
            stack_tag_biases("output_dense"),
            _stack_rows(np.array(_get_layers(stack, "feed_forward_norm"))),
        ),
    )


def _quantize_attention(stack: StackWeights, name: str, dimensions: Dimensions) -> Attention:
    hidden_dim, num_heads, padded_head_dim = dimensions
    head_dim = hidden_dim // num_heads

    def pad_heads(array: np.ndarray) -> np.ndarray:
        """Pads each head on the first axis."""
        if head_dim == padded_head_dim:
            return array
        heads = array.reshape(len(array) // head_dim, head_dim, -1)
        heads = np.pad(heads, [(0, 0), (0, padded_head_dim - head_dim), (0, 0)])
        return heads.reshape(-1, *array.shape[1:])

    def pad_keys_and_values(array: np.ndarray) -> np.ndarray:
        halves = pad_heads(array).reshape(2, num_heads * padded_head_dim, -1)
        halves = np.pad(halves, [(0, 0), (0, -halves.shape[1] % DIMENSION_MULTIPLE), (0, 0)])
        return halves.reshape(-1, *array.shape[1:])

    queries, keys_and_values, outputs = [], [], []
    for layers, _ in stack.blocks:
        if fused := layers.get(f"{name}.query_key_value"):
            query, key_value = zip(*(np.split(array, [hidden_dim]) for array in fused), strict=True)
        else:
            query, key_value = layers[f"{name}.query"], layers[f"{name}.key_value"]
        queries.append(AffineWeights(*(pad_heads(array * head_dim**-0.5) for array in query)))
        keys_and_values.append(AffineWeights(*map(pad_keys_and_values, key_value)))
        weight, bias = layers[f"{name}.output_dense"]
        outputs.append(AffineWeights(pad_heads(weight.T).T, bias))
    return Attention(
        quantize_linear(queries),
        quantize_linear(keys_and_values),
        quantize_linear(outputs),
        _stack_rows(np.array(_get_layers(stack, f"{name}_norm"))),
    )


def _get_layers(stack: StackWeights, name: str) -> list[AffineWeights]:
    return [block.layers[name] for block in stack.blocks]


def _stack_rows(matrices: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Stacks matrices with equal row counts, and pads their rows."""
    column_count = round_up(max(matrix.shape[1] for matrix in matrices))
    stacked = allocate_aligned((len(matrices), len(matrices[0]), column_count), np.float32)
    for padded, matrix in zip(stacked, matrices, strict=True):
        padded[:, : matrix.shape[1]] = matrix
    return stacked
