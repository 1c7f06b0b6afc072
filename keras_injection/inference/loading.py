"""Opens a model for a command, and imports Keras only if the CPU engine cannot do the job."""

from pathlib import Path

from keras_injection.inference.text_translator import TextTranslator
from keras_injection.runtime.devices import configure_devices, may_use_gpu
from keras_injection.storage.model_archive import has_custom_layers


def select_model_module(path: Path | str, device: str, exact: bool) -> str:
    """The name of the module that `load_model` will import, for a command to import it quietly."""
    name = "translator" if _needs_keras(path, device, exact) else "cpu_translator"
    return f"{__package__}.{name}"


def load_model(path: Path | str, device: str, exact: bool) -> TextTranslator:
    """A `CpuTranslator`; or a `Translator` for `exact` results, a GPU or a custom layer."""
    if not _needs_keras(path, device, exact):
        from keras_injection.inference.cpu_translator import CpuTranslator

        return CpuTranslator(path)
    configure_devices(device)
    from keras_injection.inference.translator import load_translator

    return load_translator(path)


def _needs_keras(path: Path | str, device: str, exact: bool) -> bool:
    return may_use_gpu(device) or exact or has_custom_layers(Path(path))
