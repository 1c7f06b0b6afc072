"""The settings of the `translate` command."""

from dataclasses import dataclass, field
from pathlib import Path

from keras_injection.decoding.config import SearchConfig
from keras_injection.errors import UserError
from keras_injection.storage.run_directory import DEFAULT_RUN_DIR, RunDirectory


@dataclass(frozen=True)
class TranslateConfig:
    """Each field is a flag of `translate`, described in docs/translation.md."""

    model: Path | str = RunDirectory(DEFAULT_RUN_DIR).model_path
    source: str | None = None
    target: tuple[str, ...] = ()
    pivot: bool = False
    per_row: bool = False
    score: bool = False
    search: SearchConfig = field(default_factory=SearchConfig)
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.per_row and (self.source or self.target):
            raise UserError(
                "With --per_row, each line names its languages. Omit --source and --target."
            )
        if self.score and (self.pivot or self.search.n_best > 1 or len(self.target) > 1):
            raise UserError("--score takes one --target, and neither --pivot nor --n_best.")

    @property
    def is_exact(self) -> bool:
        """Whether the results must come from the unquantized model."""
        return self.score or self.search.exact
