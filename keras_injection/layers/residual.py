"""Dropout, the residual connection and layer normalization, which follow every sublayer."""

from typing import Any

import keras
from keras import ops

from keras_injection.layers.constants import LAYER_NORM_EPSILON
from keras_injection.layers.types import Shape, Tensor

# Multipliers of the dropout hash: large, odd and within int32.
_HASH_MULTIPLIERS = (0x2C1B3C6D, 0x297A2D39, 0x7FEB352D)


@keras.saving.register_keras_serializable(package="keras_injection")
class ResidualNorm(keras.Layer):
    """`layer_norm(residual + dropout(inputs))`; without a `residual`, `dropout(layer_norm(…))`."""

    def __init__(self, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {dropout}.")
        self.dropout = dropout
        self.seed_generator = keras.random.SeedGenerator()
        self.supports_masking = True

    def build(self, inputs_shape: Shape) -> None:
        self.scale = self.add_weight(inputs_shape[-1:], "ones", autocast=False, name="scale")
        self.offset = self.add_weight(inputs_shape[-1:], "zeros", autocast=False, name="offset")

    def call(self, inputs: Tensor, residual: Tensor = None, training: bool = False) -> Tensor:
        norm_dtype = keras.backend.result_type(self.variable_dtype, "float32")
        inputs = ops.cast(inputs, norm_dtype)
        if residual is None:
            outputs = self._apply_dropout(self._apply_layer_norm(inputs), training)
        else:
            residual = ops.cast(residual, norm_dtype)
            outputs = self._apply_layer_norm(residual + self._apply_dropout(inputs, training))
        return ops.cast(outputs, self.compute_dtype)

    def _apply_layer_norm(self, inputs: Tensor) -> Tensor:
        centered = inputs - ops.mean(inputs, axis=-1, keepdims=True)
        variance = ops.mean(ops.square(centered), axis=-1, keepdims=True)
        scale, offset = ops.cast(self.scale, inputs.dtype), ops.cast(self.offset, inputs.dtype)
        return centered * ops.rsqrt(variance + LAYER_NORM_EPSILON) * scale + offset

    def _apply_dropout(self, inputs: Tensor, training: bool) -> Tensor:
        if not training or not self.dropout:
            return inputs
        # The mask is a hash of each element's index, which XLA fuses into the adjacent ops. A
        # random number generator would be a separate kernel, and is slow on a CPU.
        seed = ops.cast(self.seed_generator.next(), "int32")
        key = _hash_bits(_hash_bits(seed[0]) + seed[1])
        batch_size, length, hidden_dim = ops.shape(inputs)
        indices = ops.arange(batch_size * length * hidden_dim, dtype="int32")
        indices = ops.reshape(indices, ops.shape(inputs))
        bits = _hash_bits(ops.bitwise_xor(indices * _HASH_MULTIPLIERS[2], key))
        keep_mask = bits >= int((self.dropout - 0.5) * 2**32)
        return inputs * (ops.cast(keep_mask, inputs.dtype) * (1 / (1 - self.dropout)))

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dropout": self.dropout}


def _hash_bits(bits: Tensor) -> Tensor:
    """An xorshift-multiply hash of int32 values."""
    for multiplier in _HASH_MULTIPLIERS[:2]:
        high_half = ops.bitwise_and(ops.right_shift(bits, 16), 0xFFFF)
        bits = ops.bitwise_xor(bits, high_half) * multiplier
    return bits
