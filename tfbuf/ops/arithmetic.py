"""Sums, differences, products and quotients, element by element."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.ops.complex_parts import real
from tfbuf.ops.elementwise import ALL_KINDS, BY_UFUNC, Elementwise, zero_gradient
from tfbuf.ops.exporting import Writer, define_export
from tfbuf.ops.scaling import in_float32, limits_of
from tfbuf.ops.selection import where
from tfbuf.tape.cotangents import conjugated, only_where
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.tape.rules import unchanged
from tfbuf_ext.bindings.tensor.magnitudes import is_array_in_range, is_within
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tfbuf_ext.bindings.graph.value_types import Type

__all__ = [
    "add",
    "divide",
    "floor_divide",
    "multiply",
    "negative",
    "positive",
    "reciprocal",
    "remainder",
    "square",
    "subtract",
]


def add(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the sum of each pair of elements: `x1 + x2`.

    Integers wrap round on overflow. Booleans are combined with "or", and strings are joined.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.add([[1], [2]], [10, 20]).tolist()
        [[11, 21], [12, 22]]
    """
    return ADD.binary(x1, x2, out)


ADD = Elementwise(
    "add",
    np.add,
    "AddV2",
    kinds=ALL_KINDS,
    gradient=[unchanged, unchanged],
    also="Add",
    needs="sum",
)

define_gradient("AddN", joint=lambda g, shapes: [g] * len(shapes), kind="elementwise")


def subtract(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the difference of each pair of elements: `x1 - x2`.

    Integers wrap round on overflow.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If both operands are boolean. Use `logical_xor` for those.

    Examples:
        >>> tfbuf.subtract([5, 7], 2)
        Tensor([3, 5], shape=(2,), dtype=int64)
    """
    return SUBTRACT.binary(x1, x2, out)


SUBTRACT = Elementwise(
    "subtract", np.subtract, "Sub", kinds=ALL_KINDS, gradient=[unchanged, lambda g: -g], needs="sum"
)


def multiply(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the product of each pair of elements: `x1 * x2`.

    Integers wrap round on overflow. For the product of matrices, see `matmul`.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.multiply([1, 2, 3], 0.5)
        Tensor([0.5, 1. , 1.5], shape=(3,), dtype=float64)
    """
    return MULTIPLY.binary(x1, x2, out)


MULTIPLY = Elementwise(
    "multiply",
    np.multiply,
    "Mul",
    kinds=ALL_KINDS,
    gradient=[lambda g, y: g * y, lambda g, x: g * x],
)


def divide(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the quotient of each pair of elements: `x1 / x2`.

    Integers give a floating result. Division by zero gives an infinity or NaN, with no warning.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.divide([1, 3, 1], [2, 4, 0])
        Tensor([0.5 , 0.75,  inf], shape=(3,), dtype=float64)
    """
    return DIVIDE.binary(x1, x2, out)


def _divisor_gradient(g: Tensor, y: Tensor, out: Tensor) -> Tensor:
    """If `y` is far from 1, `out / y` may be out of range though its product with `g` is not."""
    far = limits_of(y.dtype).max ** (1 / 3)
    if is_within(y, 1 / far, far):
        return -g * (out / y)
    with unrecorded():
        size = abs(y)
        early_divisor = where((size >= 1 / far) & (size <= far), y, 1)
    return -g * (out / early_divisor) / (y / early_divisor)


DIVIDE = Elementwise(
    "divide",
    np.divide,
    "RealDiv",
    kinds=ALL_KINDS,  # NumPy's complex division overflows on the way
    gradient=[lambda g, y: g / y, lambda g, y, out: in_float32(_divisor_gradient, g, y, out)],
    also="Div",
)


def divide_or_zero(x: Tensor, y: Tensor) -> Tensor:
    """`x / y` for one dtype, with 0 where `y` is 0."""
    if not _DIV_NO_NAN.accepts(y.dtype):
        return only_where(y != 0, x / y)[0]
    result: Tensor = _DIV_NO_NAN(x, y)
    return result


_DIV_NO_NAN = get_op("DivNoNan")
define_gradient(
    _DIV_NO_NAN,
    lambda g, y: divide_or_zero(g, y),
    lambda g, y, out: -g * divide_or_zero(out, y),
    kind="elementwise",
)


def floor_divide(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns each quotient, rounded towards minus infinity: `x1 // x2`.

    An integer that is divided by zero gives 0. The gradient is zero.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an operand is complex.

    Examples:
        >>> tfbuf.floor_divide([7, -7], 2)
        Tensor([ 3, -4], shape=(2,), dtype=int64)
    """
    return FLOOR_DIVIDE.binary(x1, x2, out)


FLOOR_DIVIDE = Elementwise(
    "floor_divide",
    np.floor_divide,
    "TfbufFloorDiv",
    gradient=[zero_gradient, zero_gradient],
    also="FloorDiv",
    needs="whole",
)


def remainder(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns what `floor_divide` leaves over: `x1 % x2`.

    The result has the sign of `x2`, as in Python. A divisor of zero gives 0 for integers, and NaN
    for floats.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an operand is complex.

    Examples:
        >>> tfbuf.remainder([7, -7, 7], [3, 3, 0])
        Tensor([1, 2, 0], shape=(3,), dtype=int64)
    """
    return REMAINDER.binary(x1, x2, out)


REMAINDER = Elementwise(
    "remainder",
    np.remainder,
    "TfbufFloorMod",
    gradient=[unchanged, lambda g, x, y: -g * (x // y)],
    also="FloorMod",
    needs="whole",
)


def negative(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns each element with its sign reversed: `-x`. Unsigned integers wrap round.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        TypeError: If `x` is boolean. Use `logical_not` for that.

    Examples:
        >>> tfbuf.negative([1, -2])
        Tensor([-1,  2], shape=(2,), dtype=int64)
    """
    return NEGATIVE.unary(x, out)


NEGATIVE = Elementwise(
    "negative", np.negative, "Neg TfbufNeg", kinds=ALL_KINDS, gradient=[lambda g: -g]
)


def positive(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns a copy of the elements: `+x`.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        TypeError: If `x` is boolean.

    Examples:
        >>> tfbuf.positive([1, -2])
        Tensor([ 1, -2], shape=(2,), dtype=int64)
    """
    return POSITIVE.unary(x, out)


POSITIVE = Elementwise("positive", np.positive, gradient=[unchanged])


def square(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns each element times itself: `x * x`. Integers wrap round on overflow.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.square([3, -4])
        Tensor([ 9, 16], shape=(2,), dtype=int64)
    """
    return SQUARE.unary(x, out)


SQUARE = Elementwise("square", np.square, "Square", gradient=[lambda g, x: g * (x + x)])

define_gradient(
    "SquaredDifference",
    # For complex numbers this op is the squared magnitude of the difference.
    lambda g, x, y: 2 * real(g) * conjugated(x - y),
    lambda g, x, y: 2 * real(g) * conjugated(y - x),
    kind="elementwise",
)


def reciprocal(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns `1 / x` for each element, in the dtype of `x`.

    An integer's reciprocal is cut to a whole number, so use `divide` for integers.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.reciprocal([2.0, -4.0, 0.0])
        Tensor([ 0.5 , -0.25,   inf], shape=(3,), dtype=float64)
    """
    return RECIPROCAL.unary(x, out)


def _reciprocal(x: Any) -> Any:
    """NumPy adds the parts of a complex number, and gives zero if that overflows."""
    result = np.reciprocal(x)
    if x.dtype.kind != "c" or is_array_in_range(result, normal=True):
        return result
    return np.where((result == 0) & np.isfinite(x), np.reciprocal(x / 2) / 2, result)


RECIPROCAL = Elementwise(
    "reciprocal",
    _reciprocal,
    "Reciprocal",
    like=np.reciprocal,
    kinds=["float"],
    gradient=[lambda g, out: -g * out * out],
)
BY_UFUNC[np.reciprocal] = RECIPROCAL


def _export_negative(w: Writer, x: int, kind: Type, _: Type) -> int:
    if kind.dtype._kind == "uint":
        # Not `0 - x`, which TensorFlow's optimiser turns into a Neg that it then refuses.
        return w.op("AddV2", w.op("Invert", x), w.number(1, kind.dtype))
    return w.op("Neg", x)


def _safe_divisor(w: Writer, y: int, dtype: DType) -> tuple[int, int]:
    """Where integer division could trap, and `y` with 1 in those places."""
    traps = w.op("Equal", y, w.number(0, dtype))
    if dtype._kind == "int":
        traps = w.op("LogicalOr", traps, w.op("Equal", y, w.number(-1, dtype)))
    return traps, w.select(traps, w.number(1, dtype), y)


def _export_remainder(w: Writer, x: int, y: int, kind: Type, _: Type) -> int:
    dtype = kind.dtype
    if dtype._kind != "float":
        return w.op("FloorMod", x, _safe_divisor(w, y, dtype)[1])
    zero = w.number(0, dtype)
    remainder = w.op("FloorMod", x, y)
    signed_zero = w.select(w.op("Less", y, zero), w.number(-0.0, dtype), zero)
    return w.select(w.op("Equal", remainder, zero), signed_zero, remainder)


def _export_floor_divide(w: Writer, x: int, y: int, kind: Type, _: Type) -> int:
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


define_export("TfbufFloorDiv", _export_floor_divide)
define_export("TfbufFloorMod", _export_remainder)
define_export("TfbufNeg", _export_negative)
