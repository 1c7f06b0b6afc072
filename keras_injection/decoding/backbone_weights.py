"""Reads the current weights of a Keras backbone."""

import functools
from typing import Any

import numpy as np
from keras import ops

from keras_injection.decoding.weights import ModelWeights, collect_weights
from keras_injection.layers.feed_forward import TagInjectedFeedForward
from keras_injection.models.backbone import TagInjectedBackbone
from keras_injection.runtime.backend import snapshot_variable


def has_standard_layers(backbone: TagInjectedBackbone) -> bool:
    """False with a custom feed-forward class, or after Keras's own `quantize`."""
    return backbone.feed_forward_class is TagInjectedFeedForward and all(
        "float" in weight.dtype for weight in backbone.weights
    )


def read_backbone_weights(backbone: TagInjectedBackbone) -> ModelWeights:
    """A float32 copy of the weights. `backbone` must have the standard layers."""

    def get_child(parent: Any, key: str | int) -> Any:
        return parent[key] if isinstance(key, int) else getattr(parent, key)

    def read_variables(path: tuple[str | int, ...]) -> list[np.ndarray]:
        store: dict[str, Any] = {}
        functools.reduce(get_child, path, backbone).save_own_variables(store)
        return [np.asarray(ops.convert_to_numpy(value), np.float32) for value in store.values()]

    depths = len(backbone.encoder_blocks), len(backbone.decoder_blocks)
    num_heads = backbone.architecture.num_heads
    return collect_weights(read_variables, backbone.tag_ids, num_heads, depths)


class WeightSnapshot:
    """Detects any later change to the weights of `backbone`, for which Keras has no signal."""

    def __init__(self, backbone: TagInjectedBackbone) -> None:
        self._backbone = backbone
        self._arrays = list(map(snapshot_variable, backbone.weights))

    def is_current(self) -> bool:
        """Compares only the weights that are no longer in the snapshot's memory."""
        weights = self._backbone.weights
        return len(weights) == len(self._arrays) and all(
            np.may_share_memory(previous, current) or np.array_equal(previous, current)
            for previous, current in zip(self._arrays, map(snapshot_variable, weights), strict=True)
        )
