"""Writes training metrics to `log.jsonl`, TensorBoard and the progress bar."""

import contextlib
import errno
import json
import math
import os
from collections.abc import Iterator, Mapping

import tensorflow as tf

from keras_injection.storage.files import write_text
from keras_injection.storage.run_directory import RunDirectory
from keras_injection.training.progress_bar import ProgressBar
from keras_injection.training.schedule import Budget
from keras_injection.training.state import MetricsState, TrainingProgress
from keras_injection.training.update import StepMetrics


class MetricsLogger:
    """Runs on the chief worker only. It writes `state`, and only reads `progress`."""

    def __init__(
        self,
        run_directory: RunDirectory,
        state: MetricsState,
        progress: TrainingProgress,
        budget: Budget,
        log_every: int,
    ) -> None:
        self.state, self.progress, self.budget, self.log_every = state, progress, budget, log_every
        self.log_path = run_directory.log_path
        self.tensorboard_directory = str(run_directory.path / "tensorboard")
        self.initial_step = progress.step
        # The steps after the checkpoint are about to be repeated, so their entries are dropped.
        entries = [entry for entry in run_directory.read_log() if entry["step"] <= progress.step]
        write_text(self.log_path, "".join(json.dumps(entry) + "\n" for entry in entries))
        self.loss: float | None = entries[-1]["loss"] if entries else None
        with self._translate_disk_errors():
            self.summary_writer = tf.summary.create_file_writer(self.tensorboard_directory)
        self.progress_bar = ProgressBar()

    @property
    def tokens_per_second(self) -> float:
        state, progress = self.state, self.progress
        if state.timed_seconds:
            return state.timed_token_count / state.timed_seconds
        if progress.elapsed_seconds:
            return progress.target_token_count / progress.elapsed_seconds
        return 0.0

    def record_loss(self, step_metrics: StepMetrics) -> None:
        if math.isfinite(step_metrics.gradient_norm):
            self.state.loss_sum += step_metrics.loss_sum
            self.state.loss_token_count += int(step_metrics.token_count)
            totals = self.state.extra_loss_sums
            for name, loss_sum in step_metrics.extra_loss_sums.items():
                totals[name] = totals.get(name, 0.0) + loss_sum

    def record_throughput(self, token_count: int, seconds: float) -> None:
        self.state.timed_token_count += token_count
        self.state.timed_seconds += seconds

    def log_step(self, metrics: Mapping[str, float], validated: bool, is_stopping: bool) -> None:
        """Called after every step. Writes an entry if one is due, and updates the progress bar."""
        step = self.progress.step
        is_first_step = step == self.initial_step + 1
        if is_first_step and self.initial_step:
            metrics = {**metrics, "resumed_from": self.initial_step}
        is_periodic = validated or step % self.log_every == 0
        if is_periodic or is_first_step or is_stopping:
            self._write_entry(metrics)
            self._print_validation_scores(metrics)
        # Only periodic entries reset the mean, so an interruption does not change later entries.
        if is_periodic:
            self.state.loss_sum, self.state.loss_token_count = 0.0, 0
            self.state.extra_loss_sums = {}
        self._update_progress_bar()

    def close(self) -> None:
        self.progress_bar.close()
        with self._translate_disk_errors():
            self.summary_writer.close()

    def _write_entry(self, metrics: Mapping[str, float]) -> None:
        progress = self.progress
        if self.state.loss_token_count:
            self.loss = self.state.loss_sum / self.state.loss_token_count
        entry = {
            "step": progress.step,
            "loss": self.loss,
            **{
                f"loss_{name}": loss_sum / self.state.loss_token_count
                for name, loss_sum in self.state.extra_loss_sums.items()
            },
            "target_tokens": progress.target_token_count,
            "target_tokens_per_second": round(self.tokens_per_second, 1),
            "seconds": round(progress.elapsed_seconds, 2),
            "skipped_steps": progress.step - progress.update_count,
            **metrics,
        }
        with self.log_path.open("a", encoding="utf-8") as log_file:
            log_file.write(json.dumps(entry) + "\n")
        with self._translate_disk_errors(), self.summary_writer.as_default(progress.step):
            for name, value in entry.items():
                if value is not None and name != "step":
                    tf.summary.scalar(name, value)

    def _print_validation_scores(self, metrics: Mapping[str, float]) -> None:
        for prefix in ("validation", "averaged"):
            if f"{prefix}_loss" in metrics:
                loss, chrf = metrics[f"{prefix}_loss"], metrics[f"{prefix}_chrf"]
                message = f"Step {self.progress.step:,}: {prefix} loss {loss:.3f}, chrF {chrf:.1f}"
                if (zero_shot_chrf := metrics.get(f"{prefix}_zero_shot_chrf")) is not None:
                    message += f", zero-shot chrF {zero_shot_chrf:.1f}"
                self.progress_bar.log_message(message)

    def _update_progress_bar(self) -> None:
        step, seconds = self.progress.step, self.progress.elapsed_seconds
        # With both limits, the bar follows the one that is nearer.
        time_fraction = seconds / 60 / (self.budget.max_minutes or math.inf)
        fraction = min(max(self.budget.get_progress(step, seconds), time_fraction), 1.0)
        loss = "" if self.loss is None else f"loss {self.loss:.3f}, "
        status = f"step {step:,}, {loss}{self.tokens_per_second:,.0f} tokens/s"
        self.progress_bar.set_progress(fraction, status)

    @contextlib.contextmanager
    def _translate_disk_errors(self) -> Iterator[None]:
        """TensorFlow raises the same error for a full disk as for exhausted memory."""
        try:
            yield
        except (tf.errors.ResourceExhaustedError, tf.errors.OutOfRangeError) as error:
            message = os.strerror(errno.ENOSPC)
            raise OSError(errno.ENOSPC, message, self.tensorboard_directory) from error
