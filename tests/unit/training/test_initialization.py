import keras
import numpy as np

from keras_injection import Architecture, TagInjectedBackbone
from keras_injection.training.initialization import apply_tuned_initialization


def test_initial_model_predicts_the_unigram_distribution():
    keras.utils.set_random_seed(0)
    backbone = TagInjectedBackbone(Architecture(64, 1, 2, 64), vocabulary_size=40, tag_ids=[5])
    counts = 1 / np.arange(1, 41, dtype="float32")[None] ** 3
    apply_tuned_initialization(backbone, counts)
    ids = {"token_ids": [[7, 8, 3]], "positions": [[0, 1, 2]], "segment_ids": [[1, 1, 1]]}
    inputs = {
        f"{stack}_{name}": np.array(ids[name]) for stack in ("encoder", "decoder") for name in ids
    }
    logits = backbone.logits(backbone(inputs)).numpy().mean(axis=(0, 1))
    slope, _ = np.polyfit(np.delete(np.log(counts), 5), np.delete(logits, 5), deg=1)
    assert 0.85 < slope < 1.15


def test_matrices_are_halved():
    backbone = TagInjectedBackbone(Architecture(8, 1, 2, 8), vocabulary_size=10, tag_ids=[5])
    kernel = backbone.encoder_blocks[0].feed_forward.expand.kernel
    expected = kernel.numpy() / 2
    apply_tuned_initialization(backbone, np.ones((1, 10), "float32"))
    np.testing.assert_array_equal(kernel.numpy(), expected)
