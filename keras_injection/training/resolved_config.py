"""A `TrainingConfig` with every default filled in, in one typed part for each component."""

from dataclasses import dataclass

import keras

from keras_injection.models.architecture import Architecture
from keras_injection.pipelines.loading.config import DataLoaderConfig
from keras_injection.strategy import TagStrategy
from keras_injection.training.augmentation.config import AugmentationConfig
from keras_injection.training.distribution.step import StepConfig
from keras_injection.training.model_selection import SelectionConfig
from keras_injection.training.schedule import Budget, LearningRateSchedule


@dataclass(frozen=True)
class CorpusIdentity:
    fingerprint: str | None  # None only in a dry run that has no corpus.
    excluded_languages: tuple[str, ...]


@dataclass(frozen=True)
class ModelConfig:
    strategy: TagStrategy
    size: str
    ablation: str | None
    architecture: Architecture
    vocabulary_size: int
    feed_forward_class: type | None  # None selects the backbone's default.
    initial_model_digest: str | None = None  # The SHA-256 of `--init_from`.

    @property
    def parameter_count(self) -> int:
        return self.architecture.count_parameters(self.vocabulary_size)

    @property
    def is_fine_tuned(self) -> bool:
        return self.initial_model_digest is not None


@dataclass(frozen=True)
class DropoutConfig:
    rate: float
    start_token_count: int = 0  # Dropout applies after this many real target tokens.


@dataclass(frozen=True)
class Intervals:
    """In training steps. `None` selects the adaptive interval."""

    log_every: int
    validate_every: int | None
    checkpoint_every: int | None


@dataclass(frozen=True)
class ResolvedTrainingConfig:
    seed: int
    corpus: CorpusIdentity
    model: ModelConfig
    tunes_initialization: bool  # See `initialization.py`.
    dropout: DropoutConfig
    data_loader: DataLoaderConfig
    augmentation: AugmentationConfig
    softmax: str  # "sampled" or "full".
    step: StepConfig
    schedule: LearningRateSchedule
    budget: Budget
    selection: SelectionConfig
    intervals: Intervals
    callbacks: tuple[keras.callbacks.Callback, ...]
    is_bare: bool  # The paper's method: no masked spans or text augmentation, and raw scoring.
