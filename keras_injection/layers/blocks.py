"""Post-norm Transformer blocks, as in BART, whose feed-forward layer takes language tags."""

from typing import Any, NamedTuple

import keras
from keras import ops

from keras_injection.errors import UserError
from keras_injection.layers.attention import CrossAttention, KeyValueCache, SelfAttention
from keras_injection.layers.feed_forward import TagInjectedFeedForward
from keras_injection.layers.residual import ResidualNorm
from keras_injection.layers.types import Shape, Tensor

# A class, or the name under which it is registered with Keras.
FeedForwardClass = type[keras.Layer] | str


class DecoderBlockCache(NamedTuple):
    """The key-value caches that a decoder block retains between decoding steps."""

    self_attention: KeyValueCache  # Updated at each step.
    cross_attention: KeyValueCache  # Projected once from the encoder states.


def resolve_feed_forward_class(feed_forward_class: FeedForwardClass | None) -> type[keras.Layer]:
    """Looks up a registered name. None selects `TagInjectedFeedForward`."""
    if not isinstance(feed_forward_class, str):
        return feed_forward_class or TagInjectedFeedForward
    if registered_class := keras.saving.get_registered_object(feed_forward_class):
        return registered_class
    raise UserError(
        f"This model uses the feed-forward class {feed_forward_class!r}, which is not registered. "
        "In Python, import the module that defines it before loading the model."
    )


class _TransformerBlock(keras.Layer):
    """The sublayers common to both blocks, whose attribute names are stored in `.keras` files."""

    def __init__(
        self,
        intermediate_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        feed_forward_class: FeedForwardClass | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.intermediate_dim = intermediate_dim
        self.num_heads = num_heads
        self.dropout = dropout
        self.feed_forward_class = resolve_feed_forward_class(feed_forward_class)
        self.supports_masking = True

    def _build_self_attention(self, inputs_shape: Shape) -> None:
        self.attention = SelfAttention(self.num_heads, dtype=self.dtype_policy, name="attention")
        self.attention.build(inputs_shape)
        self.attention_norm = self._build_norm("attention_norm", inputs_shape)

    def _build_feed_forward(self, inputs_shape: Shape, tag_embeddings_shape: Shape | None) -> None:
        self.feed_forward = self.feed_forward_class(
            intermediate_dim=self.intermediate_dim, dtype=self.dtype_policy, name="feed_forward"
        )
        self.feed_forward.build(inputs_shape, tag_embeddings_shape)
        self.feed_forward_norm = self._build_norm("feed_forward_norm", inputs_shape)

    def _build_norm(self, name: str, inputs_shape: Shape) -> ResidualNorm:
        norm = ResidualNorm(self.dropout, dtype=self.dtype_policy, name=name)
        norm.build(inputs_shape)
        return norm

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "intermediate_dim": self.intermediate_dim,
            "num_heads": self.num_heads,
            "dropout": self.dropout,
            "feed_forward_class": keras.saving.get_registered_name(self.feed_forward_class),
        }


@keras.saving.register_keras_serializable(package="keras_injection")
class TagInjectedEncoderBlock(_TransformerBlock):
    """Self-attention, then a feed-forward layer with injected tags.

    Args:
        intermediate_dim: The output size of the feed-forward layer's first linear layer.
        num_heads: The number of attention heads. It must divide the `hidden_dim` of the inputs.
        dropout: The dropout rate on each sublayer's output.
        feed_forward_class: A layer class that replaces `TagInjectedFeedForward`, with the same
            constructor, `build` and `call` arguments.

    Call arguments:
        inputs: `(batch, length, hidden_dim)`. A Keras mask on them excludes padding.
        tag_embeddings, tag_indices: As for `TagInjectedFeedForward`.
        attention_mask: True where a query may attend to a key, `(batch, length or 1, length)`.
        return_attention_scores: Whether to return `(outputs, weights)`, with the attention weights
            of shape `(batch, num_heads, length, length)`.

    >>> block = TagInjectedEncoderBlock(intermediate_dim=16, num_heads=2)
    >>> tuple(block(ops.ones((2, 5, 8)), tag_embeddings=ops.ones((2, 8))).shape)
    (2, 5, 8)
    """

    def build(self, inputs_shape: Shape, tag_embeddings_shape: Shape | None = None) -> None:
        self._build_self_attention(inputs_shape)
        self._build_feed_forward(inputs_shape, tag_embeddings_shape)

    def call(
        self,
        inputs: Tensor,
        tag_embeddings: Tensor = None,
        tag_indices: Tensor = None,
        attention_mask: Tensor = None,
        inputs_mask: Tensor = None,
        training: bool = False,
        return_attention_scores: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:
        attention_mask = _apply_padding_mask(attention_mask, inputs_mask)
        attended, _, weights = self.attention(inputs, attention_mask)
        states = self.attention_norm(attended, inputs, training=training)
        transformed = self.feed_forward(states, tag_embeddings, tag_indices)
        states = self.feed_forward_norm(transformed, states, training=training)
        return (states, weights) if return_attention_scores else states


@keras.saving.register_keras_serializable(package="keras_injection")
class TagInjectedDecoderBlock(_TransformerBlock):
    """Self-attention, cross-attention, then a feed-forward layer with injected tags.

    The constructor arguments are those of `TagInjectedEncoderBlock`.

    Call arguments:
        inputs: `(batch, length, hidden_dim)`.
        encoder_states: `(batch, source length, hidden_dim)`; unused with a `cache`. Keras masks on
            these two exclude padding.
        tag_embeddings, tag_indices: As for `TagInjectedFeedForward`.
        attention_mask: True where a query may attend to a key. Causal unless given.
        encoder_attention_mask: `(batch, length or 1, source length)`.
        cache, cache_index: A key-value cache from `start_cache`, and the slot of the first token
            of `inputs`; or, with an `attention_mask`, the slot of each token, `(batch, length)`.
            With a cache, the block returns its outputs and the updated cache.
        return_attention_scores: Whether to return that result, the self-attention weights and the
            cross-attention weights, each `(batch, num_heads, length, keys)`.

    >>> block = TagInjectedDecoderBlock(intermediate_dim=16, num_heads=2)
    >>> tuple(block(ops.ones((2, 3, 8)), ops.ones((2, 5, 8)), ops.ones((2, 8))).shape)
    (2, 3, 8)
    """

    def build(
        self,
        inputs_shape: Shape,
        encoder_states_shape: Shape,
        tag_embeddings_shape: Shape | None = None,
    ) -> None:
        self._build_self_attention(inputs_shape)
        self.cross_attention = CrossAttention(
            self.num_heads, dtype=self.dtype_policy, name="cross_attention"
        )
        self.cross_attention.build(inputs_shape, encoder_states_shape)
        self.cross_attention_norm = self._build_norm("cross_attention_norm", inputs_shape)
        self._build_feed_forward(inputs_shape, tag_embeddings_shape)

    def start_cache(self, encoder_states: Tensor, capacity: int) -> DecoderBlockCache:
        """Creates an empty key-value cache with `capacity` slots for decoder tokens per row."""
        cross_cache = self.cross_attention.project_keys_and_values(encoder_states)
        batch_size, num_heads, _, head_dim = ops.shape(cross_cache.keys)
        shape = (batch_size, num_heads, capacity, head_dim)
        keys, values = ops.zeros(shape, self.compute_dtype), ops.zeros(shape, self.compute_dtype)
        return DecoderBlockCache(KeyValueCache(keys, values), cross_cache)

    def call(
        self,
        inputs: Tensor,
        encoder_states: Tensor = None,
        tag_embeddings: Tensor = None,
        tag_indices: Tensor = None,
        attention_mask: Tensor = None,
        encoder_attention_mask: Tensor = None,
        cache: DecoderBlockCache | None = None,
        cache_index: Tensor = 0,
        inputs_mask: Tensor = None,
        encoder_states_mask: Tensor = None,
        training: bool = False,
        return_attention_scores: bool = False,
    ) -> Any:
        self_cache, cross_cache = cache or (
            None,
            self.cross_attention.project_keys_and_values(encoder_states),
        )
        if attention_mask is None:  # The causal mask.
            query_positions = key_positions = ops.arange(ops.shape(inputs)[1]) + cache_index
            if self_cache is not None:
                key_positions = ops.arange(ops.shape(self_cache.keys)[2])
            attention_mask = (key_positions[None] <= query_positions[:, None])[None]
        if cache is None:
            attention_mask = _apply_padding_mask(attention_mask, inputs_mask)
        encoder_attention_mask = _apply_padding_mask(encoder_attention_mask, encoder_states_mask)

        attended, self_cache, self_weights = self.attention(
            inputs, attention_mask, self_cache, cache_index=cache_index
        )
        states = self.attention_norm(attended, inputs, training=training)
        attended, cross_weights = self.cross_attention(states, cross_cache, encoder_attention_mask)
        states = self.cross_attention_norm(attended, states, training=training)
        transformed = self.feed_forward(states, tag_embeddings, tag_indices)
        states = self.feed_forward_norm(transformed, states, training=training)
        result = states if cache is None else (states, DecoderBlockCache(self_cache, cross_cache))
        return (result, self_weights, cross_weights) if return_attention_scores else result


def _apply_padding_mask(attention_mask: Tensor, key_mask: Tensor) -> Tensor:
    if key_mask is None:
        return attention_mask
    key_mask = key_mask[:, None]
    return key_mask if attention_mask is None else ops.logical_and(attention_mask, key_mask)
