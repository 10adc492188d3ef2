"""Differences between neighbouring elements."""

from __future__ import annotations

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.ops.arithmetic import subtract
from tfbuf.ops.joining import concat
from tfbuf.ops.logic import not_equal
from tfbuf_ext.bindings.base.axes import along, as_integer, normalize_axis
from tfbuf_ext.bindings.base.errors import BadValue
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.views import broadcast
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["diff"]


def diff(
    x: TensorLike,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: TensorLike = None,
    append: TensorLike = None,
) -> Tensor:
    """Returns each element less the one before it along an axis. Booleans are compared by `!=`.

    Args:
        n: How many times to take differences. Each time shortens the axis by one.
        prepend, append: Values to join to the start and the end of the axis first. A scalar stands
            for one whole slice.

    Raises:
        ValueError: If `n` is negative, `axis` is out of range, or the values to join do not fit.

    Examples:
        >>> tfbuf.diff([1, 4, 9, 16])
        Tensor([3, 5, 7], shape=(3,), dtype=int64)
        >>> tfbuf.diff([1, 4, 9, 16], n=2, prepend=0)
        Tensor([2, 2, 2], shape=(3,), dtype=int64)
    """
    x = as_tensor(x)
    axis = normalize_axis("diff", axis, x._shape_for_checks)
    n = as_integer("diff", "n", n)
    if n < 0:
        raise BadValue(f"diff: n cannot be negative, but is {n}")
    if n == 0 or prepend is not None or append is not None:
        one_slice = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = [as_tensor(part) for part in (prepend, x, append) if part is not None]
        x = concat([part if part.ndim else broadcast(part, one_slice) for part in parts], axis=axis)
    later, earlier = along(axis, slice(1, None)), along(axis, slice(None, -1))
    difference = not_equal if x.dtype is dtypes.bool else subtract
    result: Tensor = x
    if n and (n >= x.shape[axis] or x.size == 0):  # nothing is left, however long the axis
        rest = x[along(axis, slice(min(n, x.shape[axis]), None))]
        return difference(rest, rest)
    for _ in range(n):
        result = difference(result[later], result[earlier])
    return result
