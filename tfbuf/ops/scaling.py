"""Keeping the steps of a formula within the range of its dtype.

A formula takes its plain course if `is_within` shows that to be safe. Otherwise, as always in a
trace, it scales its values by a power of two, which changes no digit where the plain course works.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from tfbuf import _dtypes as dtypes
from tfbuf.ops.datatypes import finfo
from tfbuf.ops.promotion import at_least_float32, cast
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.exchange.literals import scalar
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.tensor.magnitudes import is_within
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor


class Limits(NamedTuple):
    eps: float
    tiny: float  # the smallest normal number
    max: float


@cache
def limits_of(dtype: DType) -> Limits:
    limits = finfo(dtype)
    return Limits(limits.eps, limits.smallest_normal, limits.max)


def is_normal(x: Tensor, zeros: bool = False) -> bool:
    """Whether all elements are known to be finite and not subnormal, and nonzero unless `zeros`."""
    _, tiny, greatest = limits_of(x.dtype)
    return is_within(x, tiny, greatest, zeros)


# The integer of the same width, and the bits that hold the exponent.
_EXPONENT_BITS = {
    dtypes.float32: (dtypes.int32, 0xFF << 23),
    dtypes.float64: (dtypes.int64, 0x7FF << 52),
}


def power_of_two_near(size: Tensor) -> Tensor:
    """The greatest power of two up to `size`, kept a normal number. It has no gradient."""
    integer, mask = _EXPONENT_BITS[size.dtype]
    _, tiny, greatest = limits_of(size.dtype)
    with unrecorded():
        normal = _CLIP(size, scalar(tiny, size.dtype), scalar(greatest, size.dtype))
        power: Tensor = _BITCAST(_BITCAST(normal, type=integer) & mask, type=size.dtype)
    return power


_BITCAST = get_op("Bitcast")
_CLIP = get_op("TfbufClip")


def in_float32(rule: Callable[..., Tensor], g: Tensor, *values: Tensor) -> Tensor:
    """Runs a gradient rule of several steps, each of which a narrower float would spoil."""
    if g.dtype.itemsize >= 4:
        return rule(g, *values)
    return cast(rule(*map(at_least_float32, (g, *values))), g.dtype)
