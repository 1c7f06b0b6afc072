"""The configuration of `eval`. Importing this module does not import Keras."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from keras_injection.decoding.config import SearchConfig
from keras_injection.errors import UserError
from keras_injection.storage.run_directory import DEFAULT_RUN_DIR

SPLITS = ("test", "validation")


@dataclass(frozen=True)
class EvaluationConfig:
    """Each field is a flag of `eval`, described in docs/evaluation.md."""

    run_dir: Path | str = DEFAULT_RUN_DIR
    data_dir: Path | str | None = None
    split: str = "test"
    corpus: tuple[str, ...] = ()
    language_map: Mapping[str, str] = field(default_factory=dict)
    directions: tuple[str, ...] = ()
    max_sentences: int | None = None
    pivot: bool = False
    output_dir: Path | str | None = None
    search: SearchConfig = field(default_factory=SearchConfig)
    encoding: str = "utf-8"
    device: str = "auto"
    compare: Path | str | None = None

    def __post_init__(self) -> None:
        if self.max_sentences is not None and self.max_sentences < 1:
            raise UserError(f"--max_sentences must be at least 1, not {self.max_sentences}.")
        if self.split not in SPLITS:
            raise UserError(f"--split must be one of {', '.join(SPLITS)}, not {self.split}.")
        if self.corpus and (self.data_dir or self.split != "test"):
            raise UserError("--corpus replaces the prepared corpus: omit --data_dir and --split.")

    @property
    def output_directory(self) -> Path:
        """`output_dir`, or by default `eval` in the run directory."""
        return Path(self.output_dir or Path(self.run_dir, "eval"))
