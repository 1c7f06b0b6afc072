"""Writes a BART directory for Transformers' `AutoModelForSeq2SeqLM`. It needs no PyTorch."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from keras_injection.decoding.rules import get_suppressed_token_ids
from keras_injection.decoding.weights import AffineWeights, BlockWeights, StackWeights
from keras_injection.errors import UserError
from keras_injection.exporters.folding import FoldedModel
from keras_injection.exporters.hugging_face_tokenizer import write_tokenizer
from keras_injection.inference.translator import Translator
from keras_injection.storage.files import write_json
from keras_injection.text.vocabulary import MAX_POSITIONS

# BART's names for each key of `BlockWeights.layers`. A fused projection is split evenly.
_BART_LAYER_NAMES = {
    "attention.query_key_value": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "attention.output_dense": ["self_attn.out_proj"],
    "attention_norm": ["self_attn_layer_norm"],
    "cross_attention.query": ["encoder_attn.q_proj"],
    "cross_attention.key_value": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "cross_attention.output_dense": ["encoder_attn.out_proj"],
    "cross_attention_norm": ["encoder_attn_layer_norm"],
    "intermediate_dense": ["fc1"],
    "output_dense": ["fc2"],
    "feed_forward_norm": ["final_layer_norm"],
}
_BART_POSITION_OFFSET = 2  # BART reads position `i` from row `i + 2` of its position embeddings.


def write_model(model: Translator, folded: FoldedModel, directory: Path, beam_size: int) -> None:
    """Writes the weights, the model and generation configs, and the tokenizer."""
    architecture, special_tokens = model.backbone.architecture, model.vocabulary.special_tokens
    vocabulary_size = len(folded.token_embeddings)
    special_token_ids = {
        "pad_token_id": special_tokens.pad_id,
        "bos_token_id": special_tokens.start_id,
        "eos_token_id": special_tokens.end_id,
        "decoder_start_token_id": special_tokens.start_id,
    }
    config = {
        "architectures": ["BartForConditionalGeneration"],
        "model_type": "bart",
        "dtype": "float32",
        "vocab_size": vocabulary_size,
        "d_model": architecture.hidden_dim,
        "max_position_embeddings": MAX_POSITIONS,
        "activation_function": "relu",
        "scale_embedding": False,
        "dropout": model.backbone.dropout,
        **special_token_ids,
    }
    weights = {
        "model.shared.weight": folded.token_embeddings,
        "final_logits_bias": folded.logit_bias[None],
    }
    for stack_name, stack in (("encoder", folded.encoder), ("decoder", folded.decoder)):
        intermediate_dim = max(
            len(block.layers["intermediate_dense"].bias) for block in stack.blocks
        )
        config[f"{stack_name}_layers"] = len(stack.blocks)
        config[f"{stack_name}_ffn_dim"] = intermediate_dim
        config[f"{stack_name}_attention_heads"] = architecture.num_heads
        for name, array in _convert_stack_weights(stack, intermediate_dim).items():
            weights[f"model.{stack_name}.{name}"] = array
    generation_config = special_token_ids | _build_generation_config(model, folded, beam_size)
    write_json(directory / "config.json", config)
    write_json(directory / "generation_config.json", generation_config)
    safetensors.numpy.save_file(weights, directory / "model.safetensors", {"format": "pt"})
    write_tokenizer(model.vocabulary, folded.tags.encoder_text, directory)


def _convert_stack_weights(stack: StackWeights, intermediate_dim: int) -> dict[str, np.ndarray]:
    """Returns the stack's arrays by their names in BART."""
    layers = {"layernorm_embedding": stack.embedding_norm}
    for index, block in enumerate(stack.blocks):
        for layer_name, layer in _pad_feed_forward(block, intermediate_dim).items():
            bart_names = _BART_LAYER_NAMES[layer_name]
            weights, biases = (np.split(array, len(bart_names)) for array in layer)
            for bart_name, weight, bias in zip(bart_names, weights, biases, strict=True):
                layers[f"layers.{index}.{bart_name}"] = AffineWeights(weight, bias)
    position_padding = (_BART_POSITION_OFFSET, 0), (0, 0)
    arrays = {"embed_positions.weight": np.pad(stack.position_embeddings, position_padding)}
    for name, layer in layers.items():
        arrays |= {f"{name}.weight": layer.weight, f"{name}.bias": layer.bias}
    return arrays


def _pad_feed_forward(block: BlockWeights, intermediate_dim: int) -> dict[str, AffineWeights]:
    """Adds units with zero weights, up to `intermediate_dim`. The output does not change.

    BART has a single `intermediate_dim` per stack, but an injected layer has a smaller one than
    the stack's other layers.
    """
    intermediate, output = block.layers["intermediate_dense"], block.layers["output_dense"]
    padding = (0, intermediate_dim - len(intermediate.bias))
    return block.layers | {
        "intermediate_dense": AffineWeights(
            np.pad(intermediate.weight, (padding, (0, 0))), np.pad(intermediate.bias, padding)
        ),
        "output_dense": AffineWeights(np.pad(output.weight, ((0, 0), padding)), output.bias),
    }


def _build_generation_config(
    model: Translator, folded: FoldedModel, beam_size: int
) -> dict[str, Any]:
    """Returns the options that make `generate` force the decoder's tags, and suppress others."""
    prefix_ids = folded.tags.decoder_text
    suppressed_ids = get_suppressed_token_ids(model.vocabulary, allow_placeholders=False)
    config: dict[str, Any] = {
        "max_length": MAX_POSITIONS,
        "min_length": len(prefix_ids) + 2,
        "num_beams": beam_size,
        "forced_eos_token_id": model.vocabulary.special_tokens.end_id,
        "bad_words_ids": [
            [token_id] for token_id in suppressed_ids if token_id not in prefix_ids[1:]
        ],
    }
    if prefix_ids:
        config["forced_bos_token_id"] = prefix_ids[0]
    if len(prefix_ids) > 1:
        if beam_size > 1:
            raise UserError(
                f"Transformers can force the two decoder tags of {model.strategy} only in greedy "
                "search. Omit --beam_size, or use --format=ctranslate2."
            )
        # Only the first token can be forced. These biases suppress the second tag everywhere,
        # except directly after the first tag, where it gets the highest logit.
        config["sequence_bias"] = [[[prefix_ids[1]], -1e4], [list(prefix_ids), 2e4]]
    return config
