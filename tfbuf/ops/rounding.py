"""Rounding to whole numbers, and stepping to the next float."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.ops.elementwise import Elementwise, zero_gradient
from tfbuf.ops.selection import where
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
