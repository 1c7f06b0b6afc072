"""Reads and validates a `.keras` archive without importing Keras."""

import contextlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from keras_injection.errors import UserError
from keras_injection.storage.format_version import check_format_version
from keras_injection.storage.migrations import migrate_model_config

FORMAT_VERSION = 2
REGISTERED_NAME = "keras_injection>Translator"
VOCABULARY_ASSET = "vocabulary.spm"
SEEN_TOKENS_ASSET = "seen_pieces.npy"
_BUILT_IN_FEED_FORWARD = "keras_injection>TagInjectedFeedForward"
# What `zipfile`, `json`, h5py, NumPy and SentencePiece raise for invalid content.
_CONTENT_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(AttributeError, LookupError, TypeError, ValueError),
)


class CorruptModelError(UserError):
    """The file at `path` is not a readable `.keras` archive."""

    def __init__(self, path: Path, cause: object) -> None:
        # Unpickling, as in a parent process, calls the constructor with these arguments.
        super().__init__(path, str(cause))

    def __str__(self) -> str:
        path, cause = self.args
        return (
            f"{path} is not a valid .keras model: it is truncated, corrupt or another type of "
            f"file ({cause}). Copy it again from its run directory."
        )


@dataclass(frozen=True)
class ModelMetadata:
    """A saved model's language codes, serialized SentencePiece model and `Translator` config."""

    languages: tuple[str, ...]
    vocabulary_proto: bytes = field(repr=False)
    config: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)


def read_model_metadata(path: Path) -> ModelMetadata:
    """Raises `UserError` unless `path` is a saved `Translator` in a supported format version."""
    with open_archive(path) as archive:
        config = _get_translator_config(json.loads(archive.read("config.json")), path)
        return ModelMetadata(
            languages=tuple(config["languages"]),
            vocabulary_proto=archive.read(f"assets/{VOCABULARY_ASSET}"),
            config=migrate_model_config(config),
        )


def has_custom_layers(path: Path) -> bool:
    """Whether the model at `path` has a user's feed-forward class, which only Keras can run."""
    config = read_model_metadata(path).config
    return config.get("backbone", {}).get("feed_forward_class") != _BUILT_IN_FEED_FORWARD


@contextlib.contextmanager
def open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """An error that invalid content causes in this context becomes a `CorruptModelError`."""
    if not path.is_file():
        raise UserError(f"There is no model file at {path}. `train` writes RUN/model.keras.")
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except UserError:
            raise
        except _CONTENT_ERRORS as error:
            raise CorruptModelError(path, error) from error


def unpack_seen_tokens(content: bytes, vocabulary_size: int) -> np.ndarray:
    """Reads `SEEN_TOKENS_ASSET`, which has a bit for each language and token."""
    return np.unpackbits(np.load(io.BytesIO(content)), axis=1, count=vocabulary_size)


class StoredBackbone:
    """The backbone's variables in the HDF5 file of an archive, which is the same on every backend.

    Keras stores a layer under its attribute name, and the layers of a list under their class's
    name, with a suffix from the second on: `block`, `block_1`, and so on.
    """

    def __init__(self, archive: zipfile.ZipFile) -> None:
        import h5py

        # h5py seeks, which disables the checksum test of a read.
        if name := archive.testzip():
            raise zipfile.BadZipFile(f"wrong checksum of {name}")
        self._group = h5py.File(archive.open("model.weights.h5"))["backbone"]
        self.depths = len(self._group["encoder_blocks"]), len(self._group["decoder_blocks"])

    def read_variables(self, path: tuple[str | int, ...]) -> list[np.ndarray]:
        """The float32 variables of the layer at `path`, without those of its sublayers."""
        group = self._group
        for key in path:
            if isinstance(key, int):
                key = min(group) + (f"_{key}" if key else "")
            group = group[key]
        variables = group.get("vars", {})
        return [_read_float32(variables[str(index)]) for index in range(len(variables))]


def _read_float32(dataset: Any) -> np.ndarray:
    array = dataset[()]
    if array.dtype.kind == "V":  # HDF5 has no bfloat16, which is the upper half of a float32.
        return (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.float32, copy=False)


def check_model_format_version(version: int) -> None:
    check_format_version(version, FORMAT_VERSION, "This model")


def _get_translator_config(serialized_model: dict[str, Any], path: Path) -> dict[str, Any]:
    if serialized_model.get("registered_name") != REGISTERED_NAME:
        raise UserError(
            f"{path} contains a {serialized_model.get('class_name')} from another library, not a "
            "keras_injection Translator. Use a model.keras written by `train`."
        )
    check_model_format_version(serialized_model["config"]["format_version"])
    return serialized_model["config"]
