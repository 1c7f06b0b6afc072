"""Calls the user's Keras callbacks. An epoch is the interval between two validations."""

from collections.abc import Mapping, Sequence

import keras

from keras_injection.errors import UserError
from keras_injection.training.update import StepMetrics

_UNSUPPORTED_CALLBACKS = {
    keras.callbacks.LearningRateScheduler: "Set learning_rate, warmup_steps and decay_share",
    keras.callbacks.ReduceLROnPlateau: "Set learning_rate, warmup_steps and decay_share",
    keras.callbacks.SwapEMAWeights: "average_last averages the weights",
    keras.callbacks.BackupAndRestore: "Every run saves checkpoints and resumes from them",
}


def validate_callbacks(callbacks: Sequence[keras.callbacks.Callback]) -> None:
    """Raises `UserError` for a callback that would fail, or have no effect, in `train_model`."""
    for callback in callbacks:
        if not isinstance(callback, keras.callbacks.Callback):
            raise UserError(f"callbacks takes keras.callbacks.Callback objects, not {callback!r}.")
        for callback_class, advice in _UNSUPPORTED_CALLBACKS.items():
            if isinstance(callback, callback_class):
                raise UserError(
                    f"{callback_class.__name__} needs a Keras optimizer, and train_model has "
                    f"none. {advice}."
                )


class CallbackRunner:
    """Runs on the chief worker only.

    Args:
        callbacks: Their `model` becomes `model`.
        model: The model in training.
        initial_epoch: The number of validations before the run resumed.
    """

    def __init__(
        self, callbacks: Sequence[keras.callbacks.Callback], model: keras.Model, initial_epoch: int
    ) -> None:
        self._callbacks = keras.callbacks.CallbackList(list(callbacks), model=model)
        self._model, self._epoch, self._is_in_epoch = model, initial_epoch, False
        self._logs: dict[str, float] = {}

    @property
    def should_stop(self) -> bool:
        return bool(self._model.stop_training)

    def begin_training(self) -> None:
        self._model.stop_training = False
        self._callbacks.on_train_begin()

    def begin_step(self, step_index: int) -> None:
        if not self._is_in_epoch:
            self._is_in_epoch = True
            self._callbacks.on_epoch_begin(self._epoch)
        self._callbacks.on_train_batch_begin(step_index)

    def end_step(self, step_index: int, metrics: StepMetrics, learning_rate: float) -> None:
        token_count = max(metrics.token_count, 1)
        self._logs = {
            "loss": metrics.loss_sum / token_count,
            **{
                f"loss_{name}": total / token_count
                for name, total in metrics.extra_loss_sums.items()
            },
            "learning_rate": learning_rate,
            "gradient_norm": metrics.gradient_norm,
        }
        self._callbacks.on_train_batch_end(step_index, dict(self._logs))

    def end_epoch(self, metrics: Mapping[str, float]) -> None:
        """Keras's callbacks expect the prefix `val_` where the log has `validation_`."""
        self._logs |= {
            name.replace("validation_", "val_"): value
            for name, value in metrics.items()
            if name.startswith("validation_")
        }
        self._callbacks.on_epoch_end(self._epoch, dict(self._logs))
        self._epoch, self._is_in_epoch = self._epoch + 1, False

    def end_training(self) -> None:
        self._callbacks.on_train_end(dict(self._logs))
