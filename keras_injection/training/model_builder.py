"""Builds the model that a run trains, with random initial weights or those of `--init_from`."""

import keras
import numpy as np

from keras_injection.inference.translator import Translator
from keras_injection.models.backbone import TagInjectedBackbone
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.text.vocabulary import Vocabulary
from keras_injection.training.distribution.devices import DeviceConfig
from keras_injection.training.resolved_config import ModelConfig


def build_model(
    config: ModelConfig,
    dropout_rate: float,
    seed: int,
    corpus: PreparedCorpus,
    devices: DeviceConfig,
    initial_model: Translator | None,
    teaches_placeholders: bool,
) -> Translator:
    """A fine-tuned model keeps the languages, directions and shortlists of `initial_model`."""
    vocabulary = initial_model.vocabulary if initial_model else corpus.vocabulary
    keras.utils.set_random_seed(seed % 2**32)
    with devices.open_scope():
        backbone = TagInjectedBackbone(
            config.architecture,
            config.vocabulary_size,
            tuple(vocabulary.tag_ids.values()),
            dropout_rate,
            config.feed_forward_class,
            dtype=devices.dtype_policy,
            name="backbone",
        )
    # Position embeddings far beyond the 99.9th percentile get too few updates to be usable.
    max_source_length = min(corpus.max_sentence_length, corpus.p999_sentence_length * 5 // 4)
    supervised_directions = corpus.supervised_directions
    seen_tokens = _read_seen_tokens(corpus, vocabulary)
    if initial_model:
        for weight, initial_weight in zip(backbone.weights, initial_model.weights, strict=True):
            weight.assign(initial_weight)
        max_source_length = max(max_source_length, initial_model.max_source_length)
        supervised_directions |= initial_model.supervised
        seen_tokens |= initial_model.seen_pieces
    return Translator(
        backbone,
        vocabulary.languages,
        config.strategy,
        corpus.pivot_language,
        vocabulary.proto,
        max_source_length,
        supervised_directions,
        seen_tokens,
        teaches_placeholders or bool(initial_model and initial_model.uses_placeholders),
        name="translator",
    )


def _read_seen_tokens(corpus: PreparedCorpus, vocabulary: Vocabulary) -> np.ndarray:
    """Whether each token occurs in each language's training text, `(languages, vocabulary)`."""
    masks, empty_mask = corpus.read_seen_token_masks(), np.zeros(vocabulary.size, bool)
    return np.array([masks.get(language, empty_mask) for language in vocabulary.languages])
