"""One training step under TensorFlow, on any number of replicas.

Each replica runs an XLA function that returns its summed loss, token count and gradients. The sums
are all-reduced outside XLA. A second XLA function then divides by the global token count, clips,
and updates that replica's copy of the variables. Keras's `fit` does none of this in that order.

The arithmetic is in `objective.py`, `gradient_accumulation.py` and `update.py`. This module adds
the gradient tape, the sparse embedding gradient, the all-reduce and the variable assignment.
"""

from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf

from keras_injection.batching.collation import Batch
from keras_injection.models.backbone import TagInjectedBackbone
from keras_injection.models.sampled_loss import SoftmaxCandidates
from keras_injection.training.distribution.devices import DeviceConfig
from keras_injection.training.distribution.variable_names import name_trainable_weights
from keras_injection.training.gradient_accumulation import (
    accumulate_gradients,
    choose_micro_batch_tokens,
    count_micro_batches,
    split_batch,
)
from keras_injection.training.objective import (
    ExtraLosses,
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


@dataclass(frozen=True)
class StepConfig:
    """The settings of a training step that are constant during a run.

    Attributes:
        seed: Determines the dropout masks, together with the step index.
        accumulation_steps: Micro-batches per replica, for gradient accumulation. `None` derives
            the count from the batch shape.
        extra_losses: Named terms that are added to the loss.
    """

    optimizer: OptimizerConfig
    label_smoothing: float
    seed: int
    accumulation_steps: int | None = None
    extra_losses: ExtraLosses = field(default_factory=dict)


class TrainingStep:
    """Updates `backbone`, which must have been built in `devices.open_scope()`.

    Attributes:
        weights: The trainable weights, by `weights/<name>`.
        variables: All that a checkpoint holds: `weights`, then each `first_moments/<name>`, then
            each `second_moments/<name>`. Checkpoints of format 1 store arrays in this order.
    """

    def __init__(
        self, backbone: TagInjectedBackbone, config: StepConfig, devices: DeviceConfig
    ) -> None:
        self.backbone, self.config, self.devices = backbone, config, devices
        named_weights = name_trainable_weights(backbone)
        weights = [weight.value for weight in named_weights.values()]
        with devices.open_scope():
            first_moments = [tf.Variable(tf.zeros(weight.shape)) for weight in weights]
            second_moments = [tf.Variable(tf.zeros(weight.shape)) for weight in weights]
        self._state = TrainableState(
            weights, list(map(OptimizerState, first_moments, second_moments, strict=True))
        )

        def name_variables(prefix: str, variables: list[tf.Variable]) -> dict[str, tf.Variable]:
            return dict(zip((f"{prefix}/{name}" for name in named_weights), variables, strict=True))

        self.weights = name_variables("weights", weights)
        self.variables = (
            self.weights
            | name_variables("first_moments", first_moments)
            | name_variables("second_moments", second_moments)
        )
        self._seed_count = len(get_seed_variables(backbone))
        self._compiled_accumulation = tf.function(
            self._accumulate_gradients, jit_compile=True, autograph=False
        )
        self._compiled_update = tf.function(
            self._update_variables, jit_compile=True, autograph=False
        )
        self._traced_step = tf.function(self._run_on_replicas, autograph=False)

    @property
    def compilation_count(self) -> int:
        """The step is compiled once for each batch shape, candidate count and `training`."""
        return self._traced_step.experimental_get_tracing_count()

    def train_on_batch(
        self,
        batch: Batch,
        step_index: int,
        hyperparameters: StepHyperparameters,
        training: bool = True,
        candidates: SoftmaxCandidates | None = None,
    ) -> StepMetrics:
        """Runs one update. Every worker must pass the same global `batch` and `candidates`.

        `training=False` disables dropout; the weights are still updated. `candidates` selects the
        sampled softmax.
        """
        micro_batches, dropout_seeds = self._shard_batch(batch, step_index)
        hyperparameter_vector = np.array(hyperparameters, np.float32)
        metrics = self._traced_step(
            micro_batches, dropout_seeds, hyperparameter_vector, training, candidates
        )
        return tf.nest.map_structure(float, metrics)

    def _shard_batch(self, batch: Batch, step_index: int) -> tuple[Batch, np.ndarray]:
        """Returns this worker's rows and dropout seeds, as `(local replicas, micro-batches, …)`."""
        devices = self.devices
        micro_batch_count = count_micro_batches(
            batch["labels"].shape,
            devices.replica_count,
            choose_micro_batch_tokens(self.backbone.vocabulary_size, devices.on_gpu),
            self.config.accumulation_steps,
        )
        micro_batches = split_batch(batch, devices.replica_count, micro_batch_count)
        # The seeds depend only on `seed` and `step_index`, so a checkpoint needs no random state.
        rng = np.random.default_rng([self.config.seed, step_index])
        seeds_shape = devices.replica_count, micro_batch_count, self._seed_count, 2
        dropout_seeds = rng.integers(2**30, size=seeds_shape)
        first_replica = devices.workers.rank * devices.local_replica_count
        local_replicas = slice(first_replica, first_replica + devices.local_replica_count)
        return (
            {name: array[local_replicas] for name, array in micro_batches.items()},
            dropout_seeds[local_replicas],
        )

    def _run_on_replicas(
        self,
        micro_batches: dict[str, tf.Tensor],
        dropout_seeds: tf.Tensor,
        hyperparameter_vector: tf.Tensor,
        training: bool,
        candidates: SoftmaxCandidates | None,
    ) -> StepMetrics:
        strategy = self.devices.strategy

        def select_inputs(context: tf.distribute.experimental.ValueContext) -> tuple:
            index = context.replica_id_in_sync_group % self.devices.local_replica_count
            return tf.nest.map_structure(lambda array: array[index], (micro_batches, dropout_seeds))

        def all_reduce_gradients(batches: dict[str, tf.Tensor], seeds: tf.Tensor) -> GradientSums:
            weights = [tf.convert_to_tensor(weight) for weight in self._state.weights]
            loss_scale = StepHyperparameters(*tf.unstack(hyperparameter_vector)).loss_scale
            sums = self._compiled_accumulation(
                weights, batches, seeds, loss_scale, training, candidates
            )
            return tf.distribute.get_replica_context().all_reduce("SUM", sums)

        replica_inputs = strategy.experimental_distribute_values_from_function(select_inputs)
        global_sums = strategy.run(all_reduce_gradients, args=replica_inputs)
        # XLA cannot assign to a mirrored variable, so each replica updates its component.
        replica_metrics = []
        for index, device in enumerate(strategy.extended.worker_devices):
            state, sums = self._select_replica((self._state, global_sums), index)
            with tf.device(device):
                replica_metrics.append(self._compiled_update(state, sums, hyperparameter_vector))
        return replica_metrics[0]

    def _select_replica(self, structure: tuple, index: int) -> tuple:
        """Replaces each distributed value in `structure` with local replica `index`'s component."""
        get_components = self.devices.strategy.experimental_local_results
        return tf.nest.map_structure(lambda value: get_components(value)[index], structure)

    def _accumulate_gradients(
        self,
        weights: list[tf.Tensor],
        micro_batches: dict[str, tf.Tensor],
        dropout_seeds: tf.Tensor,
        loss_scale: tf.Tensor,
        training: bool,
        candidates: SoftmaxCandidates | None,
    ) -> GradientSums:
        embeddings_index = get_embeddings_index(self.backbone)
        extra_losses = self.config.extra_losses

        def compute_gradients(batch: dict[str, tf.Tensor], seeds: tf.Tensor) -> GradientSums:
            with tf.GradientTape() as tape:
                tape.watch(weights)
                outputs = run_forward_pass(
                    self.backbone, weights, batch, seeds, training, extra_losses
                )
            embeddings, label_smoothing = weights[embeddings_index], self.config.label_smoothing
            objective = compute_objective(
                outputs, embeddings, batch, label_smoothing, loss_scale, candidates
            )
            gradients = tape.gradient(
                outputs, weights, objective.output_gradients, unconnected_gradients="zero"
            )
            # The lookups' gradient is sparse: add its rows to the projection's gradient in place.
            lookup_gradient = gradients[embeddings_index]
            gradients[embeddings_index] = tf.tensor_scatter_nd_add(
                objective.projection_gradient,
                lookup_gradient.indices[:, None],
                lookup_gradient.values,
            )
            dense_gradients = list(map(tf.convert_to_tensor, gradients))
            return GradientSums(
                objective.loss_sum,
                objective.token_count,
                dense_gradients,
                objective.extra_loss_sums,
            )

        return accumulate_gradients(
            compute_gradients, weights, micro_batches, dropout_seeds, extra_losses
        )

    def _update_variables(
        self, variables: TrainableState, sums: GradientSums, hyperparameter_vector: tf.Tensor
    ) -> StepMetrics:
        """Assigns the update. XLA aliases each variable's input and output: none is copied."""
        new_state, metrics = apply_update(
            tf.nest.map_structure(tf.convert_to_tensor, variables),
            sums,
            StepHyperparameters(*tf.unstack(hyperparameter_vector)),
            config=self.config.optimizer,
            groups=list(map(get_parameter_group, self.backbone.trainable_weights)),
            precision=self.devices.precision,
        )
        tf.nest.map_structure(lambda variable, value: variable.assign(value), variables, new_state)
        return metrics
