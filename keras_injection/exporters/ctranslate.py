"""Writes a model directory for `ctranslate2.Translator`."""

from pathlib import Path
from typing import Any

from ctranslate2.specs import TransformerSpec

from keras_injection.decoding.rules import get_suppressed_token_ids
from keras_injection.decoding.weights import AffineWeights, BlockWeights, StackWeights
from keras_injection.exporters.folding import FoldedModel
from keras_injection.inference.translator import Translator
from keras_injection.layers.constants import LAYER_NORM_EPSILON
from keras_injection.storage.files import write_json
from keras_injection.storage.model_archive import VOCABULARY_ASSET

# CTranslate2 still forces a suppressed token that is in `target_prefix`.
_SUPPRESSION_BIAS = -1e4


def write_model(model: Translator, folded: FoldedModel, directory: Path, quantization: str) -> None:
    """Writes the model, the SentencePiece vocabulary, and `direction.json` with the tags to add."""
    architecture, vocabulary = model.backbone.architecture, model.vocabulary
    spec = TransformerSpec.from_config(
        (len(folded.encoder.blocks), len(folded.decoder.blocks)),
        architecture.num_heads,
        pre_norm=False,
        layernorm_embedding=True,
    )
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = folded.token_embeddings
    _assign_stack_weights(spec.encoder, folded.encoder)
    _assign_stack_weights(spec.decoder, folded.decoder)
    logit_bias = folded.logit_bias.copy()
    logit_bias[get_suppressed_token_ids(vocabulary, allow_placeholders=False)] = _SUPPRESSION_BIAS
    spec.decoder.projection.weight = folded.token_embeddings
    spec.decoder.projection.bias = logit_bias

    pieces = list(vocabulary.pieces)
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.layer_norm_epsilon = LAYER_NORM_EPSILON
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(directory))

    (directory / VOCABULARY_ASSET).write_bytes(vocabulary.proto)
    direction = {
        "source": folded.source,
        "target": folded.target,
        "source_prefix": [pieces[token_id] for token_id in folded.tags.encoder_text],
        "source_suffix": [pieces[vocabulary.special_tokens.end_id]],
        "target_prefix": [pieces[token_id] for token_id in folded.tags.decoder_text],
    }
    write_json(directory / "direction.json", direction)


def _assign_stack_weights(spec: Any, stack: StackWeights) -> None:
    spec.scale_embeddings = False
    spec.position_encodings.encodings = stack.position_embeddings
    _assign_norm_weights(spec.layernorm_embedding, stack.embedding_norm)
    for layer_spec, block in zip(spec.layer, stack.blocks, strict=True):
        _assign_block_weights(layer_spec, block)


def _assign_block_weights(spec: Any, block: BlockWeights) -> None:
    # Each sublayer's spec, its name in `block`, and its dense layers in CTranslate2's order.
    sublayers = [
        (spec.self_attention, "attention", ["attention.query_key_value", "attention.output_dense"]),
        (spec.ffn, "feed_forward", ["intermediate_dense", "output_dense"]),
    ]
    if "cross_attention_norm" in block.layers:
        names = [f"cross_attention.{name}" for name in ("query", "key_value", "output_dense")]
        sublayers.append((spec.attention, "cross_attention", names))
    for sublayer, sublayer_name, dense_names in sublayers:
        _assign_norm_weights(sublayer.layer_norm, block.layers[f"{sublayer_name}_norm"])
        linear_specs = getattr(sublayer, "linear", None) or [sublayer.linear_0, sublayer.linear_1]
        for linear_spec, dense_name in zip(linear_specs, dense_names, strict=True):
            linear_spec.weight, linear_spec.bias = block.layers[dense_name]


def _assign_norm_weights(spec: Any, norm: AffineWeights) -> None:
    spec.gamma, spec.beta = norm
