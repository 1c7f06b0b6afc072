"""The CPU engine: int8 inference in kernels that Numba compiles for this CPU. It needs no Keras.

| Module | Job |
|---|---|
| `engine`, `batches` | Batches, threads and the output layers, in NumPy |
| `search`, `beams` | Beam search and scoring of one batch |
| `transformer`, `attention`, `operations` | The encoder and the decoder |
| `quantization` | The int8 weights and their memory layout |
| `matmul`, `vectors` | SIMD instructions, which Numba's Python cannot express |

Every row of every operation is computed independently, in a fixed order and without padding to
other rows' lengths. So results are batch-invariant, and independent of the thread count.
"""
