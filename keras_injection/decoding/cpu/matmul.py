"""One tile of a uint8 × int8 matmul, whose int32 sums stay in registers.

The basic step multiplies four consecutive inputs of one row with the four matching weights of each
of several columns, and adds the four products to that column's sum. VNNI has one instruction for
it and AVX2 three. The sums are exact, so every instruction set gives the same result.
"""

import itertools
from typing import Any, NamedTuple

import llvmlite.binding
import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils

from keras_injection.decoding.cpu.vectors import (
    INT32,
    Emitter,
    emit_broadcast,
    emit_call,
    emit_multiply_add,
    emit_shuffle,
    intrinsic,
)

# A kernel is stored as (columns / PANEL_COLUMNS, inputs / GROUP_SIZE, PANEL_COLUMNS, GROUP_SIZE).
PANEL_COLUMNS, GROUP_SIZE = 16, 4
TILE_ROWS = 5
_INT16 = ir.IntType(16)


def _emit_vnni_step(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}"
    return emit_call(builder, name, sums.type, sums, inputs, weights)


def _emit_avx2_step(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """`quantize_linear` bounds the weights so that the int16 sums of pairs cannot saturate."""
    pairs_type = ir.VectorType(_INT16, 16)
    pairs = emit_call(builder, "llvm.x86.avx2.pmadd.ub.sw", pairs_type, inputs, weights)
    groups = emit_call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, pairs, pairs_type([1] * 16))
    return builder.add(sums, groups)


def _emit_portable_step(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    def add_pairs(vector: Any) -> Any:
        even, odd = (emit_shuffle(builder, vector, range(i, vector.type.count, 2)) for i in (0, 1))
        return builder.add(even, odd)

    products_type = ir.VectorType(_INT16, inputs.type.count)
    products = builder.mul(
        builder.zext(inputs, products_type), builder.sext(weights, products_type)
    )
    pairs = builder.sext(add_pairs(products), ir.VectorType(INT32, 2 * sums.type.count))
    return builder.add(sums, add_pairs(pairs))


class _InstructionSet(NamedTuple):
    emit_step: Emitter
    lane_count: int  # The int32 sums in a register.
    tile_columns: int  # As many as keep the sums of `TILE_ROWS` rows in registers.


def _choose_instruction_set() -> _InstructionSet:
    features = vars(numba.config)["CPU_FEATURES"]  # From NUMBA_CPU_FEATURES, or None.
    if features is None:
        features = llvmlite.binding.get_host_cpu_features().flatten()
    options = {
        "+avx512vnni": _InstructionSet(_emit_vnni_step, 16, 64),
        "+avxvnni": _InstructionSet(_emit_vnni_step, 8, 16),
        "+avx2": _InstructionSet(_emit_avx2_step, 8, 16),
    }
    supported = (option for name, option in options.items() if name in features.split(","))
    return next(supported, _InstructionSet(_emit_portable_step, 4, 16))


_emit_step, _LANE_COUNT, TILE_COLUMNS = _choose_instruction_set()
_SUMS, _FLOATS = ir.VectorType(INT32, _LANE_COUNT), ir.VectorType(ir.FloatType(), _LANE_COUNT)
_BYTES = ir.VectorType(ir.IntType(8), GROUP_SIZE * _LANE_COUNT)


@intrinsic(prefer_literal=True)
def multiply_tile(
    typing_context: Any,
    inputs: Any,
    ranges: Any,
    weights: Any,
    terms: Any,
    outputs: Any,
    row: Any,
    column: Any,
    row_count: Any,
) -> Any:
    """Writes the dequantized `outputs[row : row + row_count, column : column + TILE_COLUMNS]`.

    Args:
        inputs: uint8 `(rows, input_dim)`.
        ranges: float32 `(rows, 2)`: an input stands for `ranges[row, 0] * input + ranges[row, 1]`.
        weights, terms: One layer of a `QuantizedLinear`.
        outputs: float32 `(rows, at least output_dim)`.
        row_count: A compile-time constant, at most `TILE_ROWS`.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        arrays = [
            _Array(context, builder, *pair)
            for pair in zip(signature.args[:5], arguments[:5], strict=True)
        ]
        first_row, first_column = arguments[5:7]
        rows = [builder.add(first_row, first_row.type(i)) for i in range(row_count.literal_value)]
        sums = _emit_sums(builder, arrays[0], arrays[2], rows, first_column)
        for (row_index, offset), total in sums.items():
            index = rows[row_index], builder.add(first_column, first_column.type(offset))
            _emit_output(builder, builder.load(total), arrays[1], arrays[3], arrays[4], *index)

    arrays = inputs, ranges, weights, terms, outputs
    return types.void(*arrays, types.intp, types.intp, row_count), emit


class _Array:
    """Emits accesses to a Numba array."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        self._context, self._builder, self._type = context, builder, array_type
        self._array = context.make_array(array_type)(context, builder, value)
        self.shape = cgutils.unpack_tuple(builder, self._array.shape)

    def get_pointer(self, value_type: Any, *index: Any) -> Any:
        indices = [cgutils.intp_t(i) if isinstance(i, int) else i for i in index]
        pointer = cgutils.get_item_pointer(
            self._context, self._builder, self._type, self._array, indices
        )
        return self._builder.bitcast(pointer, value_type.as_pointer())

    def load(self, value_type: Any, *index: Any) -> Any:
        return self._builder.load(self.get_pointer(value_type, *index), align=1)

    def prefetch(self, *index: Any) -> None:
        """Starts to load a cache line into the L2 cache. An index out of bounds is harmless."""
        arguments = self.get_pointer(ir.IntType(8), *index), INT32(0), INT32(2), INT32(1)
        emit_call(self._builder, "llvm.prefetch.p0", ir.VoidType(), *arguments)


def _emit_sums(
    builder: Any, inputs: _Array, weights: _Array, rows: list[Any], column: Any
) -> dict[tuple[int, int], Any]:
    """The loop over groups. Returns a variable for each index in `rows` and column offset."""
    index_type, offsets = column.type, range(0, TILE_COLUMNS, _LANE_COUNT)
    sums = {
        key: cgutils.alloca_once_value(builder, _SUMS(None))
        for key in itertools.product(range(len(rows)), offsets)
    }
    first_panel = builder.udiv(column, index_type(PANEL_COLUMNS))
    with cgutils.for_range(builder, weights.shape[1]) as loop:
        weights_by_offset = {}
        for offset in offsets:
            panel = builder.add(first_panel, index_type(offset // PANEL_COLUMNS))
            byte_offset = GROUP_SIZE * (offset % PANEL_COLUMNS)
            weights_by_offset[offset] = weights.load(_BYTES, panel, loop.index, byte_offset)
        # The weights do not fit the L2 cache, so each tile fetches those of the next columns.
        for offset in range(TILE_COLUMNS, 2 * TILE_COLUMNS, PANEL_COLUMNS):
            panel = builder.add(first_panel, index_type(offset // PANEL_COLUMNS))
            weights.prefetch(panel, loop.index, 0)
        for row_index, row in enumerate(rows):
            group = inputs.load(INT32, row, builder.mul(loop.index, index_type(GROUP_SIZE)))
            groups = builder.bitcast(emit_broadcast(builder, group, _LANE_COUNT), _BYTES)
            for offset, group_weights in weights_by_offset.items():
                total = sums[row_index, offset]
                builder.store(
                    _emit_step(builder, builder.load(total), groups, group_weights), total
                )
    return sums


def _emit_output(
    builder: Any, sums: Any, ranges: _Array, terms: _Array, outputs: _Array, row: Any, column: Any
) -> None:
    """`sums * input_scale * weight_scale + input_minimum * weight_sum + bias`."""
    input_scale, input_minimum = (
        emit_broadcast(builder, ranges.load(ir.FloatType(), row, i), _LANE_COUNT) for i in range(2)
    )
    weight_scale, weight_sum, bias = (terms.load(_FLOATS, i, column) for i in range(3))
    values = emit_multiply_add(
        builder,
        builder.sitofp(sums, _FLOATS),
        builder.fmul(input_scale, weight_scale),
        emit_multiply_add(builder, input_minimum, weight_sum, bias),
    )
    builder.store(values, outputs.get_pointer(_FLOATS, row, column), align=4)
