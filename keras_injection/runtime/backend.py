"""Compilation and capability queries that differ between Keras backends."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np


def compile_layer_function(function: Callable[..., Any], layer: keras.Layer) -> Callable[..., Any]:
    """Compiles `function`, which calls `layer` for inference, once per argument shape.

    `layer.weights` are arguments of the compiled program, not constants, so each call uses their
    current values, also during training.
    """

    def call_stateless(weight_values: list[Any], *arguments: Any) -> Any:
        with keras.StatelessScope(list(zip(layer.weights, weight_values, strict=True))):
            return function(*arguments)

    compiled_function = compile_function(call_stateless)

    def call_with_current_weights(*arguments: Any) -> Any:
        weight_values = [keras.ops.convert_to_tensor(weight) for weight in layer.weights]
        tensors = keras.tree.map_structure(keras.ops.convert_to_tensor, arguments)
        return compiled_function(weight_values, *tensors)

    return call_with_current_weights


def compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles `function` with XLA. On PyTorch it runs eagerly, with gradients disabled."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return tf.function(function, jit_compile=True, autograph=False)
    if keras.backend.backend() == "jax":
        import jax

        return jax.jit(function)
    import torch

    return torch.no_grad()(function)


def uses_xla() -> bool:
    """Whether `compile_function` compiles with XLA, which needs static shapes."""
    return keras.backend.backend() != "torch"


def runs_on_cpu() -> bool:
    """Whether the backend's default device is a CPU."""
    if not uses_xla():
        return keras.ops.zeros(1).is_cpu
    return keras.distribution.list_devices()[0].startswith("cpu")


def snapshot_variable(variable: Any) -> np.ndarray:
    """A variable's current value, which later updates do not change. Do not modify it.

    On TensorFlow and JAX it shares the variable's CPU memory. Their tensors are immutable, so while
    the snapshot exists, an update writes to new memory.
    """
    if keras.backend.backend() == "tensorflow":
        return np.asarray(variable.value.value())
    if keras.backend.backend() == "jax":
        return np.asarray(variable.value)
    return np.array(keras.ops.convert_to_numpy(variable))


def count_replicas(model: keras.Model) -> int:
    """Returns the number of TensorFlow replicas on which Keras's `fit` would train `model`."""
    if keras.backend.backend() != "tensorflow":
        return 1
    return model.distribute_strategy.num_replicas_in_sync
