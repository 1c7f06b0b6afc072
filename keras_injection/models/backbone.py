"""The encoder-decoder: token ids in, decoder states out."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_injection.layers.blocks import (
    DecoderBlockCache,
    FeedForwardClass,
    TagInjectedDecoderBlock,
    TagInjectedEncoderBlock,
    resolve_feed_forward_class,
)
from keras_injection.layers.linear import create_initializer, matmul_transposed
from keras_injection.layers.residual import ResidualNorm
from keras_injection.layers.types import Shape, Tensor
from keras_injection.models.architecture import Architecture
from keras_injection.text.vocabulary import MAX_POSITIONS

BackboneInputs = Mapping[str, Tensor]


class AttentionWeights(NamedTuple):
    """Each list has a tensor of shape `(rows, num_heads, queries, keys)` for each layer."""

    encoder: list[Tensor]
    decoder: list[Tensor]
    cross: list[Tensor]  # The queries are decoder positions, and the keys encoder positions.


@keras.saving.register_keras_serializable(package="keras_injection")
class TagInjectedBackbone(keras.Model):
    """BART with language tags injected into its feed-forward layers.

    One embedding matrix is tied across source tokens, target tokens, tags and `logits`.

    Args:
        architecture: The dimensions, and which layers are injected.
        vocabulary_size: The number of rows of the embedding matrix.
        tag_ids: The token ids of the language tags.
        dropout: The dropout rate on the embeddings and on each sublayer's output.
        feed_forward_class: As for `TagInjectedEncoderBlock`.

    Call arguments:
        inputs: A dict of int32 `(rows, length)` tensors. For `encoder` and for `decoder`:
            `_token_ids`; `_positions`, from 0 in each sentence; and `_segment_ids`, which number
            the pairs packed into a row from 1, with 0 for padding. An injected stack also takes
            `_tag_ids`, `(rows, length or 1, tags to sum)`.
        return_encoder_states: Whether to return `(decoder_states, encoder_states)`.

    >>> backbone = TagInjectedBackbone(Architecture(8, 1, 2, 16), vocabulary_size=20, tag_ids=[5])
    >>> ids = {"token_ids": [[7, 8, 3]], "positions": [[0, 1, 2]], "segment_ids": [[1, 1, 1]]}
    >>> stacks = ("encoder", "decoder")
    >>> inputs = {f"{stack}_{name}": ops.array(ids[name]) for stack in stacks for name in ids}
    >>> tuple(backbone.logits(backbone(inputs)).shape)
    (1, 3, 20)
    """

    def __init__(
        self,
        architecture: Architecture | dict[str, Any],
        vocabulary_size: int,
        tag_ids: Sequence[int],
        dropout: float = 0.0,
        feed_forward_class: FeedForwardClass | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(architecture, Architecture):
            architecture = Architecture.from_config(architecture)
        self.architecture = architecture
        self.vocabulary_size = vocabulary_size
        self.tag_ids = tuple(tag_ids)
        self.dropout = dropout
        self.feed_forward_class = resolve_feed_forward_class(feed_forward_class)
        self.build()

    def build(self, inputs_shape: Any = None) -> None:
        if self.built:
            return
        architecture = self.architecture
        hidden_dim = architecture.hidden_dim
        states_shape = (None, None, hidden_dim)

        def add_embedding_matrix(name: str, row_count: int) -> keras.Variable:
            # autocast=False: only the gathered rows are cast, not the full matrix.
            initializer = create_initializer(hidden_dim)
            return self.add_weight((row_count, hidden_dim), initializer, autocast=False, name=name)

        def build_norm(name: str) -> ResidualNorm:
            norm = ResidualNorm(self.dropout, dtype=self.dtype_policy, name=name)
            norm.build(states_shape)
            return norm

        def build_block(
            block_class: type[keras.Layer], name: str, injects: bool, *input_shapes: Shape
        ) -> keras.Layer:
            block = block_class(
                architecture.injected_intermediate_dim
                if injects
                else architecture.intermediate_dim,
                architecture.num_heads,
                self.dropout,
                self.feed_forward_class,
                dtype=self.dtype_policy,
                name=name,
            )
            block.build(*input_shapes, (len(self.tag_ids), hidden_dim) if injects else None)
            return block

        # The sublayers' attribute names and the order of the weights are stored in `.keras` files.
        self.embeddings = add_embedding_matrix("embeddings", self.vocabulary_size)
        self.encoder_positions = add_embedding_matrix("encoder_positions", MAX_POSITIONS)
        self.decoder_positions = add_embedding_matrix("decoder_positions", MAX_POSITIONS)
        self.encoder_norm = build_norm("encoder_norm")
        self.decoder_norm = build_norm("decoder_norm")
        self.encoder_blocks = [
            build_block(
                TagInjectedEncoderBlock,
                f"encoder_{index}",
                index in architecture.encoder_injected_layers,
                states_shape,
            )
            for index in range(architecture.num_layers)
        ]
        self.decoder_blocks = [
            build_block(
                TagInjectedDecoderBlock,
                f"decoder_{index}",
                index in architecture.decoder_injected_layers,
                states_shape,
                states_shape,
            )
            for index in range(architecture.num_decoder_layers)
        ]

    def call(
        self, inputs: BackboneInputs, training: bool = False, return_encoder_states: bool = False
    ) -> Tensor:
        decoder_states, encoder_states = self._run_stacks(inputs, training)
        return (decoder_states, encoder_states) if return_encoder_states else decoder_states

    def compute_attention_weights(self, inputs: BackboneInputs) -> AttentionWeights:
        """The attention weights of a forward pass on `inputs`, without dropout."""
        weights = AttentionWeights([], [], [])
        self._run_stacks(keras.tree.map_structure(ops.convert_to_tensor, inputs), False, weights)
        return weights

    def _run_stacks(
        self, inputs: BackboneInputs, training: bool, attention: AttentionWeights | None = None
    ) -> tuple[Tensor, Tensor]:
        """The decoder states and the encoder states."""
        source_segment_ids = inputs["encoder_segment_ids"]
        target_segment_ids = inputs["decoder_segment_ids"]
        positions = inputs["decoder_positions"]
        causal_mask = positions[:, None] <= positions[..., None]
        segment_mask = _compute_segment_mask(target_segment_ids, target_segment_ids)
        encoder_states = self.encode(inputs, training, attention)
        states, _ = self.decode(
            inputs,
            attention_mask=ops.logical_and(segment_mask, causal_mask),
            encoder_attention_mask=_compute_segment_mask(target_segment_ids, source_segment_ids),
            encoder_states=encoder_states,
            training=training,
            attention=attention,
        )
        return states, encoder_states

    def encode(
        self,
        inputs: BackboneInputs,
        training: bool = False,
        attention: AttentionWeights | None = None,
    ) -> Tensor:
        """The encoder states, `(rows, length, hidden_dim)`. Appends to `attention`, if given."""
        embedded = self._embed_tokens(inputs, "encoder", self.encoder_positions)
        states = self.encoder_norm(embedded, training=training)
        mask = _compute_segment_mask(inputs["encoder_segment_ids"], inputs["encoder_segment_ids"])
        tag_arguments = self._build_tag_arguments(
            inputs, "encoder", self.architecture.encoder_injected_layers
        )
        for block, arguments in zip(self.encoder_blocks, tag_arguments, strict=True):
            states, weights = block(
                states,
                attention_mask=mask,
                training=training,
                return_attention_scores=True,
                **arguments,
            )
            if attention:
                attention.encoder.append(weights)
        return states

    def decode(
        self,
        inputs: BackboneInputs,
        caches: Sequence[DecoderBlockCache] = (),
        training: bool = False,
        attention: AttentionWeights | None = None,
        **block_arguments: Tensor,
    ) -> tuple[Tensor, tuple[DecoderBlockCache, ...]]:
        """The decoder states, and the updated key-value `caches` (one per block), if given."""
        embedded = self._embed_tokens(inputs, "decoder", self.decoder_positions)
        states = self.decoder_norm(embedded, training=training)
        tag_arguments = self._build_tag_arguments(
            inputs, "decoder", self.architecture.decoder_injected_layers
        )
        updated_caches = []
        for index, block in enumerate(self.decoder_blocks):
            cache = caches[index] if caches else None
            states, self_weights, cross_weights = block(
                states,
                cache=cache,
                training=training,
                return_attention_scores=True,
                **tag_arguments[index],
                **block_arguments,
            )
            if attention:
                attention.decoder.append(self_weights)
                attention.cross.append(cross_weights)
            if caches:
                states, cache = states
                updated_caches.append(cache)
        return states, tuple(updated_caches)

    def logits(self, states: Tensor) -> Tensor:
        """Projects `(..., hidden_dim)` states to float32 logits, `(..., vocabulary_size)`."""
        embeddings = ops.cast(self.embeddings, states.dtype)
        vocabulary_size, hidden_dim = embeddings.shape
        logits = matmul_transposed(ops.reshape(states, (-1, hidden_dim)), embeddings)
        return ops.reshape(ops.cast(logits, "float32"), (*ops.shape(states)[:-1], vocabulary_size))

    def _embed_tokens(
        self, inputs: BackboneInputs, stack: str, position_embeddings: keras.Variable
    ) -> Tensor:
        embedded = ops.take(self.embeddings, inputs[f"{stack}_token_ids"], axis=0)
        return embedded + ops.take(position_embeddings, inputs[f"{stack}_positions"], axis=0)

    def _build_tag_arguments(
        self, inputs: BackboneInputs, stack: str, injected_layers: Sequence[int]
    ) -> list[dict[str, Tensor]]:
        """For each block of `stack`, its `tag_embeddings` and `tag_indices`, or an empty dict."""
        arguments = {}
        if injected_layers:
            tag_ids = ops.array(self.tag_ids, "int32")
            matches = ops.cast(ops.equal(inputs[f"{stack}_tag_ids"][..., None], tag_ids), "int32")
            arguments["tag_indices"] = ops.sum(matches * ops.arange(len(self.tag_ids)), axis=-1)
            arguments["tag_embeddings"] = ops.take(self.embeddings, tag_ids, axis=0)
        layer_indices = range(len(getattr(self, f"{stack}_blocks")))
        return [arguments if index in injected_layers else {} for index in layer_indices]

    def compute_output_shape(self, inputs_shape: Mapping[str, Shape]) -> Shape:
        return (*inputs_shape["decoder_token_ids"], self.architecture.hidden_dim)

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "dtype": self.dtype_policy.name,
            "architecture": asdict(self.architecture),
            "vocabulary_size": self.vocabulary_size,
            "tag_ids": list(self.tag_ids),
            "dropout": self.dropout,
            "feed_forward_class": keras.saving.get_registered_name(self.feed_forward_class),
        }


def _compute_segment_mask(query_segment_ids: Tensor, key_segment_ids: Tensor) -> Tensor:
    """The attention mask of sequence packing: true where query and key are in the same pair."""
    return ops.equal(query_segment_ids[..., None], key_segment_ids[:, None])
