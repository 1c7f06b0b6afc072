"""Our side of `jax_step.py`: the objective and the update of `train`, on Keras's JAX backend.

It is the one-device counterpart of `keras_injection/training/distribution/step.py`.
"""

import jax
import keras
import numpy as np
from jax_step import TAG_IDS, Job
from keras import ops

from keras_injection.batching.collation import Batch
from keras_injection.models.architecture import Architecture
from keras_injection.models.backbone import TagInjectedBackbone
from keras_injection.training.gradient_accumulation import accumulate_gradients, split_batch
from keras_injection.training.objective import (
    GradientSums,
    compute_objective,
    get_embeddings_index,
    get_seed_variables,
    run_forward_pass,
)
from keras_injection.training.optimizer import OptimizerConfig, OptimizerState, get_parameter_group
from keras_injection.training.update import (
    StepHyperparameters,
    StepMetrics,
    TrainableState,
    apply_update,
)


class JaxTrainer:
    """Trains `self.state`. Its initial weights are the backbone's buffers, which it consumes."""

    def __init__(self, backbone: TagInjectedBackbone, job: Job, micro_batch_count: int = 1) -> None:
        self.backbone, self.job, self.micro_batch_count = backbone, job, micro_batch_count
        self.device_name = jax.devices()[0].device_kind
        self.parameter_count = backbone.count_params()
        weights = [weight.value for weight in backbone.trainable_weights]
        self.state = TrainableState(
            weights,
            [OptimizerState(ops.zeros_like(weight), ops.zeros_like(weight)) for weight in weights],
        )
        self._seeds_shape = micro_batch_count, len(get_seed_variables(backbone)), 2
        # Donating the state lets XLA update it in place.
        self._compiled_step = jax.jit(self._compute_step, donate_argnames="state")

    def train_on_batch(self, batch: Batch, step_index: int) -> float:
        """Returns the loss per token, once the device has finished the update."""
        replica_batches = split_batch(batch, 1, self.micro_batch_count)
        micro_batches = {name: array[0] for name, array in replica_batches.items()}
        rng = np.random.default_rng(step_index)
        seeds = rng.integers(2**30, size=self._seeds_shape, dtype=np.uint32)
        hyperparameters = np.array([self.job["learning_rate"], step_index + 1, 1], np.float32)
        self.state, metrics = self._compiled_step(self.state, micro_batches, seeds, hyperparameters)
        # All outputs of one executable become ready together.
        loss_sum, token_count, *_ = jax.device_get(metrics)
        return float(loss_sum / token_count)

    def get_peak_gpu_bytes(self) -> int | None:
        return (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use")

    def _compute_step(
        self,
        state: TrainableState,
        micro_batches: dict[str, jax.Array],
        dropout_seeds: jax.Array,
        hyperparameter_vector: jax.Array,
    ) -> tuple[TrainableState, StepMetrics]:
        backbone, job = self.backbone, self.job
        hyperparameters = StepHyperparameters(*hyperparameter_vector)
        embeddings_index = get_embeddings_index(backbone)

        def compute_gradients(batch: dict[str, jax.Array], seeds: jax.Array) -> GradientSums:
            outputs, compute_vjp = jax.vjp(
                lambda weights: run_forward_pass(backbone, weights, batch, seeds, training=True),
                state.weights,
            )
            objective = compute_objective(
                outputs,
                state.weights[embeddings_index],
                batch,
                job["label_smoothing"],
                hyperparameters.loss_scale,
            )
            (gradients,) = compute_vjp(objective.output_gradients)
            gradients[embeddings_index] += objective.projection_gradient
            return GradientSums(objective.loss_sum, objective.token_count, gradients, {})

        return apply_update(
            state,
            accumulate_gradients(compute_gradients, state.weights, micro_batches, dropout_seeds),
            hyperparameters,
            config=OptimizerConfig(job["optimizer"], job["weight_decay"], job["clip_norm"]),
            groups=list(map(get_parameter_group, backbone.trainable_weights)),
            precision=job["precision"],
        )


def create_trainer(architecture: Architecture, job: Job) -> JaxTrainer:
    if job["precision"] == "float32":  # Disables TensorFloat-32, as `train` and PyTorch do.
        jax.config.update("jax_default_matmul_precision", "float32")
    keras.utils.set_random_seed(0)
    dtype_policy = "float32" if job["precision"] == "float32" else f"mixed_{job['precision']}"
    backbone = TagInjectedBackbone(
        architecture, job["vocabulary_size"], TAG_IDS, job["dropout"], dtype=dtype_policy
    )
    return JaxTrainer(backbone, job)
