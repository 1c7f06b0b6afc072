"""The training loop: load a batch, train on it, validate, log, save a checkpoint."""

import contextlib
import logging
import math
import signal
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

from keras_injection.errors import Interrupted
from keras_injection.pipelines.loading.data_loader import LoadedBatch, TrainingDataLoader
from keras_injection.runtime.signals import handle_stop_signals
from keras_injection.training.augmentation.augmenter import DataAugmenter
from keras_injection.training.augmentation.back_translation import BACK_TRANSLATION_START_PROGRESS
from keras_injection.training.callbacks import CallbackRunner
from keras_injection.training.checkpoints import CheckpointManager
from keras_injection.training.distribution.step import TrainingStep
from keras_injection.training.loss_scaling import LossScaler
from keras_injection.training.metrics_logger import MetricsLogger
from keras_injection.training.model_selection import BestModelSelector
from keras_injection.training.resolved_config import DropoutConfig, Intervals
from keras_injection.training.schedule import Budget, LearningRateSchedule
from keras_injection.training.softmax_sampling import CandidateSampler
from keras_injection.training.state import RunState
from keras_injection.training.update import StepHyperparameters
from keras_injection.training.validation_schedule import ValidationScheduler

_DEFAULT_CHECKPOINT_INTERVAL_SECONDS = 600

logger = logging.getLogger(__name__)


@dataclass(kw_only=True)
class TrainingLoop:
    """Every worker runs this. Only the chief writes, and has a `selector` and a `metrics_logger`.

    Attributes:
        callbacks: Has no callbacks on other workers than the chief.
        start_time: The `time.monotonic()` at which the run would have started, had it never been
            interrupted.
    """

    budget: Budget
    schedule: LearningRateSchedule
    dropout: DropoutConfig
    intervals: Intervals
    state: RunState
    data_loader: TrainingDataLoader
    augmenter: DataAugmenter
    candidate_sampler: CandidateSampler | None  # None with the full softmax.
    step: TrainingStep
    checkpoints: CheckpointManager
    selector: BestModelSelector | None
    metrics_logger: MetricsLogger | None
    callbacks: CallbackRunner
    start_time: float
    _step_start_time: float = field(init=False)

    def __post_init__(self) -> None:
        self.progress, self.workers = self.state.progress, self.step.devices.workers
        self.loss_scaler = LossScaler(self.state.loss_scale, self.step.devices.precision)
        self.validation_scheduler = ValidationScheduler(
            self.state.validation, self.budget, self.intervals.validate_every
        )
        self._last_checkpoint_seconds = self.progress.elapsed_seconds

    def run_until_finished(self) -> None:
        """Raises `Interrupted` after SIGTERM or SIGINT, once the checkpoint is saved."""
        if self.progress.finished_budget:
            self._extend_finished_run()
        with (
            _collect_stop_signals() as signals,
            contextlib.closing(self._load_batches()) as batches,
        ):
            self.callbacks.begin_training()
            self._step_start_time = time.monotonic()
            for loaded_batch in batches:
                metrics = self._train_on_batch(loaded_batch)
                is_stopping, is_final = self._synchronize_workers(signals)
                validating = is_final or (not is_stopping and self._is_validation_due())
                if validating:
                    metrics |= self._validate_model(is_final)
                    self.callbacks.end_epoch(metrics)
                    if is_final or self._should_stop_early():
                        self.progress.finished_budget = self.budget
                if self.metrics_logger:
                    self.metrics_logger.log_step(metrics, validating, is_stopping)
                if validating or is_stopping or self._is_checkpoint_due():
                    self._save_checkpoint()
                if self.progress.finished_budget or is_stopping:
                    break
            self._shut_down(signals)
            self.callbacks.end_training()

    def _load_batches(self) -> Generator[LoadedBatch]:
        """Reads a chunk, augments it with the current weights, then packs it."""
        chunks = self.data_loader.read_chunks(self.progress.data_position)
        with contextlib.closing(chunks):
            for chunk in chunks:
                yield from self.data_loader.pack_chunk(*self.augmenter.augment_chunk(chunk))

    def _train_on_batch(self, loaded_batch: LoadedBatch) -> dict[str, float]:
        """Takes one step, and returns its metrics by their names in the log."""
        progress = self.progress
        budget_fraction = self.budget.get_progress(progress.step, self._committed_seconds)
        if budget_fraction >= BACK_TRANSLATION_START_PROGRESS:
            self._start_back_translation()
        learning_rate = self._advance_schedule(budget_fraction)

        batch, candidates = loaded_batch.batch, None
        if self.candidate_sampler:
            batch, candidates = self.candidate_sampler.sample_candidates(
                loaded_batch.pairs, batch, progress.step
            )
        self.callbacks.begin_step(progress.step)
        previous_compilation_count = self.step.compilation_count
        step_metrics = self.step.train_on_batch(
            batch,
            progress.step,
            StepHyperparameters(learning_rate, progress.update_count + 1, self.loss_scaler.scale),
            training=progress.target_token_count >= self.dropout.start_token_count,
            candidates=candidates,
        )
        is_finite = math.isfinite(step_metrics.gradient_norm)
        progress.step += 1
        progress.update_count += is_finite
        progress.target_token_count += loaded_batch.real_token_count
        progress.data_position = loaded_batch.next_position
        self.loss_scaler.record_step(progress.step, is_finite)
        self.callbacks.end_step(progress.step - 1, step_metrics, learning_rate)

        step_start_time, self._step_start_time = self._step_start_time, time.monotonic()
        if self.metrics_logger:
            self.metrics_logger.record_loss(step_metrics)
            if self.step.compilation_count == previous_compilation_count:
                step_seconds = self._step_start_time - step_start_time
                self.metrics_logger.record_throughput(loaded_batch.real_token_count, step_seconds)
        metrics = {"learning_rate": learning_rate, "compilations": self.step.compilation_count}
        if is_finite:
            metrics["gradient_norm"] = step_metrics.gradient_norm
        return metrics

    def _advance_schedule(self, budget_fraction: float) -> float:
        """Returns the next step's learning rate."""
        progress = self.progress
        # The warmup factor never decreases, so an extended run returns to the peak learning rate.
        warmup_factor = self.schedule.get_warmup_factor(progress.step + 1, budget_fraction)
        progress.warmup_factor = max(progress.warmup_factor, warmup_factor)
        return self.schedule.get_learning_rate(progress.warmup_factor, budget_fraction)

    def _synchronize_workers(self, signals: list[int]) -> tuple[bool, bool]:
        """Adopts the chief's clock.

        Returns whether any worker has received a stop signal, and whether this step is the last.
        """
        self.progress.elapsed_seconds, signal_sum, should_stop = self.workers.all_reduce_sum(
            self._read_chief_clock(), max(signals, default=0), self.callbacks.should_stop
        )
        is_exhausted = self.budget.is_exhausted(self.progress.step, self._committed_seconds)
        return bool(signal_sum), is_exhausted or bool(should_stop)

    def _is_validation_due(self) -> bool:
        progress = self.progress
        return self.validation_scheduler.is_validation_due(progress.step, progress.elapsed_seconds)

    def _validate_model(self, is_final: bool) -> dict[str, float]:
        progress, metrics, seconds = self.progress, {}, 0.0
        if self.selector:
            start_time = time.monotonic()
            metrics = self.selector.validate_and_select(progress.step, is_final)
            seconds = time.monotonic() - start_time
        (seconds,) = self.workers.all_reduce_sum(seconds)
        self.validation_scheduler.record_validation(
            progress.step, progress.elapsed_seconds, seconds
        )
        return metrics

    def _should_stop_early(self) -> bool:
        """On a plateau, back-translation is started if it has not been, and training continues."""
        has_plateaued = self.selector is not None and self.selector.should_stop_early()
        plateau_sum, stop_sum = self.workers.all_reduce_sum(
            has_plateaued, self.callbacks.should_stop
        )
        if stop_sum:
            return True
        if not plateau_sum or self._start_back_translation():
            return False
        if self.selector:
            patience = self.selector.config.patience
            logger.info("Stopping early: no improvement in %d validations.", patience)
        return True

    def _start_back_translation(self) -> bool:
        """Returns whether it started now. New data may end a plateau, so early stopping resets."""
        has_started = self.augmenter.start_back_translation()
        if has_started and self.selector:
            self.selector.reset_early_stopping()
        return has_started

    def _extend_finished_run(self) -> None:
        progress = self.progress
        progress.finished_budget = None
        self.validation_scheduler.rebase_progress(progress.step, progress.elapsed_seconds)
        if self.selector:
            self.selector.reset_early_stopping()

    def _is_checkpoint_due(self) -> bool:
        if self.loss_scaler.is_overflowing:  # The current weights may be the cause.
            return False
        if self.intervals.checkpoint_every:
            return self.progress.step % self.intervals.checkpoint_every == 0
        seconds = self.progress.elapsed_seconds - self._last_checkpoint_seconds
        return seconds >= _DEFAULT_CHECKPOINT_INTERVAL_SECONDS

    def _save_checkpoint(self) -> None:
        if not self.workers.is_chief:
            return
        self.progress.elapsed_seconds = self._last_checkpoint_seconds = self._read_chief_clock()
        self.checkpoints.save_checkpoint(self.step.variables, self.state)
        self._step_start_time = time.monotonic()  # Throughput excludes validation and saving.

    def _shut_down(self, signals: list[int]) -> None:
        step, is_finished = self.progress.step, self.progress.finished_budget is not None
        if self.selector and not is_finished:
            # After the checkpoint, which matters more if SIGKILL follows the signal.
            self.selector.save_if_unvalidated(step)
            if self.selector.rebuild_missing_model(step, is_finished):
                self.checkpoints.save_checkpoint(self.step.variables, self.state)
        self.workers.all_reduce_sum(0)  # A barrier: no worker exits while the chief is writing.
        if not is_finished:
            raise Interrupted(
                f"Stopped and saved at step {step:,}. The same command resumes.",
                max(signals, default=signal.SIGTERM),
            )

    def _read_chief_clock(self) -> float:
        """The run's elapsed seconds on the chief, and 0 on other workers, for an all-reduce."""
        return time.monotonic() - self.start_time if self.workers.is_chief else 0.0

    @property
    def _committed_seconds(self) -> float:
        return self.progress.elapsed_seconds + self.validation_scheduler.reserved_seconds


@contextlib.contextmanager
def _collect_stop_signals() -> Iterator[list[int]]:
    """Defers SIGTERM and SIGINT, so that the current step can finish. A second SIGINT raises."""
    signals: list[int] = []

    def record_signal(signal_number: int, _frame: object) -> None:
        if signal_number == signal.SIGINT and signal_number in signals:
            raise KeyboardInterrupt
        signals.append(signal_number)

    with handle_stop_signals(record_signal):
        yield signals
