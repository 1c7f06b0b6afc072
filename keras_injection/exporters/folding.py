"""Constant folding of one direction's injected tags into the feed-forward biases.

For a fixed direction the tag embeddings are constants, so their projections are too. Adding them to
the biases leaves a standard BART, which Transformers and CTranslate2 run without custom code.
"""

from dataclasses import dataclass

import numpy as np

from keras_injection.decoding.backbone_weights import read_backbone_weights
from keras_injection.decoding.weights import AffineWeights, BlockWeights, StackWeights
from keras_injection.errors import UserError
from keras_injection.inference.translator import Translator
from keras_injection.layers.feed_forward import TagInjectedFeedForward
from keras_injection.strategy import TagPlacement
from keras_injection.text.languages import resolve_language


@dataclass(frozen=True)
class FoldedModel:
    """The weights of a BART that translates from `source` to `target`."""

    source: str | None  # None if it was not given and the strategy has no source tag.
    target: str
    tags: TagPlacement[int]
    token_embeddings: np.ndarray
    logit_bias: np.ndarray  # (vocabulary_size,)
    encoder: StackWeights  # Its blocks have no `tag_biases`, nor do the decoder's.
    decoder: StackWeights


def fold_direction(model: Translator, source: str | None, target: str | None) -> FoldedModel:
    backbone = model.backbone
    if backbone.feed_forward_class is not TagInjectedFeedForward:
        raise UserError(
            f"Only the built-in feed-forward layer can be exported as BART, and this model has "
            f"{backbone.feed_forward_class.__name__}. Export it with --format=saved_model."
        )
    target = resolve_language(target, model.languages, "target language")
    if source or model.strategy.needs_source:
        source = resolve_language(source, model.languages, "source language")
    if source == target:
        raise UserError(f"--source and --target must differ, but both are {target}.")
    tag_ids = model.vocabulary.tag_ids
    tags = model.strategy.assign_tags(tag_ids[source or model.hub_language], tag_ids[target])
    weights = read_backbone_weights(backbone)

    def fold_stack(stack: StackWeights, injected_ids: tuple[int, ...]) -> StackWeights:
        language_indices = [backbone.tag_ids.index(tag_id) for tag_id in injected_ids]
        return stack._replace(
            blocks=[_fold_block(block, language_indices) for block in stack.blocks]
        )

    return FoldedModel(
        source,
        target,
        tags,
        weights.token_embeddings,
        np.zeros(len(weights.token_embeddings), np.float32),
        fold_stack(weights.encoder, tags.encoder_injected),
        fold_stack(weights.decoder, tags.decoder_injected),
    )


def _fold_block(block: BlockWeights, language_indices: list[int]) -> BlockWeights:
    layers = {}
    for name, (weight, bias) in block.layers.items():
        if name in block.tag_biases:
            bias = bias + block.tag_biases[name][language_indices].sum(axis=0)
        layers[name] = AffineWeights(np.ascontiguousarray(weight), bias)
    return BlockWeights(layers, tag_biases={})
