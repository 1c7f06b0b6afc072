"""The public training configuration. `resolution.py` fills in its unset fields."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keras_injection.errors import UserError
from keras_injection.models.architecture import ABLATIONS, SIZES, Dimensions
from keras_injection.runtime.devices import DEVICE_CHOICES
from keras_injection.storage.run_directory import DEFAULT_RUN_DIR
from keras_injection.strategy import TagStrategy

# The values of `--zero_shot_aids`: online back-translation, and denoising autoencoding.
AUGMENTATION_NAMES = ("bridge", "denoise")
CHOICES = {
    "size": tuple(SIZES),
    "ablation": tuple(ABLATIONS),
    "optimizer": ("muon", "adamw"),
    "softmax": ("sampled", "full"),
    "select_by": ("chrf", "loss"),
    "device": DEVICE_CHOICES,
    "precision": ("float32", "bfloat16", "float16"),
}
_POSITIVE_FIELDS = (
    *("max_steps", "max_minutes", "batch_tokens", "batch_pairs", "learning_rate", "temperature"),
    *("log_every", "validate_every", "average_last", "checkpoint_every", "cpu_replicas"),
    *("accumulation_steps", *Dimensions._fields),
)
_NON_NEGATIVE_FIELDS = ("seed", "warmup_steps", "weight_decay", "clip_norm", "patience")


@dataclass(frozen=True)
class TrainingConfig:
    """Each field is a flag of `train`, described in docs/training.md.

    A field that is `None` gets a default for the corpus, the devices and the size. When a run
    resumes, its architecture and hyperparameters default to the values in `run.json`.

    Three fields have no flag, and are described in docs/python.md:

    - `feed_forward_class` replaces `TagInjectedFeedForward` in every block.
    - `extra_losses` maps names to functions from `HiddenStates` to a scalar loss term.
    - `callbacks` are Keras callbacks.
    """

    data_dir: Path | str | None = None
    run_dir: Path | str = DEFAULT_RUN_DIR

    strategy: TagStrategy | str | None = None
    size: str | None = None
    ablation: str | None = None
    encoder_injected_layers: tuple[int, ...] | None = None
    decoder_injected_layers: tuple[int, ...] | None = None
    feed_forward_class: type | None = None
    init_from: Path | str | None = None

    max_steps: int | None = None
    max_minutes: float | None = None

    seed: int = 1
    batch_tokens: int | None = None
    batch_pairs: int | None = None
    optimizer: str | None = None
    learning_rate: float | None = None
    warmup_steps: int | None = None
    decay_share: float = 0.5
    weight_decay: float | None = None
    dropout: float | None = None
    label_smoothing: float = 0.1
    clip_norm: float = 1.0
    temperature: float = 2.0
    zero_shot_aids: str = ",".join(AUGMENTATION_NAMES)

    validate_every: int | None = None
    select_by: str = "chrf"
    patience: int = 5
    average_last: int = 3
    checkpoint_every: int | None = None
    log_every: int = 50

    device: str = "auto"
    precision: str | None = None
    cpu_replicas: int = 1
    accumulation_steps: int | None = None

    without_languages: tuple[str, ...] = ()
    same_batches: bool = False
    bare: bool = False

    hidden_dim: int | None = None
    intermediate_dim: int | None = None
    num_heads: int | None = None
    num_encoder_layers: int | None = None
    num_decoder_layers: int | None = None
    softmax: str | None = None
    forward_translation: float | None = None
    extra_losses: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict, hash=False)
    callbacks: Sequence[Any] = ()

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            self._validate_fields([name], f"one of {', '.join(choices)}", choices.__contains__)
        self._validate_fields(_POSITIVE_FIELDS, "above 0", lambda value: 0 < value < math.inf)
        self._validate_fields(
            _NON_NEGATIVE_FIELDS, "0 or more", lambda value: 0 <= value < math.inf
        )
        self._validate_fields(
            ["dropout", "label_smoothing"], "0 or more and below 1", lambda value: 0 <= value < 1
        )
        self._validate_fields(
            ["decay_share", "forward_translation"], "from 0 to 1", lambda value: 0 <= value <= 1
        )
        if self.strategy is not None:
            TagStrategy.parse(self.strategy)
        parse_augmentation_names(self.zero_shot_aids)
        if not isinstance(self.extra_losses, Mapping) or not all(
            isinstance(name, str) and name.isidentifier() and callable(function)
            for name, function in self.extra_losses.items()
        ):
            raise UserError(
                "extra_losses must map identifiers to functions, as in {'alignment': "
                f"compute_alignment_loss}}; found {self.extra_losses!r}."
            )

    @property
    def dimensions(self) -> Dimensions:
        return Dimensions(*(getattr(self, name) for name in Dimensions._fields))

    @property
    def is_paper_size(self) -> bool:
        """Whether the flags select the size `paper`, which `ablation` does if `size` is unset."""
        return self.size == "paper" or bool(self.ablation and not self.size)

    def _validate_fields(
        self, names: Iterable[str], rule: str, is_valid: Callable[[Any], bool]
    ) -> None:
        for name in names:
            if (value := getattr(self, name)) is not None and not is_valid(value):
                raise UserError(f"--{name} must be {rule}, not {value}.")


def parse_augmentation_names(text: str) -> tuple[str, ...]:
    """Parses the value of `--zero_shot_aids`.

    >>> parse_augmentation_names("Denoise, bridge"), parse_augmentation_names("none")
    (('bridge', 'denoise'), ())
    """
    names = {name.strip() for name in text.lower().split(",")}
    if names != {"none"} and not names <= set(AUGMENTATION_NAMES):
        raise UserError(
            f"--zero_shot_aids must be none, or some of {','.join(AUGMENTATION_NAMES)}; not {text}."
        )
    return tuple(name for name in AUGMENTATION_NAMES if name in names)
