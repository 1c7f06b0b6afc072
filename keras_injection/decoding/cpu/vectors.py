"""A SIMD vector of 16 float32 values for Numba kernels, with `+`, `-` and `*`.

LLVM maps it to the CPU's registers: one with AVX-512, two with AVX2, four with SSE or NEON.
Automatic vectorization would need `fastmath`, which leaves the order of a sum to the compiler.

An `@intrinsic` function takes the types of its arguments, and returns the signature of the call and
a function that emits its LLVM instructions.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16

# Takes an `ir.IRBuilder` and LLVM values, and returns an LLVM value.
Emitter = Callable[..., Any]

# Untyped, because a call omits the `typing_context` parameter.
intrinsic: Any = extending.intrinsic

INT32 = ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(INT32, LANES)
_HALVES = ir.VectorType(ir.IntType(16), LANES)


class _VectorType(types.Type):
    """The Numba type of a vector."""


_VECTOR = _VectorType("float32x16")
register_model(_VectorType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _FLOATS))


def emit_call(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    """Calls the LLVM intrinsic `name`."""
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


def emit_shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    """The vector of the elements at the indices `lanes`."""
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, len(lanes))(list(lanes)))


def emit_broadcast(builder: Any, scalar: Any, lane_count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, INT32(0))
    return emit_shuffle(builder, vector, [0] * lane_count)


def emit_multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    name = f"llvm.fmuladd.v{left.type.count}f32"
    return emit_call(builder, name, left.type, left, right, addend)


def _emit_pointer(context: Any, builder: Any, signature: Any, arguments: Any, type_: Any) -> Any:
    """A `type_` pointer to `array[index]`, for a call whose arguments begin with those two."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    indices = [
        context.cast(builder, value, value_type, types.intp)
        for value, value_type in zip(
            cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True
        )
    ]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(pointer, type_.as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """The 16 values that start at the tuple `index`. A uint16 array holds bfloat16."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored_type = _HALVES if array.dtype == types.uint16 else _FLOATS
        pointer = _emit_pointer(context, builder, signature, arguments, stored_type)
        values = builder.load(pointer, align=1)
        if array.dtype == types.uint16:
            bits = builder.shl(builder.zext(values, _INTEGERS), _INTEGERS([16] * LANES))
            values = builder.bitcast(bits, _FLOATS)
        return values

    return _VECTOR(array, index), emit


@intrinsic
def store(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Writes 16 values from the tuple `index` on. A uint8 array gets their integer parts."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = arguments[2]
        if array.dtype == types.uint8:
            integers = builder.fptosi(values, _INTEGERS)
            values = builder.trunc(integers, ir.VectorType(ir.IntType(8), LANES))
        elif array.dtype == types.uint16:  # The upper half of each float32, rounded.
            bits = builder.add(builder.bitcast(values, _INTEGERS), _INTEGERS([2**15] * LANES))
            values = builder.trunc(builder.lshr(bits, _INTEGERS([16] * LANES)), _HALVES)
        pointer = _emit_pointer(context, builder, signature, arguments, values.type)
        builder.store(values, pointer, align=1)

    return types.void(array, index, _VECTOR), emit


def _define_unary(result_type: Any, argument_type: Any, emit: Emitter) -> Any:
    def resolve_call(typing_context: Any, value: Any) -> Any:
        return result_type(argument_type), lambda _, builder, __, values: emit(builder, *values)

    return intrinsic(resolve_call)


def _define_binary(emit: Emitter) -> Any:
    def resolve_call(typing_context: Any, left: Any, right: Any) -> Any:
        return _VECTOR(_VECTOR, _VECTOR), lambda _, builder, __, values: emit(builder, *values)

    return intrinsic(resolve_call)


def _define_operator(function: Callable[..., Any], emit: Emitter) -> None:
    def resolve_call(left: Any, right: Any) -> Any:
        return _VECTOR if left == right == _VECTOR else None

    type_callable(function)(lambda _: resolve_call)
    lower_builtin(function, _VectorType, _VectorType)(
        lambda _, builder, __, values: emit(builder, *values)
    )


def _define_reduction(emit: Emitter) -> Any:
    """Combines the two halves of a vector until one value remains."""

    def emit_reduction(builder: Any, vector: Any) -> Any:
        while half := vector.type.count // 2:
            halves = (emit_shuffle(builder, vector, range(i, i + half)) for i in (0, half))
            vector = emit(builder, *halves)
        return builder.extract_element(vector, INT32(0))

    return _define_unary(types.float32, _VECTOR, emit_reduction)


def _emit_maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _emit_minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _emit_power_of_two(builder: Any, exponents: Any) -> Any:
    """Writes integers from -126 to 127 into the exponent field of a float32."""
    biased = builder.add(builder.fptosi(exponents, _INTEGERS), _INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(biased, _INTEGERS([23] * LANES)), _FLOATS)


@intrinsic
def multiply_add(typing_context: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`, in one instruction if the CPU has it."""
    signature = _VECTOR(_VECTOR, _VECTOR, _VECTOR)
    return signature, lambda _, builder, __, values: emit_multiply_add(builder, *values)


@intrinsic
def reduce_four_sums(typing_context: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """A vector that begins with the `reduce_sum` of each argument, in half the instructions."""

    def add_shuffled(builder: Any, left: Any, right: Any, lanes: list[int], distance: int) -> Any:
        masks = (_INTEGERS([lane + offset for lane in lanes]) for offset in (0, distance))
        return builder.fadd(*(builder.shuffle_vector(left, right, mask) for mask in masks))

    def emit(context: Any, builder: Any, signature: Any, vectors: Any) -> Any:
        # Each step halves the lanes per argument: 8, 4, 2 and then 1.
        eights = [lane for lane in range(2 * LANES) if lane % 16 < 8]
        left, right = (add_shuffled(builder, vectors[i], vectors[i + 1], eights, 8) for i in (0, 2))
        sums = add_shuffled(
            builder, left, right, [lane for lane in range(2 * LANES) if lane % 8 < 4], 4
        )
        sums = add_shuffled(builder, sums, sums, [lane & ~2 for lane in range(LANES)], 2)
        return add_shuffled(builder, sums, sums, [0, 4, 8, 12] * 4, 1)

    return _VECTOR(*[_VECTOR] * 4), emit


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
maximum, minimum = _define_binary(_emit_maximum), _define_binary(_emit_minimum)
reduce_max, reduce_min = _define_reduction(_emit_maximum), _define_reduction(_emit_minimum)
reduce_sum = _define_reduction(ir.IRBuilder.fadd)
power_of_two = _define_unary(_VECTOR, _VECTOR, _emit_power_of_two)
broadcast = _define_unary(
    _VECTOR, types.float32, lambda builder, scalar: emit_broadcast(builder, scalar, LANES)
)
round_to_integer = _define_unary(
    _VECTOR,
    _VECTOR,
    lambda builder, vector: emit_call(builder, "llvm.rint.v16f32", _FLOATS, vector),
)
