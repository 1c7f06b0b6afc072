"""Initial weights from which a short run with Muon reaches a lower loss than from BART's."""

import numpy as np

from keras_injection.layers.feed_forward import TagInjectedFeedForward
from keras_injection.models.backbone import TagInjectedBackbone

_MATRIX_SCALE = 0.5
# The value of the constant decoder feature. A larger one amplifies the optimizer's updates to the
# biases, and a smaller one lets the biases dominate the input embeddings.
_CONSTANT_FEATURE = 5.0


def apply_tuned_initialization(backbone: TagInjectedBackbone, token_counts: np.ndarray) -> None:
    """Halves the random matrices of a new `backbone`, and gives it a unigram output bias.

    `token_counts` is positive, of shape `(language_count, vocabulary_size)`.
    """
    has_custom_layer = backbone.feed_forward_class is not TagInjectedFeedForward
    for weight in backbone.trainable_weights:
        # A custom feed-forward class keeps the values of its own initializers.
        if weight.ndim == 2 and not (has_custom_layer and "/feed_forward/" in weight.path):
            weight.assign(weight * _MATRIX_SCALE)
    _set_output_bias(backbone, token_counts)


def _set_output_bias(backbone: TagInjectedBackbone, token_counts: np.ndarray) -> None:
    """Starts each token's logit at its log-frequency in the language where it is most frequent.

    The model has no bias weight. Instead, feature 0 of the decoder's output starts as a constant,
    so column 0 of the tied embedding matrix acts as one. Training may change both.
    """
    biases = np.log((token_counts / token_counts.sum(axis=1, keepdims=True)).max(axis=0))
    biases -= biases.mean()
    biases[list(backbone.tag_ids)] = 0  # Tags are only inputs.
    norm = backbone.decoder_blocks[-1].feed_forward_norm
    for weight, first_feature in (
        (backbone.embeddings, biases / _CONSTANT_FEATURE),
        (norm.scale, 0),
        (norm.offset, _CONSTANT_FEATURE),
    ):
        values = np.array(weight.numpy())
        values[..., 0] = first_feature
        weight.assign(values)
