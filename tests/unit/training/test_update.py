import math

import keras
import numpy as np
import pytest
from keras import ops

from keras_injection.training.objective import GradientSums
from keras_injection.training.optimizer import OptimizerConfig, OptimizerState
from keras_injection.training.update import StepHyperparameters, TrainableState, apply_update


def create_state(moment):
    weights = [ops.ones((1, 1)), ops.ones((1,))]
    optimizer_states = [OptimizerState(moment * weight, moment * weight) for weight in weights]
    return TrainableState(weights, optimizer_states)


def run_update(state, loss_sum=1.0, kernel_gradient=24.0, clip_norm=0):
    """With 2 tokens and a loss scale of 4, the default gradients of the mean loss are 3 and 4."""
    gradients = [ops.array([[kernel_gradient]]), ops.array([32.0])]
    return apply_update(
        state,
        GradientSums(ops.array(loss_sum), ops.array(2.0), gradients, {}),
        StepHyperparameters(*ops.unstack(ops.array([0.01, 1.0, 4.0]))),
        config=OptimizerConfig("muon", weight_decay=0.1, clip_norm=clip_norm),
        groups=["kernel", "other"],
        precision="float32",
    )


def flatten_values(structure):
    return [ops.convert_to_numpy(tensor).item() for tensor in keras.tree.flatten(structure)]


def test_gradient_norm_is_unscaled_per_token_and_unclipped():
    _, metrics = run_update(create_state(0.0), clip_norm=1.0)
    assert flatten_values(metrics) == [1, 2, 5]


@pytest.mark.parametrize(
    ("clip_norm", "expected"), [(0, [0.3, 0.4]), (10.0, [0.3, 0.4]), (1.0, [0.06, 0.08])]
)
def test_gradients_are_clipped_by_global_norm(clip_norm, expected):
    state, _ = run_update(create_state(0.0), clip_norm=clip_norm)
    first_moments = [optimizer_state.first_moment for optimizer_state in state.optimizer_states]
    np.testing.assert_allclose(flatten_values(first_moments), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "overflow",
    [{"loss_sum": math.nan}, {"kernel_gradient": math.inf}, {"kernel_gradient": math.nan}],
)
def test_overflow_skips_update(overflow):
    state, metrics = run_update(create_state(0.5), clip_norm=1.0, **overflow)
    assert not math.isfinite(metrics.gradient_norm)
    assert flatten_values(state) == [1, 1, 0.5, 0.5, 0.5, 0.5]
