"""Untrained models for tests."""

import keras
import numpy as np

from keras_injection import TagInjectedBackbone, TagStrategy, Translator
from keras_injection.models.architecture import choose_architecture
from support.toy_task import STRATEGY


def build_random_model(corpus, strategy=STRATEGY, architecture=None, **options):
    """By default a `tiny` model. Its weights are all large enough to affect its output."""
    keras.utils.set_random_seed(0)
    strategy = TagStrategy.parse(strategy)
    architecture = architecture or choose_architecture(
        "tiny", strategy, corpus.vocabulary.size, **options
    )
    tag_ids = tuple(corpus.vocabulary.tag_ids.values())
    backbone = TagInjectedBackbone(architecture, corpus.vocabulary.size, tag_ids)
    rng = np.random.default_rng(0)
    backbone.set_weights(
        [weight + rng.normal(0, 0.1, weight.shape) for weight in backbone.get_weights()]
    )
    return Translator(backbone, corpus.languages, strategy, "en", corpus.vocabulary.proto)
