"""Extra losses, and `add_loss` and regularizers in a user's layer, are in the training loss."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_injection import Architecture, TagInjectedBackbone, TagStrategy
from keras_injection.pipelines.loading.config import BatchSize, DataLoaderConfig
from keras_injection.pipelines.loading.data_loader import TrainingDataLoader
from keras_injection.text.vocabulary import PAD_ID
from keras_injection.training.distribution.devices import DeviceOptions, set_up_devices
from keras_injection.training.distribution.step import StepConfig, TrainingStep
from keras_injection.training.optimizer import OptimizerConfig
from keras_injection.training.update import StepHyperparameters
from support.regularized_layer import RegularizedFeedForward


def compute_extra_loss(encoder_states, decoder_states):
    return tf.reduce_mean(encoder_states[..., 0] ** 2) + tf.reduce_mean(decoder_states[..., 1] ** 3)


def compute_reference_loss(backbone, batch, micro_batch_count):
    """Cross-entropy plus the other losses, as a token-weighted mean over the micro-batches."""
    loss_sum = 0.0
    for rows in np.split(np.arange(len(batch["labels"])), micro_batch_count):
        micro_batch = {name: array[rows] for name, array in batch.items()}
        decoder_states, encoder_states = backbone(micro_batch, return_encoder_states=True)
        labels, logits = micro_batch["labels"], backbone.logits(decoder_states)
        token_losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
        assert len(backbone.losses) == 6  # Three terms in each of two blocks.
        other_losses = sum(backbone.losses) + compute_extra_loss(encoder_states, decoder_states)
        loss_sum += tf.reduce_sum((token_losses + other_losses)[labels != PAD_ID])
    return loss_sum / np.count_nonzero(batch["labels"] != PAD_ID)


@pytest.mark.parametrize(
    ("accumulation_steps", "loss_scale"), [(2, 8), pytest.param(1, 1, marks=pytest.mark.full)]
)
def test_auxiliary_losses_are_in_loss_and_gradient(accumulation_steps, loss_scale, corpus):
    devices = set_up_devices(DeviceOptions(precision="float32"))
    keras.utils.set_random_seed(0)
    with devices.open_scope():
        backbone = TagInjectedBackbone(
            Architecture(8, 1, 2, 16), corpus.vocabulary.size, [5], 0, RegularizedFeedForward
        )
    loader_config = DataLoaderConfig(TagStrategy.parse("T-0/0-0"), BatchSize(512))
    loaded = next(TrainingDataLoader(corpus, loader_config).iterate_batches())
    batch = {name: array[:4] for name, array in loaded.batch.items()}
    batch["labels"][0] = PAD_ID  # The micro-batches have unequal token counts.

    optimizer_config = OptimizerConfig("muon", weight_decay=0.1, clip_norm=0)
    extra_losses = {
        "moments": lambda states: compute_extra_loss(states.encoder_states, states.decoder_states)
    }
    config = StepConfig(optimizer_config, 0, 1, accumulation_steps, extra_losses)
    step = TrainingStep(backbone, config, devices)
    with tf.GradientTape() as tape:
        expected_loss = compute_reference_loss(backbone, batch, accumulation_steps)
    expected_gradients = tape.gradient(expected_loss, list(step.weights.values()))
    hyperparameters = StepHyperparameters(learning_rate=0, update_number=1, loss_scale=loss_scale)
    metrics = step.train_on_batch(batch, 0, hyperparameters)

    assert metrics.loss_sum / metrics.token_count == pytest.approx(float(expected_loss), rel=1e-5)
    # After one update, Adam's first moment is a tenth of the gradient.
    gradients = [
        10 * variable.numpy()
        for name, variable in step.variables.items()
        if name.startswith("first_moments/")
    ]
    for weight, gradient, expected in zip(
        backbone.trainable_weights, gradients, expected_gradients, strict=True
    ):
        np.testing.assert_allclose(gradient, tf.convert_to_tensor(expected), rtol=1e-3, atol=1e-5)
        if weight.regularizer:  # Counted once: the gradient of 0.1 * w**2 at w = 1.
            np.testing.assert_allclose(gradient, 0.2, rtol=1e-5)
