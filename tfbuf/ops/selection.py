"""Functions that choose between their operands. What they pass over gets exactly no gradient."""

from __future__ import annotations

from functools import cache
from types import NoneType
from typing import TYPE_CHECKING

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.ops.datatypes import iinfo
from tfbuf.ops.elementwise import Elementwise
from tfbuf.ops.exporting import Writer, define_export
from tfbuf.ops.promotion import OperandClass, cast, common_dtype, is_native, promote
from tfbuf.tape.cotangents import Masked, only_where
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tfbuf_ext.bindings.graph.value_types import Type

__all__ = ["clip", "maximum", "minimum", "where"]


def where(
    condition: TensorLike, x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None
) -> Tensor:
    """Returns `x1` where `condition` is true, and `x2` elsewhere.

    An element that is passed over adds exactly zero to a gradient, even if its slope is NaN.

    Args:
        condition: Booleans, or numbers of which any but zero is true.
        x1, x2: The values to choose from. They promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the three shapes do not broadcast.
        OverflowError: If a Python integer does not fit the other operand's dtype.

    Examples:
        >>> x = tfbuf.asarray([-1.0, 2.0, -3.0])
        >>> tfbuf.where(x > 0, x, 0)
        Tensor([0., 2., 0.], shape=(3,), dtype=float64)
    """
    first, second = promote(x1, x2)
    op = _SELECT_STRINGS if first.dtype is dtypes.string else _SELECT
    return op.into(out, cast(as_tensor(condition), dtypes.bool), first, second)


_SELECT_STRINGS = define_op("TfbufNumpyWhere", np.where)
define_gradient(_SELECT_STRINGS)

_SELECT = get_op("SelectV2")
define_gradient(
    _SELECT,
    None,
    lambda g, condition: only_where(condition, g),
    lambda g, condition: only_where(~condition, g),
    inputs="condition",
    kind="elementwise",
)


def _winner_gradient(g: Tensor, own: Tensor, other: Tensor, out: Tensor) -> Masked:
    won = (own == out) | (own != own)
    return only_where(won, where(own == other, g * 0.5, g))


_WINNER_RULES = [
    lambda g, x, y, out: _winner_gradient(g, x, y, out),
    lambda g, x, y, out: _winner_gradient(g, y, x, out),
]


def maximum(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the greater element of each pair, or NaN if either is NaN.

    A tie splits the gradient evenly. For the greatest element along an axis, see `max`.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.maximum([1.0, 5.0, np.nan], 2.0)
        Tensor([ 2.,  5., nan], shape=(3,), dtype=float64)
    """
    return MAXIMUM.binary(x1, x2, out)


MAXIMUM = Elementwise("maximum", np.maximum, "Maximum", gradient=_WINNER_RULES, needs="order")


def minimum(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the lesser element of each pair, or NaN if either is NaN.

    A tie splits the gradient evenly. For the least element along an axis, see `min`.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.minimum([1.0, 5.0, np.nan], 2.0)
        Tensor([ 1.,  2., nan], shape=(3,), dtype=float64)
    """
    return MINIMUM.binary(x1, x2, out)


MINIMUM = Elementwise("minimum", np.minimum, "Minimum", gradient=_WINNER_RULES, needs="order")


def clip(
    x: TensorLike, /, min: TensorLike = None, max: TensorLike = None, *, out: TensorLike = None
) -> Tensor:
    """Returns `x` with each element raised to `min` and then lowered to `max`, where it is beyond.

    The three promote to one dtype, and a NaN in any of them gives NaN. An element that equals a
    bound keeps its gradient.

    Args:
        min, max: The bounds, which may be arrays. None leaves that side open.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the three shapes do not broadcast.

    Examples:
        >>> tfbuf.clip([-5, 3, 12], 0, 10)
        Tensor([ 0,  3, 10], shape=(3,), dtype=int64)
        >>> tfbuf.clip([1, 5], 4, 2)  # `max` wins if the bounds cross
        Tensor([2, 2], shape=(2,), dtype=int64)
    """
    x = as_tensor(x)
    low_class: OperandClass = type(min)
    high_class: OperandClass = type(max)
    if low_class not in _PLAIN_BOUNDS:
        low_class = (min := as_tensor(min)).dtype
    if high_class not in _PLAIN_BOUNDS:
        high_class = (max := as_tensor(max)).dtype
    lowest, highest = _range_of(x.dtype, low_class, high_class)
    # A Python integer that the dtype cannot hold may still be a bound that is never reached.
    if min is None or (type(min) is int and min < lowest):
        min = lowest
    if max is None or (type(max) is int and max > highest):
        max = highest
    x, low, high = promote(x, min, max)
    if is_native(x.dtype) and _CLIP.accepts(x.dtype):
        return _CLIP.into(out, x, low, high)
    return minimum(maximum(x, low), high, out=out)


_PLAIN_BOUNDS = frozenset([NoneType, int, float, complex])


@cache
def _range_of(*classes: OperandClass) -> tuple[float, float]:
    """Bounds that hold every value of the common dtype, and do not promote it."""
    dtype = common_dtype(*[operand for operand in classes if operand is not NoneType])
    if dtype._kind in ("int", "uint"):
        limits = iinfo(dtype)
        return limits.min, limits.max
    return (False, True) if dtype is dtypes.bool else (-np.inf, np.inf)


def _clip_gradient(g: Tensor, x: Tensor, low: Tensor, out: Tensor) -> list[Masked]:
    kept = (out == x) | (x != x)
    raised = ~kept & (out == low)
    return [only_where(kept, g), only_where(raised, g), only_where(~(kept | raised), g)]


_CLIP = get_op("TfbufClip")
define_gradient(
    [_CLIP, "ClipByValue"],
    joint=_clip_gradient,
    inputs="x low",
    kind="elementwise",
)


def _export_clip(w: Writer, x: int, low: int, high: int, kind: Type, _: Type) -> int:
    return w.op("Minimum", w.op("Maximum", x, low), high)


define_export("TfbufClip", _export_clip)
