"""Dense layers, their initializer, and a matmul that stays in bfloat16."""

from typing import Any

import keras
from keras import ops

from keras_injection.layers.types import Tensor


def create_initializer(dimension: Any) -> keras.Initializer:
    """A normal initializer with BART's standard deviation, 0.02, times `sqrt(1024 / dimension)`.

    With a constant 0.02, a model with a small `hidden_dim` can ignore its source for hundreds of
    training steps. Create one instance per weight: an unseeded instance repeats its values when it
    is reused.
    """
    return keras.initializers.RandomNormal(stddev=0.02 * (1024 / dimension) ** 0.5)


def build_dense_layer(parent: keras.Layer, name: str, input_dim: Any, units: Any) -> keras.Layer:
    """A built `Dense` with the dtype policy of `parent`."""
    policy = parent.dtype_policy
    initializer = create_initializer(min(input_dim, units))
    layer = keras.layers.Dense(units, kernel_initializer=initializer, dtype=policy, name=name)
    layer.build((None, input_dim))
    return layer


def matmul_transposed(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T` over the last two axes.

    After a separate transpose op, XLA on a CPU upcasts a bfloat16 matmul to float32, at half the
    speed. Keras rewrites most einsum equations into such a transpose, but none with an ellipsis.
    """
    return ops.einsum("...ad,...bd->...ab", left, right)
