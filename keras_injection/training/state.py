"""The state of a run, apart from the weights and the optimizer's moments.

Each part is written by one component. All of them are stored in a checkpoint's `state.json`, and
with the seed they determine the data order and the dropout masks of a resumed run.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from keras_injection.pipelines.loading.position import DataPosition
from keras_injection.training.schedule import Budget


@dataclass
class TrainingProgress:
    """Written by `TrainingLoop`. A run that needs no more steps is finished by `TrainingRun`."""

    step: int = 0
    update_count: int = 0  # Steps whose gradient was finite.
    target_token_count: int = 0  # Of real pairs.
    data_position: DataPosition = field(default_factory=DataPosition)
    warmup_factor: float = 0.0
    elapsed_seconds: float = 0.0  # Over all restarts.
    finished_budget: Budget | None = None  # The budget under which the run finished, if it has.


@dataclass
class LossScaleState:
    """Written by `LossScaler`."""

    scale: float = 2.0**10
    consecutive_finite_steps: int = 0
    consecutive_nonfinite_steps: int = 0


@dataclass
class BackTranslationState:
    """Written by `BackTranslator`. The lists describe the current chunk's back-translations."""

    active: bool = False
    token_ids: list[list[int]] = field(default_factory=list)
    reconstruction_losses: list[int] = field(default_factory=list)  # Millinats per token.


@dataclass
class MetricsState:
    """Written by `MetricsLogger`."""

    # For the throughput, over the steps that included no compilation.
    timed_token_count: int = 0
    timed_seconds: float = 0.0
    # For the mean loss, since the last periodic log entry.
    loss_sum: float = 0.0
    loss_token_count: int = 0
    extra_loss_sums: dict[str, float] = field(default_factory=dict)


@dataclass
class ValidationState:
    """Written by `ValidationScheduler`. It describes the most recent validation."""

    step: int = 0
    progress: float = 0.0
    duration_seconds: float = 0.0


@dataclass
class SelectionState:
    """Written by `BestModelSelector`."""

    # For early stopping.
    best_score: float | None = None
    validations_since_best: int = 0
    # Of `model.keras`. Its score is below `best_score` if the best model was deleted and was not
    # recoverable.
    model_score: float | None = None
    model_step: int = 0
    snapshot_steps: list[int] = field(default_factory=list)
    # Set by a migration if `best_score` used other direction weights than `Validator` does.
    needs_rescoring: bool = False


@dataclass(frozen=True)
class RunState:
    progress: TrainingProgress = field(default_factory=TrainingProgress)
    loss_scale: LossScaleState = field(default_factory=LossScaleState)
    back_translation: BackTranslationState = field(default_factory=BackTranslationState)
    metrics: MetricsState = field(default_factory=MetricsState)
    validation: ValidationState = field(default_factory=ValidationState)
    selection: SelectionState = field(default_factory=SelectionState)


def serialize_state(state: RunState) -> dict[str, Any]:
    """The keys are the field names, so renaming a field needs a new checkpoint format version."""
    return asdict(state)


def parse_state(stored: Mapping[str, Any]) -> RunState:
    """Reads `state.json` in the current format. Raises `KeyError` if a key is missing."""
    progress, loss_scale = stored["progress"], stored["loss_scale"]
    back_translation, metrics = stored["back_translation"], stored["metrics"]
    validation, selection = stored["validation"], stored["selection"]
    finished_budget = progress["finished_budget"]
    return RunState(
        TrainingProgress(
            step=progress["step"],
            update_count=progress["update_count"],
            target_token_count=progress["target_token_count"],
            data_position=DataPosition(*progress["data_position"]),
            warmup_factor=progress["warmup_factor"],
            elapsed_seconds=progress["elapsed_seconds"],
            finished_budget=Budget(*finished_budget) if finished_budget else None,
        ),
        LossScaleState(
            scale=loss_scale["scale"],
            consecutive_finite_steps=loss_scale["consecutive_finite_steps"],
            consecutive_nonfinite_steps=loss_scale["consecutive_nonfinite_steps"],
        ),
        BackTranslationState(
            active=back_translation["active"],
            token_ids=back_translation["token_ids"],
            reconstruction_losses=back_translation["reconstruction_losses"],
        ),
        MetricsState(
            timed_token_count=metrics["timed_token_count"],
            timed_seconds=metrics["timed_seconds"],
            loss_sum=metrics["loss_sum"],
            loss_token_count=metrics["loss_token_count"],
            extra_loss_sums=metrics["extra_loss_sums"],
        ),
        ValidationState(
            step=validation["step"],
            progress=validation["progress"],
            duration_seconds=validation["duration_seconds"],
        ),
        SelectionState(
            best_score=selection["best_score"],
            validations_since_best=selection["validations_since_best"],
            model_score=selection["model_score"],
            model_step=selection["model_step"],
            snapshot_steps=selection["snapshot_steps"],
            needs_rescoring=selection["needs_rescoring"],
        ),
    )
