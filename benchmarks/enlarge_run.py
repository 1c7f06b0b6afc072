"""Copies a run with its model enlarged to twice the width and depth, such as `small` to `base`.

python benchmarks/enlarge_run.py RUN_DIR OUTPUT_DIR

The copy computes the same function, so it times translation at a size that takes too long to train
on a CPU. Every feature is duplicated, and each layer is followed by one whose sublayers output 0.
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np

from keras_injection import TagInjectedBackbone, Translator, load_translator

FUSED_PROJECTION_COUNTS = {"query_key_value": 3, "key_value": 2}


def duplicate_features(weight: keras.Variable) -> np.ndarray:
    """A kernel's inputs are duplicated too, so it is halved."""
    layer_name = weight.path.split("/")[-2]
    projections = np.split(weight.numpy(), FUSED_PROJECTION_COUNTS.get(layer_name, 1), axis=-1)
    values = np.concatenate([np.tile(projection, 2) for projection in projections], axis=-1)
    return np.tile(values, (2, 1)) / 2 if weight.name.endswith("kernel") else values


def copy_weights(originals: list[keras.Variable], copies: list[keras.Variable]) -> None:
    for original, copy in zip(originals, copies, strict=True):
        copy.assign(duplicate_features(original))


def enlarge_backbone(original: TagInjectedBackbone) -> TagInjectedBackbone:
    small = original.architecture
    doubled_names = (
        *("hidden_dim", "num_heads", "intermediate_dim", "injected_intermediate_dim"),
        *("num_layers", "num_decoder_layers"),
    )
    changes = {name: 2 * getattr(small, name) for name in doubled_names}
    for name in ("encoder_injected_layers", "decoder_injected_layers"):
        changes[name] = tuple(2 * index + i for index in getattr(small, name) for i in (0, 1))
    large = TagInjectedBackbone(
        replace(small, **changes), original.vocabulary_size, original.tag_ids
    )
    outer_count = 7  # Three embedding matrices, and the scale and offset of two norms.
    copy_weights(original.weights[:outer_count], large.weights[:outer_count])
    blocks = [*large.encoder_blocks, *large.decoder_blocks]
    for index, block in enumerate([*original.encoder_blocks, *original.decoder_blocks]):
        copy, identity = blocks[2 * index : 2 * index + 2]
        copy_weights(block.weights, copy.weights)
        for weight in identity.weights:
            if "/combine/" in weight.path or "/contract" in weight.path:
                weight.assign(np.zeros(weight.shape))
        # Normalizing twice changes nothing, if only the second norm has the scale and offset.
        first, second = copy.feed_forward_norm, identity.feed_forward_norm
        plain_weights = second.get_weights()
        second.set_weights(first.get_weights())
        first.set_weights(plain_weights)
    final_norm = blocks[-1].feed_forward_norm  # Each logit sums twice as many features.
    final_norm.set_weights([weight / 2 for weight in final_norm.get_weights()])
    return large


def main() -> None:
    run_dir, output_dir = map(Path, sys.argv[1:])
    model = load_translator(run_dir / "model.keras")
    output_dir.mkdir()
    shutil.copy(run_dir / "run.json", output_dir)
    Translator(
        enlarge_backbone(model.backbone),
        model.languages,
        model.strategy,
        model.hub_language,
        model.vocabulary_proto,
        model.max_source_length,
        model.supervised,
        model.seen_pieces,
        model.uses_placeholders,
    ).save(output_dir / "model.keras")


if __name__ == "__main__":
    main()
