"""Our own ops, written in TensorFlow's so that the results stay the same.

A lowering takes a writer, the node's inputs, the types of its first input and its result, and then
its attrs.
"""

from __future__ import annotations

from functools import partial
from math import prod
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf.graph import index_lowering
from tfbuf.ops.exporting import Writer, define_export, known_shape
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.graph.value_types import Type


def _negative(w: Writer, x: int, kind: Type, _: Type) -> int:
    if kind.dtype._kind == "uint":
        # Not `0 - x`, which TensorFlow's optimiser turns into a Neg that it then refuses.
        return w.op("AddV2", w.op("Invert", x), w.number(1, kind.dtype))
    return w.op("Neg", x)


def _absolute(w: Writer, x: int, kind: Type, _: Type) -> int:
    return x if kind.dtype._kind == "uint" else w.op("Abs", x)


def _sign(w: Writer, x: int, kind: Type, _: Type) -> int:
    if kind.dtype._kind == "uint":
        return w.cast(w.cast(x, dtypes.bool), kind.dtype)
    return w.op("Sign", x)


def _power(w: Writer, x: int, y: int, kind: Type, _: Type) -> int:
    if kind.dtype._kind != "uint":
        return w.op("Pow", x, y)
    # The low bits of a product are the same, signed or not.
    base, exponent = w.cast(x, dtypes.int64), w.cast(y, dtypes.int64)
    if kind.dtype is dtypes.uint64:
        # Powers repeat with a period that divides 2**62, once those of even numbers have reached 0.
        lowest = w.op("BitwiseAnd", exponent, w.number(2**62 - 1, dtypes.int64))
        reduced = w.op("BitwiseOr", lowest, w.number(2**62, dtypes.int64))
        exponent = w.select(w.op("Less", exponent, w.number(0, dtypes.int64)), reduced, exponent)
    return w.cast(w.op("Pow", base, exponent), kind.dtype)


def _safe_divisor(w: Writer, y: int, dtype: DType) -> tuple[int, int]:
    """Where integer division could trap, and `y` with 1 in those places."""
    traps = w.op("Equal", y, w.number(0, dtype))
    if dtype._kind == "int":
        traps = w.op("LogicalOr", traps, w.op("Equal", y, w.number(-1, dtype)))
    return traps, w.select(traps, w.number(1, dtype), y)


def _remainder(w: Writer, x: int, y: int, kind: Type, _: Type) -> int:
    dtype = kind.dtype
    if dtype._kind != "float":
        return w.op("FloorMod", x, _safe_divisor(w, y, dtype)[1])
    zero = w.number(0, dtype)
    remainder = w.op("FloorMod", x, y)
    signed_zero = w.select(w.op("Less", y, zero), w.number(-0.0, dtype), zero)
    return w.select(w.op("Equal", remainder, zero), signed_zero, remainder)


def _floor_divide(w: Writer, x: int, y: int, kind: Type, _: Type) -> int:
    dtype = kind.dtype
    if dtype._kind != "float":
        traps, divisor = _safe_divisor(w, y, dtype)
        # For a divisor of 0 or -1, the product is the answer.
        return w.select(traps, w.op("Mul", x, y), w.op("FloorDiv", x, divisor))
    if dtype.itemsize > 2:
        return _floor_of_quotient(w, x, y, dtype)
    wide = dtypes.float32
    return w.cast(_floor_of_quotient(w, w.cast(x, wide), w.cast(y, wide), wide), dtype)


def _floor_of_quotient(w: Writer, x: int, y: int, dtype: DType) -> int:
    """Divides what is left of `x` without its remainder, which is very nearly a whole number."""
    zero, one = w.number(0, dtype), w.number(1, dtype)
    is_negative = w.op("Less", x, zero)
    size = w.op("FloorMod", w.op("Abs", x), w.op("Abs", y))
    whole: int = w.op("RealDiv", w.op("Sub", x, w.select(is_negative, w.op("Neg", size), size)), y)
    signs_differ = w.op("NotEqual", is_negative, w.op("Less", y, zero))
    rounds_down = w.op("LogicalAnd", signs_differ, w.op("NotEqual", size, zero))
    whole = w.select(rounds_down, w.op("Sub", whole, one), whole)
    floor = w.op("Floor", whole)
    is_short = w.op("Greater", w.op("Sub", whole, floor), w.number(0.5, dtype))
    result = w.select(is_short, w.op("AddV2", floor, one), floor)
    quotient = w.op("RealDiv", x, y)
    # A zero has the sign of the quotient, which its reciprocal shows.
    is_below = w.op("Less", w.op("RealDiv", one, quotient), zero)
    signed_zero = w.select(is_below, w.number(-0.0, dtype), zero)
    result = w.select(w.op("Equal", whole, zero), signed_zero, result)
    return w.select(w.op("Equal", y, zero), quotient, result)


def _shift(op: str, w: Writer, x: int, y: int, kind: Type, _: Type) -> int:
    dtype = kind.dtype
    zero, last = w.number(0, dtype), w.number(8 * dtype.itemsize - 1, dtype)
    is_out = w.op("LogicalOr", w.op("Less", y, zero), w.op("Greater", y, last))
    if op == "RightShift" and dtype._kind == "int":
        return w.op(op, x, w.select(is_out, last, y))
    return w.select(is_out, zero, w.op(op, x, y))


def _clip(w: Writer, x: int, low: int, high: int, kind: Type, _: Type) -> int:
    return w.op("Minimum", w.op("Maximum", x, low), high)


def _cast(w: Writer, x: int, kind: Type, result: Type, **_: Any) -> int:
    source, target = kind.dtype, result.dtype
    if source._kind == "complex" and target is dtypes.bool:
        return w.op("NotEqual", x, w.number(0, source))
    is_wider = source.itemsize >= 4 and source not in (dtypes.float32, dtypes.complex64)
    if target in (dtypes.float16, dtypes.bfloat16) and is_wider:
        if source in (dtypes.int64, dtypes.uint64):
            x = _exact_in_float64(w, x, source)
        x = _rounded_to_odd(w, w.cast(x, dtypes.float64))
    return w.cast(x, target)


def _exact_in_float64(w: Writer, x: int, dtype: DType) -> int:
    """Gathers the bits that a large integer would lose into the lowest one that it keeps."""
    low_bits = w.number(0x7FF, dtype)
    carried = w.op("BitwiseOr", x, w.op("AddV2", w.op("BitwiseAnd", x, low_bits), low_bits))
    gathered = w.op("BitwiseAnd", carried, w.op("Invert", low_bits))
    size = w.op("Abs", w.cast(x, dtypes.float64))
    return w.select(w.op("Less", size, w.number(2**53, dtypes.float64)), x, gathered)


def _rounded_to_odd(w: Writer, x: int) -> int:
    """From float64 to float32, in the one way that does no harm to a second rounding."""
    nearest = w.cast(x, dtypes.float32)
    back = w.cast(nearest, dtypes.float64)
    went_up = w.cast(w.op("Greater", w.op("Abs", back), w.op("Abs", x)), dtypes.int32)
    is_inexact = w.cast(w.op("NotEqual", back, x), dtypes.int32)
    truncated = w.op("Sub", w.op("Bitcast", nearest, type=dtypes.int32), went_up)
    return w.op("Bitcast", w.op("BitwiseOr", truncated, is_inexact), type=dtypes.float32)


def _extreme(op: str, w: Writer, x: int, axes: int, kind: Type, _: Type, **attrs: Any) -> int:
    if kind.dtype is dtypes.bool:
        op = "Any" if op == "Max" else "All"
    return w.op(op, x, axes, keep_dims=attrs.get("keep_dims", False))


def _mean(w: Writer, x: int, axes: int, kind: Type, result: Type, **attrs: Any) -> int:
    if kind.dtype._kind == "complex" and prod(known_shape(kind.shape)) == 0:
        nan = w.number(complex(float("nan"), float("nan")), kind.dtype)
        return w.op("Fill", w.integers(result.shape), nan)
    return w.op("Mean", x, axes, **attrs)


def _wide(op: str, w: Writer, x: int, axes: int, _: Type, result: Type, **attrs: Any) -> int:
    return w.op(op, w.cast(x, result.dtype), axes, keep_dims=attrs.get("keep_dims", False))


def _position(op: str, w: Writer, x: int, axis: int, kind: Type, result: Type, **_: Any) -> int:
    if kind.dtype._kind != "float":
        return w.op("Arg" + op, x, axis, output_type=result.dtype)
    # Where there is a NaN, the extreme is NaN too, and equals nothing.
    is_extreme = w.op("Equal", x, w.op(op, x, axis, keep_dims=True))
    found = w.op("LogicalOr", is_extreme, w.op("IsNan", x))
    return w.op("ArgMax", found, axis, output_type=result.dtype)


def _matmul(w: Writer, x: int, y: int, kind: Type, _: Type) -> int:
    if kind.dtype._kind in ("float", "complex"):
        return w.op("BatchMatMulV2", x, y)
    wide = w.op("BatchMatMulV2", w.cast(x, dtypes.int64), w.cast(y, dtypes.int64))
    return w.cast(wide, kind.dtype)


def _masked_matmul(
    w: Writer, _plain: int, x: int, x_mask: int, y: int, y_mask: int, kind: Type, _: Type
) -> int:
    """The same steps as `tfbuf.ops.matmul._masked_matmul`."""
    zero = w.number(0, kind.dtype)

    def used(mask: int, axis: int, new_axis: int) -> int:
        anywhere = w.op("Any", mask, w.integers([axis]))
        return w.op("ExpandDims", anywhere, w.number(new_axis, dtypes.int32))

    def is_finite(z: int) -> int:
        if kind.dtype._kind == "complex":  # which IsFinite does not take
            return w.op("Equal", w.op("Sub", z, z), zero)
        return w.op("IsFinite", z)

    def meet(left: int, right: int) -> int:
        counts = w.op("BatchMatMulV2", w.cast(left, dtypes.float32), w.cast(right, dtypes.float32))
        return w.cast(counts, dtypes.bool)

    x, y = w.select(used(y_mask, -1, -2), x, zero), w.select(used(x_mask, -2, -1), y, zero)
    x_finite, y_finite = is_finite(x), is_finite(y)
    from_x = meet(w.op("LogicalNot", x_finite), y_mask)
    from_y = meet(x_mask, w.op("LogicalNot", y_finite))
    finite = w.op("BatchMatMulV2", w.select(x_finite, x, zero), w.select(y_finite, y, zero))
    return w.select(w.op("LogicalOr", from_x, from_y), w.op("BatchMatMulV2", x, y), finite)


define_export("TfbufAbs", _absolute)
define_export("TfbufArgMax", partial(_position, "Max"))
define_export("TfbufArgMin", partial(_position, "Min"))
define_export("TfbufCast", _cast)
define_export("TfbufClip", _clip)
define_export("TfbufFloorDiv", _floor_divide)
define_export("TfbufFloorMod", _remainder)
define_export("TfbufIndex", index_lowering.index)
define_export("TfbufLeftShift", partial(_shift, "LeftShift"))
define_export("TfbufMax", partial(_extreme, "Max"))
define_export("TfbufMean", _mean)
define_export("TfbufMin", partial(_extreme, "Min"))
define_export("TfbufNeg", _negative)
define_export("TfbufNumpyAddAt", index_lowering.add_at)
define_export("TfbufNumpyGather", index_lowering.index)
define_export("TfbufNumpyMaskedMatmul", _masked_matmul)
define_export("TfbufNumpyMatmul", _matmul)
define_export("TfbufNumpyReplace", index_lowering.replace)
define_export("TfbufNumpyScatterAdd", index_lowering.scatter)
define_export("TfbufPow", _power)
define_export("TfbufRightShift", partial(_shift, "RightShift"))
define_export("TfbufSign", _sign)
define_export("TfbufWideMean", partial(_wide, "Mean"))
define_export("TfbufWideSum", partial(_wide, "Sum"))
