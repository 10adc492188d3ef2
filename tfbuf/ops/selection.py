"""Functions that choose between their operands. What they pass over gets exactly no gradient."""

from __future__ import annotations

from functools import cache
from types import NoneType

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.ops.datatypes import iinfo
from tfbuf.ops.elementwise import Elementwise
from tfbuf.ops.promotion import OperandClass, cast, common_dtype, is_native, promote
from tfbuf.tape.cotangents import Masked, only_where
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.dispatch import define_op, get_op
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["clip", "maximum", "minimum", "where"]


def where(
    condition: TensorLike, x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None
) -> Tensor:
    """`x1` where `condition` is true, and `x2` elsewhere."""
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
    """The greater of the two, or NaN if either is. A tie splits the gradient evenly."""
    return MAXIMUM.binary(x1, x2, out)


MAXIMUM = Elementwise("maximum", np.maximum, "Maximum", gradient=_WINNER_RULES, needs="order")


def minimum(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The lesser of the two, or NaN if either is. A tie splits the gradient evenly."""
    return MINIMUM.binary(x1, x2, out)


MINIMUM = Elementwise("minimum", np.minimum, "Minimum", gradient=_WINNER_RULES, needs="order")


def clip(
    x: TensorLike, /, min: TensorLike = None, max: TensorLike = None, *, out: TensorLike = None
) -> Tensor:
    """`x`, held between the bounds that are not None. At a bound, the gradient goes to `x`."""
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
    dtype = common_dtype(*[entry for entry in classes if entry is not NoneType])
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
