"""The weights of a backbone as NumPy arrays, for the CPU engine and the exports.

For a fixed language the tag embedding is a constant, so its projections are too. They are computed
here, once per language, and added to the feed-forward biases.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from keras_injection.text.vocabulary import MAX_POSITIONS

# Returns the variables of one layer of a backbone, without those of its sublayers, in the order in
# which Keras saves them. A path consists of attribute names and list indices.
VariableReader = Callable[[tuple[str | int, ...]], Sequence[np.ndarray]]

# The attribute path in a Transformer block of each key of `BlockWeights.layers`.
_ENCODER_LAYER_PATHS = {
    "attention.query_key_value": ("attention", "query_key_value"),
    "attention.output_dense": ("attention", "combine"),
    "attention_norm": ("attention_norm",),
    "intermediate_dense": ("feed_forward", "expand"),
    "output_dense": ("feed_forward", "contract"),
    "feed_forward_norm": ("feed_forward_norm",),
}
_DECODER_LAYER_PATHS = _ENCODER_LAYER_PATHS | {
    "cross_attention.query": ("cross_attention", "query"),
    "cross_attention.key_value": ("cross_attention", "key_value"),
    "cross_attention.output_dense": ("cross_attention", "combine"),
    "cross_attention_norm": ("cross_attention_norm",),
}
_INJECTED_LAYER_NAMES = ("intermediate_dense", "output_dense")


class AffineWeights(NamedTuple):
    """A dense layer's `(output_dim, input_dim)` weight and bias, or a norm's scale and offset."""

    weight: np.ndarray
    bias: np.ndarray


class BlockWeights(NamedTuple):
    layers: dict[str, AffineWeights]  # By name, such as "attention.output_dense".
    # For each layer with injection, what each language's tag adds to its bias.
    tag_biases: dict[str, np.ndarray]  # (languages, output_dim)


class StackWeights(NamedTuple):
    """The weights of the encoder or of the decoder."""

    position_embeddings: np.ndarray
    embedding_norm: AffineWeights
    blocks: list[BlockWeights]


class ModelWeights(NamedTuple):
    token_embeddings: np.ndarray
    encoder: StackWeights
    decoder: StackWeights
    num_heads: int


def collect_weights(
    read_variables: VariableReader,
    tag_ids: Sequence[int],
    num_heads: int,
    depths: tuple[int, int],
) -> ModelWeights:
    """Reads a backbone with the built-in feed-forward layer. `depths` counts each stack's blocks.

    Raises `ValueError` if the shapes of the variables are inconsistent.
    """
    token_embeddings, encoder_positions, decoder_positions = read_variables(())
    tag_embeddings = token_embeddings[list(tag_ids)]

    def read_layer(*path: str | int) -> AffineWeights:
        weight, bias = read_variables(path)
        return AffineWeights(weight.T, bias)

    def read_block(path: tuple[str, int], layer_paths: dict[str, tuple[str, ...]]) -> BlockWeights:
        tag_kernels = read_variables((*path, "feed_forward"))
        return BlockWeights(
            {name: read_layer(*path, *layer_path) for name, layer_path in layer_paths.items()},
            {
                # Unlike a BLAS matmul, `einsum` starts no threads and always sums in one order.
                name: np.einsum("th,ho->to", tag_embeddings, tag_kernel)
                for name, tag_kernel in zip(_INJECTED_LAYER_NAMES, tag_kernels, strict=False)
            },
        )

    encoder, decoder = (
        StackWeights(
            positions,
            read_layer(f"{name}_norm"),
            [read_block((f"{name}_blocks", index), layer_paths) for index in range(depth)],
        )
        for name, positions, depth, layer_paths in (
            ("encoder", encoder_positions, depths[0], _ENCODER_LAYER_PATHS),
            ("decoder", decoder_positions, depths[1], _DECODER_LAYER_PATHS),
        )
    )
    for stack in (encoder, decoder):
        _validate_shapes(stack, token_embeddings.shape[1], num_heads)
    return ModelWeights(token_embeddings, encoder, decoder, num_heads)


def _validate_shapes(stack: StackWeights, hidden_dim: int, num_heads: int) -> None:
    if num_heads < 1 or hidden_dim % num_heads:
        raise ValueError(f"num_heads ({num_heads}) does not divide hidden_dim ({hidden_dim})")
    shapes = [
        ("positions", stack.position_embeddings.shape, (MAX_POSITIONS, hidden_dim)),
        *(("embedding_norm", array.shape, (hidden_dim,)) for array in stack.embedding_norm),
    ]
    for layers, tag_biases in stack.blocks:
        intermediate_dim = len(layers["intermediate_dense"].bias)
        non_square_shapes = {
            "attention.query_key_value": (3 * hidden_dim, hidden_dim),
            "cross_attention.key_value": (2 * hidden_dim, hidden_dim),
            "intermediate_dense": (intermediate_dim, hidden_dim),
            "output_dense": (hidden_dim, intermediate_dim),
        }
        for name, (weight, bias) in layers.items():
            rank = 1 if name.endswith("_norm") else 2
            expected = non_square_shapes.get(name, (hidden_dim,) * rank)
            shapes += [(name, weight.shape, expected), (name, bias.shape, expected[:1])]
            if name in tag_biases:
                shapes.append((name, tag_biases[name].shape[1:], expected[:1]))
    for name, actual_shape, expected_shape in shapes:
        if actual_shape != expected_shape:
            raise ValueError(f"{name} has a weight of shape {actual_shape}, not {expected_shape}")
