"""Selects the CPU or the GPUs on any Keras backend. Importing this module loads no framework."""

import contextlib
import logging
import os
import shutil
import sys

from keras_injection.errors import UserError

DEVICE_CHOICES = ("auto", "cpu", "gpu")

_CUDA_PACKAGES = {"tensorflow": "tensorflow[and-cuda]", "jax": "jax[cuda]", "torch": "torch"}

logger = logging.getLogger(__name__)


def may_use_gpu(device: str) -> bool:
    """Whether `configure_devices(device)` could select a GPU. This imports no framework.

    With "auto", that needs an NVIDIA or AMD driver, and GPUs that the environment does not hide.
    """
    _validate_device(device)
    if device != "auto":
        return device == "gpu"
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and any(map(shutil.which, ("nvidia-smi", "rocm-smi")))


def configure_devices(device: str) -> bool:
    """Applies `--device`, and returns whether computation will run on a GPU.

    "auto" selects the GPUs that the backend can use, or else the CPU. "gpu" raises `UserError` if
    there is none. GPU memory is allocated on demand, so that processes can share a GPU.

    TensorFlow and JAX fix their devices when the first tensor is created, and Keras fixes PyTorch's
    when it is imported. Call this earlier: a later call cannot change them.
    """
    _validate_device(device)
    if device == "cpu" and "keras" not in sys.modules:
        os.environ["KERAS_TORCH_DEVICE"] = "cpu"
    import keras

    backend = keras.backend.backend()
    if backend == "tensorflow":
        on_gpu = _configure_tensorflow(allow_gpu=device != "cpu")
    elif backend == "jax":
        on_gpu = _configure_jax(allow_gpu=device != "cpu")
    else:
        on_gpu = not keras.ops.zeros(1).is_cpu
    if device == "cpu" and on_gpu:
        logger.warning(
            f"--device=cpu cannot hide the GPUs: the {backend} backend has already initialized "
            "them. Set CUDA_VISIBLE_DEVICES=-1 before starting the process."
        )
    if device == "gpu" and not on_gpu:
        raise UserError(
            f"--device=gpu needs a GPU, and the {backend} backend finds none. Check the driver "
            "with nvidia-smi and install the CUDA libraries with "
            f"`pip install '{_CUDA_PACKAGES[backend]}'`, or use --device=cpu."
        )
    return on_gpu


def _validate_device(device: str) -> None:
    if device not in DEVICE_CHOICES:
        raise UserError(f"--device must be one of {', '.join(DEVICE_CHOICES)}, not {device}.")


def _configure_tensorflow(allow_gpu: bool) -> bool:
    import tensorflow as tf

    # Both settings raise RuntimeError once TensorFlow has initialized its devices.
    with contextlib.suppress(RuntimeError):
        if not allow_gpu:
            tf.config.set_visible_devices([], "GPU")
        for gpu in tf.config.get_visible_devices("GPU"):
            # A caller's own memory limits exclude memory growth.
            if not tf.config.get_logical_device_configuration(gpu):
                tf.config.experimental.set_memory_growth(gpu, True)
    return bool(tf.config.get_visible_devices("GPU"))


def _configure_jax(allow_gpu: bool) -> bool:
    import jax

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if not allow_gpu:
        jax.config.update("jax_platforms", "cpu")
    return jax.default_backend() == "gpu"
