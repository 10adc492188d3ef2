"""Variance and standard deviation."""

from __future__ import annotations

from tfbuf._typing import Axes, TensorLike
from tfbuf.ops.arithmetic import imag, real, square
from tfbuf.ops.assignment import deliver
from tfbuf.ops.promotion import as_inexact, at_least_float32, cast, numeric, real_dtype
from tfbuf.ops.reductions import mean, sum
from tfbuf.ops.selection import where
from tfbuf.ops.transcendental import sqrt
from tfbuf_ext.axes import normalize_axes
from tfbuf_ext.tensor import Tensor

__all__ = ["std", "var"]


def squared_magnitude(x: Tensor) -> Tensor:
    """Smooth at zero, as `abs(x) ** 2` is not."""
    return square(real(x)) + square(imag(x)) if x.dtype._kind == "complex" else square(x)


def root(x: Tensor) -> Tensor:
    """The square root, with no gradient at zero."""
    return where(x == 0, 0, sqrt(x))


def _spread(
    name: str, x: TensorLike, axis: Axes, correction: float, keepdims: bool, out: TensorLike
) -> Tensor:
    x = numeric(x, name)
    axes = tuple(normalize_axes(name, axis, x.shape))
    inexact = as_inexact(x)
    values = at_least_float32(inexact)
    deviations = values - mean(values, axis=axes, keepdims=True)
    total = sum(squared_magnitude(deviations), axis=axes, keepdims=keepdims)
    count = x.size // total.size if total.size else 0
    variance = total / max(count - float(correction), 0.0)
    spread = root(variance) if name == "std" else variance
    return deliver(cast(spread, real_dtype(inexact.dtype)), out, name, x)


def var(
    x: TensorLike,
    /,
    *,
    axis: Axes = None,
    correction: float = 0.0,
    keepdims: bool = False,
    out: TensorLike = None,
) -> Tensor:
    """The sum of squared distances from the mean, over their count less `correction`."""
    return _spread("var", x, axis, correction, keepdims, out)


def std(
    x: TensorLike,
    /,
    *,
    axis: Axes = None,
    correction: float = 0.0,
    keepdims: bool = False,
    out: TensorLike = None,
) -> Tensor:
    """The square root of `var`. Where it is zero, so is its gradient."""
    return _spread("std", x, axis, correction, keepdims, out)
