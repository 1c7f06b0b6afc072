"""XLA's CPU flags. XLA has one set for the process, so each change here is scoped and restored."""

import contextlib
import os
from collections.abc import Iterator

import tensorflow as tf

from keras_injection.runtime.cpu import has_bfloat16

# XLA reads `XLA_FLAGS` at its first compilation. If they include this flag, it reads them again at
# every later compilation.
_REREAD_FLAGS = "--xla_flags_reset=true"


def initialize_xla(on_gpu: bool) -> None:
    """Runs a first compilation. On a CPU, this also enables `use_onednn_matmuls`."""
    _apply_xla_flags("" if on_gpu else _REREAD_FLAGS)


@contextlib.contextmanager
def use_onednn_matmuls(on_gpu: bool) -> Iterator[None]:
    """Makes functions that are compiled in this context run their matmuls through oneDNN.

    XLA's default kernels are three times slower on the matmuls that compute weight gradients. But
    XLA also fuses activations into oneDNN's matmuls, and then computes incorrect gradients for SiLU
    and ELU. A user's layer must therefore not be compiled in this context.
    """
    # TensorFlow enables oneDNN on CPUs with bfloat16. Without it, the flags would halve the speed.
    if on_gpu or not has_bfloat16() or os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "0":
        yield
        return
    _set_onednn_flags(enabled=True)
    try:
        yield
    finally:
        _set_onednn_flags(enabled=False)


def _set_onednn_flags(enabled: bool) -> None:
    value, sign = ("true", "-") if enabled else ("false", "+")
    _apply_xla_flags(
        f"--xla_cpu_use_onednn={value} --xla_cpu_experimental_onednn_custom_call={value} "
        f"--xla_cpu_experimental_ynn_fusion_type={sign}individual_dot"
    )


def _apply_xla_flags(flags: str) -> None:
    """Makes XLA read `flags`, by compiling a trivial function.

    The user's `XLA_FLAGS` take precedence, and are restored so that no subprocess inherits `flags`.
    """
    user_flags = os.environ.get("XLA_FLAGS")
    os.environ["XLA_FLAGS"] = f"{flags} {user_flags or ''}"
    try:
        # Calling the concrete function avoids TensorFlow's warning about frequent retracing.
        operand, function = tf.ones(2), tf.function(tf.exp, jit_compile=True, autograph=False)
        function.get_concrete_function(operand)(operand).numpy()
    finally:
        if user_flags is None:
            del os.environ["XLA_FLAGS"]
        else:
            os.environ["XLA_FLAGS"] = user_flags
