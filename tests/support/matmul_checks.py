"""Compares the int8 matmul with NumPy: `matmul_checks.py EXPECTED_STEP`.

Run by `test_matmul.py`, with `NUMBA_CPU_FEATURES` set to the instruction set to test.
"""

import sys

import numba
import numpy as np

from keras_injection.decoding.cpu import matmul
from keras_injection.decoding.cpu.operations import apply_linear
from keras_injection.decoding.cpu.quantization import quantize_linear
from keras_injection.decoding.weights import AffineWeights

assert matmul._emit_step.__name__ == sys.argv[1]
rng = np.random.default_rng(0)
weight, bias = rng.normal(size=(128, 64)), rng.normal(size=128)
weight[0], weight[1] = 1, -1  # With inputs of 255, the largest sums of a pair.
linear = quantize_linear([AffineWeights(weight, bias)])
# Integers from 0 to 255 are quantized without error. 13 rows need both heights of tile.
inputs = rng.integers(0, 256, (13, 64)).astype("float32")
inputs[0], inputs[:, -2:] = 255, [0, 255]
outputs = numba.njit(lambda inputs, linear: apply_linear(inputs, linear, 0))(inputs - 3, linear)

integers = linear.weights[0].reshape(8, 16, 16, 4).transpose(0, 2, 1, 3).reshape(128, 64)
scales = linear.terms[0, 0, :, None].astype(float)
assert np.all(np.abs(integers * scales - weight) <= 0.5001 * scales)
np.testing.assert_allclose(outputs, (inputs - 3) @ (integers * scales).T + bias, 1e-6, 1e-4)
