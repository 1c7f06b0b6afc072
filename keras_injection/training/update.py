"""One update of all weights from summed gradients: unscale, clip, skip on overflow, optimize.

`apply_update` is a pure `keras.ops` function: it takes the state and returns the new one. The
caller compiles it and stores the result, which is all that differs between backends.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from keras import ops

from keras_injection.layers.types import Tensor
from keras_injection.training.objective import GradientSums
from keras_injection.training.optimizer import (
    OptimizerConfig,
    OptimizerState,
    ParameterGroup,
    update_weight,
)


class StepHyperparameters(NamedTuple):
    """The values that change between steps. In a compiled function they are float32 scalars."""

    learning_rate: float
    update_number: float  # Counts from 1, and excludes skipped steps.
    loss_scale: float


class StepMetrics(NamedTuple):
    """Results for the global batch. In a compiled function they are float32 scalars."""

    loss_sum: float
    token_count: float
    gradient_norm: float  # Before clipping. If it is not finite, the update was skipped.
    extra_loss_sums: dict[str, float]  # The extra losses' parts of `loss_sum`.


class TrainableState(NamedTuple):
    """All that an update changes. Both lists are in the order of `backbone.trainable_weights`."""

    weights: list[Tensor]
    optimizer_states: list[OptimizerState]


def apply_update(
    state: TrainableState,
    sums: GradientSums,
    hyperparameters: StepHyperparameters,
    *,
    config: OptimizerConfig,
    groups: Sequence[ParameterGroup],
    precision: str,
) -> tuple[TrainableState, StepMetrics]:
    """Returns the updated state, which equals `state` if the loss or a gradient is not finite.

    Args:
        sums: Summed over every micro-batch and replica. All replicas therefore compute the same
            update, and skip the same steps.
        groups: The `get_parameter_group` of each weight.
        precision: The run's compute dtype.
    """
    # Converts the gradient of the scaled loss sum to the gradient of the mean loss per token.
    gradient_scale = 1 / (sums.token_count * hyperparameters.loss_scale)
    gradient_norm = gradient_scale * _compute_global_norm(sums.gradients)
    gradient_norm = ops.where(ops.isfinite(sums.loss_sum), gradient_norm, math.inf)
    is_finite = ops.isfinite(gradient_norm)
    if config.clip_norm:
        clip_factor = config.clip_norm / ops.maximum(gradient_norm, config.clip_norm)
        gradient_scale = gradient_scale * clip_factor

    new_state = TrainableState([], [])
    for weight, optimizer_state, gradient_sum, group in zip(
        state.weights, state.optimizer_states, sums.gradients, groups, strict=True
    ):
        new_weight, new_optimizer_state = update_weight(
            weight,
            optimizer_state,
            gradient_sum * gradient_scale,
            config=config,
            group=group,
            learning_rate=hyperparameters.learning_rate,
            update_number=hyperparameters.update_number,
            is_finite=is_finite,
            precision=precision,
        )
        new_state.weights.append(new_weight)
        new_state.optimizer_states.append(new_optimizer_state)
    metrics = StepMetrics(sums.loss_sum, sums.token_count, gradient_norm, sums.extra_loss_sums)
    return new_state, metrics


def _compute_global_norm(gradients: Sequence[Tensor]) -> Tensor:
    return ops.sqrt(sum(ops.sum(ops.square(gradient)) for gradient in gradients))
