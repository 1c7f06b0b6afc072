"""Assembles the components of one run around its state, and trains it up to its budget."""

import contextlib
import logging
import math

from keras_injection.batching.sequences import TokenizedPairs
from keras_injection.inference.translator import Translator
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.pipelines.loading.data_loader import TrainingDataLoader
from keras_injection.storage.run_directory import RunDirectory
from keras_injection.training.augmentation.augmenter import DataAugmenter
from keras_injection.training.augmentation.back_translation import BackTranslator
from keras_injection.training.augmentation.denoising import Denoiser
from keras_injection.training.augmentation.text_augmentation import TextAugmenter
from keras_injection.training.callbacks import CallbackRunner
from keras_injection.training.checkpoints import CheckpointManager
from keras_injection.training.distribution.devices import DeviceConfig
from keras_injection.training.distribution.step import TrainingStep
from keras_injection.training.distribution.time_estimate import estimate_training_seconds
from keras_injection.training.initialization import apply_tuned_initialization
from keras_injection.training.loop import TrainingLoop
from keras_injection.training.metrics_logger import MetricsLogger
from keras_injection.training.model_selection import BestModelSelector
from keras_injection.training.preflight import check_equal_checkpoints
from keras_injection.training.resolved_config import ResolvedTrainingConfig
from keras_injection.training.softmax_sampling import CandidateSampler
from keras_injection.training.state import RunState
from keras_injection.training.token_counts import count_labels, smooth_counts
from keras_injection.training.validation import Validator

logger = logging.getLogger(__name__)


class TrainingRun:
    """The constructor and `restore_state` write nothing. `train_to_budget` needs the run's lock."""

    def __init__(
        self,
        config: ResolvedTrainingConfig,
        model: Translator,
        corpus: PreparedCorpus,
        devices: DeviceConfig,
        run_directory: RunDirectory,
    ) -> None:
        self.config, self.model, self.devices = config, model, devices
        self.run_directory, self.checkpoints = run_directory, CheckpointManager(run_directory.path)
        self.step = TrainingStep(model.backbone, config.step, devices)
        self.state = RunState()
        self.validator = None
        if devices.workers.is_chief:
            self.validator = Validator(
                model, corpus, config.augmentation.is_enabled, exact=config.is_bare
            )

    def restore_state(self) -> None:
        """Loads the newest checkpoint, if there is one."""
        self.state = self.checkpoints.restore_checkpoint(self.step.variables) or self.state
        step = self.state.progress.step
        check_equal_checkpoints(step, self.devices.workers, self.run_directory.path)
        if step:
            logger.info("Resuming from step %d.", step)

    def train_to_budget(self, corpus: PreparedCorpus, start_time: float) -> None:
        """
        Args:
            corpus: The corpus whose shards are read.
            start_time: The `time.monotonic()` from which this process counts towards the budget.
        """
        config, progress, selector = self.config, self.state.progress, self._create_selector()
        is_finished = progress.finished_budget is not None
        if selector and selector.rebuild_missing_model(progress.step, is_finished):
            self.checkpoints.save_checkpoint(self.step.variables, self.state)
        is_exhausted = config.budget.is_exhausted(progress.step, progress.elapsed_seconds)
        if is_exhausted or progress.finished_budget == config.budget:
            logger.info(
                "This run has ended, at step %d. A larger budget extends it.", progress.step
            )
            if selector and not is_finished:  # The budget was lowered after an interruption.
                selector.validate_and_select(progress.step, is_final=True)
                progress.finished_budget = config.budget
                self.checkpoints.save_checkpoint(self.step.variables, self.state)
            return

        data_loader = TrainingDataLoader(corpus, config.data_loader, config.augmentation.is_enabled)
        sample = data_loader.reader.read_buffer(0)
        if config.tunes_initialization and not progress.step:
            counts = count_labels(self.model.vocabulary, sample.targets)
            apply_tuned_initialization(
                self.model.backbone, smooth_counts(counts, self.model.seen_pieces)
            )
        candidate_sampler = None
        if config.softmax == "sampled":
            candidate_sampler = CandidateSampler(
                self.model.vocabulary, sample.targets, self.model.seen_pieces, config.seed
            )
        self._log_run_summary(data_loader.batch_tokens)
        with self._open_metrics_logger() as metrics_logger:
            TrainingLoop(
                budget=config.budget,
                schedule=config.schedule,
                dropout=config.dropout,
                intervals=config.intervals,
                state=self.state,
                data_loader=data_loader,
                augmenter=self._create_augmenter(corpus, sample),
                candidate_sampler=candidate_sampler,
                step=self.step,
                checkpoints=self.checkpoints,
                selector=selector,
                metrics_logger=metrics_logger,
                callbacks=self._create_callback_runner(),
                start_time=start_time - progress.elapsed_seconds,
            ).run_until_finished()
        if selector:
            model_step = self.state.selection.model_step
            logger.info("The best model, from step %d, is %s.", model_step, selector.model_path)

    def _create_selector(self) -> BestModelSelector | None:
        if not self.validator:
            return None
        return BestModelSelector(
            self.config.selection,
            self.state.selection,
            self.model,
            self.step.weights,
            self.validator,
            self.checkpoints,
            self.run_directory.model_path,
        )

    def _create_callback_runner(self) -> CallbackRunner:
        if not self.devices.workers.is_chief:
            return CallbackRunner((), self.model, initial_epoch=0)
        validation_count = sum(
            "validation_loss" in entry for entry in self.run_directory.read_log()
        )
        return CallbackRunner(self.config.callbacks, self.model, validation_count)

    def _create_augmenter(self, corpus: PreparedCorpus, sample: TokenizedPairs) -> DataAugmenter:
        seed, workers = self.config.seed, self.devices.workers
        text_augmenter = None
        if self.config.data_loader.masks_spans:
            text_augmenter = TextAugmenter(
                corpus.vocabulary, sample, corpus.max_sentence_length, seed
            )
        augmenter = DataAugmenter(
            self.config.augmentation,
            Denoiser(self.model.vocabulary, corpus.zero_shot_directions, seed),
            BackTranslator(
                self.model.engine,
                corpus,
                workers,
                self.state.back_translation,
                seed,
                self.config.augmentation.forward_translation,
            ),
            text_augmenter,
        )
        if self.config.model.is_fine_tuned:  # It translates well enough from the first step.
            augmenter.start_back_translation()
        return augmenter

    def _open_metrics_logger(self) -> contextlib.AbstractContextManager[MetricsLogger | None]:
        if not self.devices.workers.is_chief:
            return contextlib.nullcontext()
        metrics_logger = MetricsLogger(
            self.run_directory,
            self.state.metrics,
            self.state.progress,
            self.config.budget,
            self.config.intervals.log_every,
        )
        return contextlib.closing(metrics_logger)

    def _log_run_summary(self, batch_tokens: int) -> None:
        model_config, budget, progress = self.config.model, self.config.budget, self.state.progress
        logger.info(
            f"Model: {model_config.size}, {self.model.count_params():,} parameters, "
            f"{model_config.strategy}, {len(self.model.languages)} languages, "
            f"--zero_shot_aids={self.config.augmentation}"
        )
        minutes = (budget.max_minutes or math.inf) - progress.elapsed_seconds / 60
        if budget.max_steps:
            estimated_seconds = estimate_training_seconds(
                self.devices,
                model_config.parameter_count,
                model_config.architecture.hidden_dim,
                (budget.max_steps - progress.step) * batch_tokens,
            )
            minutes = min(minutes, estimated_seconds / 60)
        duration = f"{minutes / 60:.1f} hours" if minutes > 120 else f"{max(minutes, 1):.0f} min"
        logger.info(f"Budget: {budget}, {batch_tokens:,} tokens a step. Expect about {duration}.")
