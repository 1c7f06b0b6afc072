"""How Numba compiles the kernels, and caches their machine code on disk."""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

from keras_injection.layers.constants import LAYER_NORM_EPSILON
from keras_injection.text.vocabulary import MAX_POSITIONS

logger = logging.getLogger(__name__)

_compile: Any = functools.partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)

# For functions that only other kernels call. Kernels do not check array bounds.
kernel: Callable[[Callable[..., Any]], Any] = _compile(no_cpython_wrapper=True)
# Numba compiles a kernel again for each integer type, and for each literal, that it is called with.
to_int64: Any = np.int64


def compile_entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a kernel callable from Python. It releases the GIL, and compiles on the first call.

    Numba invalidates its cache only if the entry point's own file changes, but it also keys the
    cache on closure variables. So `function` should have `compute_source_digest()` in its closure.
    """
    dispatcher = _compile(function, nogil=True)
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        logger.warning(
            "No cache directory is writable, so every process compiles the CPU engine again. "
            "Set NUMBA_CACHE_DIR to a writable directory."
        )
    return dispatcher


def compute_source_digest() -> str:
    """A hash of the files that define the kernels, and of the constants that they use."""
    directory = Path(__file__).parent
    paths = [*sorted(directory.glob("*.py")), directory.with_name("rules.py")]
    content = [*(path.read_bytes() for path in paths), LAYER_NORM_EPSILON, MAX_POSITIONS]
    return hashlib.sha256(repr(content).encode()).hexdigest()
