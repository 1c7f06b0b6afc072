"""Multi-head attention with fused projections and an optional key-value cache."""

from typing import Any, NamedTuple

import keras
from keras import ops

from keras_injection.layers.linear import build_dense_layer, matmul_transposed
from keras_injection.layers.types import Shape, Tensor

_MASKED_SCORE = -1e9


class KeyValueCache(NamedTuple):
    """The key-value cache of one attention layer: the projected keys and values of earlier tokens.

    Decoding generates one token per step. With the cache, a step projects only the new token and
    attends to the stored ones, and does not recompute the full prefix. The third axis has a fixed
    capacity, so that XLA compiles one shape. An index on that axis is a slot, and the attention
    mask hides the unused slots.
    """

    keys: Tensor  # (batch, num_heads, capacity, head_dim)
    values: Tensor  # (batch, num_heads, capacity, head_dim)


@keras.saving.register_keras_serializable(package="keras_injection")
class SelfAttention(keras.Layer):
    """Multi-head self-attention.

    Returns the outputs, the keys and values that it attended to, and the attention weights,
    `(batch, num_heads, queries, keys)`.

    Call arguments:
        inputs: `(batch, length, hidden_dim)`.
        attention_mask: `(batch, queries, keys)`, true where a query may attend to a key.
        cache: A key-value cache. The keys and values of `inputs` are written into it, and the
            queries attend to all of its slots.
        cache_index: The slot of the first token; or the slot of each token, `(batch, length)`.
    """

    def __init__(self, num_heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_heads = num_heads
        self.supports_masking = True

    def build(self, inputs_shape: Any) -> None:
        hidden_dim = inputs_shape[-1]
        self.query_key_value = build_dense_layer(
            self, "query_key_value", hidden_dim, 3 * hidden_dim
        )
        # The output projection. Its attribute name is stored in `.keras` files.
        self.combine = build_dense_layer(self, "combine", hidden_dim, hidden_dim)

    def call(
        self,
        inputs: Tensor,
        attention_mask: Tensor = None,
        cache: KeyValueCache | None = None,
        cache_index: Tensor = None,
    ) -> tuple[Tensor, KeyValueCache, Tensor]:
        queries, keys, values = _split_heads(self.query_key_value(inputs), 3, self.num_heads)
        if cache is not None:
            keys = _write_cache_slots(cache.keys, cache_index, keys)
            values = _write_cache_slots(cache.values, cache_index, values)
        cache = KeyValueCache(keys, values)
        outputs, weights = _compute_attention(queries, cache, attention_mask)
        return self.combine(outputs), cache, weights

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_heads": self.num_heads}


@keras.saving.register_keras_serializable(package="keras_injection")
class CrossAttention(keras.Layer):
    """Multi-head attention to the encoder states. Returns the outputs and the attention weights.

    `project_keys_and_values` projects the states once, and every decoding step reuses the result.
    """

    def __init__(self, num_heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_heads = num_heads
        self.supports_masking = True

    def build(self, inputs_shape: Any, encoder_states_shape: Shape) -> None:
        hidden_dim, encoder_dim = inputs_shape[-1], encoder_states_shape[-1]
        self.query = build_dense_layer(self, "query", hidden_dim, hidden_dim)
        self.key_value = build_dense_layer(self, "key_value", encoder_dim, 2 * hidden_dim)
        # The output projection. Its attribute name is stored in `.keras` files.
        self.combine = build_dense_layer(self, "combine", hidden_dim, hidden_dim)

    def project_keys_and_values(self, encoder_states: Tensor) -> KeyValueCache:
        return KeyValueCache(*_split_heads(self.key_value(encoder_states), 2, self.num_heads))

    def call(
        self, inputs: Tensor, cache: KeyValueCache, attention_mask: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        (queries,) = _split_heads(self.query(inputs), 1, self.num_heads)
        outputs, weights = _compute_attention(queries, cache, attention_mask)
        return self.combine(outputs), weights

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_heads": self.num_heads}


def _split_heads(fused: Tensor, projection_count: int, num_heads: int) -> list[Tensor]:
    """Splits `(batch, length, projection_count * hidden_dim)` into one tensor per projection.

    Each has the shape `(batch, num_heads, length, head_dim)`.
    """
    batch_size, length, fused_dim = ops.shape(fused)
    head_dim, remainder = divmod(fused_dim, projection_count * num_heads)
    if remainder:
        raise ValueError(
            f"num_heads ({num_heads}) must divide hidden_dim ({fused_dim // projection_count})."
        )
    shape = (batch_size, length, num_heads, head_dim)
    return [
        ops.transpose(ops.reshape(projection, shape), (0, 2, 1, 3))
        for projection in ops.split(fused, projection_count, axis=-1)
    ]


def _write_cache_slots(cached: Tensor, cache_index: Tensor, updates: Tensor) -> Tensor:
    """Scatters `updates`, `(batch, num_heads, length, head_dim)`, into the slots of `cached`."""
    batch_size, num_heads, capacity, head_dim = ops.shape(cached)
    length = ops.shape(updates)[2]
    cache_index = ops.cast(cache_index, "int32")
    if len(cache_index.shape):
        slots = cache_index[:, None]
    else:
        slots = cache_index + ops.arange(length, dtype="int32")
    head_offsets = ops.arange(batch_size * num_heads, dtype="int32") * capacity
    head_offsets = ops.reshape(head_offsets, (batch_size, num_heads, 1))
    flat_indices = ops.reshape(head_offsets + slots, (-1, 1))
    flat_cache = ops.scatter_update(
        ops.reshape(cached, (-1, head_dim)), flat_indices, ops.reshape(updates, (-1, head_dim))
    )
    return ops.reshape(flat_cache, ops.shape(cached))


def _compute_attention(
    queries: Tensor, cache: KeyValueCache, attention_mask: Tensor
) -> tuple[Tensor, Tensor]:
    """Scaled dot-product attention: outputs, `(batch, length, hidden_dim)`, and weights."""
    batch_size, num_heads, length, head_dim = ops.shape(queries)
    scores = ops.cast(matmul_transposed(queries * head_dim**-0.5, cache.keys), "float32")
    if attention_mask is not None:
        scores += (1.0 - ops.cast(attention_mask, "float32")[:, None]) * _MASKED_SCORE
    probabilities = _compute_softmax(scores, keras.backend.standardize_dtype(queries.dtype))
    outputs = ops.transpose(ops.matmul(probabilities, cache.values), (0, 2, 1, 3))
    return ops.reshape(outputs, (batch_size, length, num_heads * head_dim)), probabilities


def _compute_softmax(scores: Tensor, dtype: str) -> Tensor:
    """Softmax in float32, cast to `dtype`.

    Backpropagation stores only the `dtype` result, which takes a third of the memory.
    """
    if dtype == "float32":
        return ops.softmax(scores)

    @ops.custom_gradient
    def compute_downcast_softmax(scores: Tensor) -> tuple[Tensor, Any]:
        probabilities = ops.cast(ops.softmax(scores), dtype)

        def compute_gradient(*arguments: Tensor, upstream: Tensor = None) -> Tensor:
            # The upstream gradient is a keyword argument on PyTorch, and positional elsewhere.
            upstream = ops.cast(arguments[0] if upstream is None else upstream, "float32")
            upcast = ops.cast(probabilities, "float32")
            return upcast * (upstream - ops.sum(upstream * upcast, axis=-1, keepdims=True))

        return probabilities, compute_gradient

    return compute_downcast_softmax(scores)
