"""Cumulative sums, and products, whose gradients never divide, and so are right at zeros."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import Axes, DTypeLike, TensorLike
from tfbuf.ops.assignment import deliver
from tfbuf.ops.joining import concat
from tfbuf.ops.manipulation import flip, moveaxis
from tfbuf.ops.promotion import cast, numeric
from tfbuf.ops.reductions import accumulate, accumulator, reduced_axes, total_dtype, with_kept_axes
from tfbuf.tape.cotangents import filled
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.axes import along, normalize_axis
from tfbuf_ext.dispatch import define_op, get_op
from tfbuf_ext.errors import BadValue
from tfbuf_ext.literals import scalar
from tfbuf_ext.tensor import Tensor
from tfbuf_ext.views import reshaped

__all__ = ["cumulative_prod", "cumulative_sum", "prod"]


def _lines(x: Tensor, axis: int | None, name: str) -> tuple[Tensor, int]:
    if axis is None and x.ndim > 1:
        raise BadValue(f"{name}: needs an axis for shape {x.shape}")
    lines = x if x.ndim else reshaped(x, (1,))
    return lines, normalize_axis(name, 0 if axis is None else axis, lines.shape)


def _preceded(x: Tensor, first: int, axis: int) -> Tensor:
    edge = filled(first, (*x.shape[:axis], 1, *x.shape[axis + 1 :]), x.dtype)
    return concat([edge, x], axis=axis)


def _delayed(x: Tensor, first: int, axis: int) -> Tensor:
    """Each element moved one place on, so that the last drops out."""
    return _preceded(x, first, axis)[along(axis, slice(-1))]


def cumulative_sum(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
    out: TensorLike = None,
) -> Tensor:
    """Running sums along `axis`, optional for a vector. `include_initial` puts 0 first."""
    x = numeric(x, "cumulative_sum")
    lines, axis = _lines(x, axis, "cumulative_sum")
    wanted = total_dtype(x, dtype)
    sums = _CUMSUM(accumulator(lines, wanted), scalar(axis, dtypes.int64))
    sums = _preceded(sums, 0, axis) if include_initial else sums
    return deliver(cast(sums, wanted), out, "cumulative_sum", x)


_CUMSUM = get_op("Cumsum")
define_gradient(
    _CUMSUM,
    lambda g, axis, exclusive=False, reverse=False: _CUMSUM(
        g, axis, exclusive=exclusive, reverse=not reverse
    ),
    inputs="x axis",
    kind="linear",
)


def cumulative_prod(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
    out: TensorLike = None,
) -> Tensor:
    """Running products along `axis`, optional for a vector. `include_initial` puts 1 first."""
    x = numeric(x, "cumulative_prod")
    lines, axis = _lines(x, axis, "cumulative_prod")
    wanted = total_dtype(x, dtype)
    lines = accumulator(lines, wanted)
    if lines.dtype is dtypes.bfloat16:  # which NumPy alone does not know
        lines = cast(lines, dtypes.float32)
    products = _CUMPROD(lines, axis=axis)
    products = _preceded(products, 1, axis) if include_initial else products
    return deliver(cast(products, wanted), out, "cumulative_prod", x)


def _carried_back(factors: Tensor, g: Tensor, axis: int) -> Tensor:
    """`r[i] = g[i] + factors[i + 1] * r[i + 1]`: the transpose of the recurrence."""
    backward = _delayed(flip(factors, axis=axis), 0, axis)
    return flip(_RECURRENCE(backward, flip(g, axis=axis), axis=axis), axis=axis)


_CUMPROD = define_op("TfbufNumpyCumprod", lambda x, axis: x.cumprod(axis, x.dtype))
define_gradient(
    _CUMPROD, lambda g, x, out, axis: _delayed(out, 1, axis) * _carried_back(x, g, axis)
)


def _recurrence(factors: Any, terms: Any, axis: int) -> Any:
    """`h[i] = factors[i] * h[i - 1] + terms[i]`, in steps of doubling length."""
    result = terms.copy()
    totals, spans = np.moveaxis(result, axis, 0), np.moveaxis(factors.copy(), axis, 0)
    step = 1
    while step < len(totals):
        # A span may overflow where the steps one by one would not, so zeros must stay zeros.
        totals[step:] += np.where(totals[:-step] == 0, 0, spans[step:] * totals[:-step])
        broken = (spans[step:] == 0) | (spans[:-step] == 0)
        spans[step:] = np.where(broken, 0, spans[step:] * spans[:-step])
        step *= 2
    return result


def _recurrence_gradient(g: Tensor, factors: Tensor, out: Tensor, axis: int) -> list[Tensor]:
    carried = _carried_back(factors, g, axis)
    return [carried * _delayed(out, 0, axis), carried]


_RECURRENCE = define_op("TfbufNumpyRecurrence", _recurrence)
define_gradient(_RECURRENCE, joint=_recurrence_gradient, inputs="factors terms")


def prod(
    x: TensorLike,
    /,
    *,
    axis: Axes = None,
    dtype: DTypeLike = None,
    keepdims: bool = False,
    out: TensorLike = None,
) -> Tensor:
    """The product. Integers and booleans give 64 bits, unless `dtype` is given."""
    return accumulate("prod", _PROD, x, axis, dtype, keepdims, out)


def _prod_gradient(g: Tensor, x: Tensor, axes: Tensor) -> Tensor:
    """For each element, the product of those before it times that of those after it."""
    reduced = tuple(reduced_axes(axes, x.shape))
    front = tuple(range(len(reduced)))
    moved = moveaxis(x, reduced, front)
    lines = reshaped(moved, (math.prod(moved.shape[: len(front)]), *moved.shape[len(front) :]))
    before = cumulative_prod(lines, axis=0, include_initial=True)[:-1]
    after = cumulative_prod(lines[::-1], axis=0, include_initial=True)[:-1][::-1]
    others = moveaxis(reshaped(before * after, moved.shape), front, reduced)
    return with_kept_axes(g, axes, x.shape) * others


_PROD = get_op("Prod")
define_gradient(_PROD, _prod_gradient, inputs="x axes")
