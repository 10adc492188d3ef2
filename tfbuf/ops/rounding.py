"""Rounding to whole numbers, and stepping to the next float."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.ops.elementwise import Elementwise, zero_gradient
from tfbuf.ops.joining import stack
from tfbuf.ops.selection import where
from tfbuf.tape.custom import stop_gradient
from tfbuf_ext.bindings.base.axes import as_integer
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.exchange.literals import scalar
from tfbuf_ext.bindings.tape.rules import unchanged
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["ceil", "floor", "nextafter", "round", "trunc"]


def floor(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the greatest whole number that is not above each element.

    The dtype stays the same, and the gradient is zero.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> tfbuf.floor([1.7, -1.2])
        Tensor([ 1., -2.], shape=(2,), dtype=float64)
    """
    return FLOOR.unary(x, out)


FLOOR = Elementwise("floor", np.floor, "Floor", gradient=[zero_gradient])


def ceil(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the least whole number that is not below each element.

    The dtype stays the same, and the gradient is zero.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> tfbuf.ceil([1.2, -1.7])
        Tensor([ 2., -1.], shape=(2,), dtype=float64)
    """
    return CEIL.unary(x, out)


CEIL = Elementwise("ceil", np.ceil, "Ceil", gradient=[zero_gradient])


def trunc(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns each element without its fraction, which rounds it towards zero.

    The dtype stays the same, and the gradient is zero.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> tfbuf.trunc([1.7, -1.7])
        Tensor([ 1., -1.], shape=(2,), dtype=float64)
    """
    return TRUNC.unary(x, out)


TRUNC = Elementwise("trunc", np.trunc, gradient=[zero_gradient])


def round(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the nearest whole number to each element. A half goes to the even neighbour.

    Numbers keep their dtype, and the two parts of a complex one are rounded separately. The
    gradient is zero.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.round([0.5, 1.5, 2.5, 2.6])
        Tensor([0., 2., 2., 3.], shape=(4,), dtype=float64)
    """
    x = as_tensor(x)
    return (TRUNC if x.dtype._kind in ("int", "uint") else ROUND).unary(x, out)


ROUND = Elementwise("round", np.rint, "Round", gradient=[zero_gradient])


def round_to_decimals(x: Tensor, decimals: int) -> Tensor:
    """For `Tensor.round`. As in NumPy, floats are scaled, rounded and scaled back."""
    decimals = as_integer("round", "decimals", decimals)
    kind = x.dtype._kind
    if kind in ("int", "uint") and decimals < 0:
        return _round_integers(x, -decimals)
    if decimals == 0 or kind not in ("float", "complex"):
        return round(x)
    if kind == "complex":
        parts = [round_to_decimals(part, decimals) for part in (x.real, x.imag)]
        # `real + 1j * imag` would make NaN of the neighbour of an infinite part.
        return stop_gradient(stack(parts, axis=-1)).bitcast(x.dtype)
    wide = x if x.itemsize >= 4 else x.astype("float32")
    most = 38 if wide.itemsize == 4 else 308  # digits, after which the scale would overflow
    if abs(decimals) > most and wide.itemsize == 4:
        return round_to_decimals(x.astype("float64"), decimals).astype(x.dtype)
    scale = 10.0 ** min(abs(decimals), most)
    if decimals < 0:
        rounded = round(wide / (scale if -decimals <= most else math.inf)) * scale
        return where(abs(wide) < math.inf, rounded, round(wide)).astype(x.dtype, copy=False)
    scaled = wide * scale
    # What overflows when it is scaled is too large to have any digits that far down.
    rounded = where(abs(scaled) < math.inf, round(scaled) / scale, stop_gradient(wide))
    return rounded.astype(x.dtype, copy=False)


def _round_integers(x: Tensor, digits: int) -> Tensor:
    """Exact, where NumPy goes through floats. What does not fit wraps round, as in any op."""
    wide = x.astype("int64" if x.dtype._kind == "int" else "uint64", copy=False)
    if 10 ** min(digits, 20) > np.iinfo(wide.dtype.name).max:
        return x * 0
    unit: int = 10**digits
    quotient, remainder = divmod(wide, unit)
    goes_up = (remainder > unit // 2) | ((remainder == unit // 2) & (quotient % 2 == 1))
    return ((quotient + goes_up) * unit).astype(x.dtype, copy=False)


def nextafter(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the float that comes next after each element of `x1`, in the direction of `x2`.

    Where the two are equal, the result is that value.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an operand is complex.

    Examples:
        >>> (tfbuf.nextafter(1.0, 2.0) - 1).item() == tfbuf.finfo(tfbuf.float64).eps
        True
    """
    return NEXTAFTER.binary(x1, x2, out)


class _NextAfter(Elementwise):
    def compute_wider(self, x: Any, y: Any, dtype: DType, out: Any) -> Tensor:
        """The step is one of `dtype`. Only the direction needs the number as it was given."""
        if isinstance(y, Tensor):
            return self.binary(scalar(x, dtype), y, out)
        infinity = scalar(math.inf, dtype)
        return self.binary(x, where(x < y, infinity, where(x > y, -infinity, x)), out)


NEXTAFTER = _NextAfter(
    "nextafter", np.nextafter, gradient=[unchanged, zero_gradient], needs="order"
)
