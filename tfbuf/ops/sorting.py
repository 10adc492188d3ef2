"""Sorting, and searching what is sorted. NaN counts as greater than every number."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.ops.elementwise import survives_rounding
from tfbuf.ops.gathering import take_along_axis
from tfbuf.ops.indexing import Array
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import along, normalize_axis
from tfbuf_ext.bindings.base.errors import BadValue, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.exchange.literals import scalar
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import unshared
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["argsort", "searchsorted", "sort"]

_USER_DEFINED = 2


def comparable(x: Array) -> Array:
    """NumPy does not order the NaNs of dtypes that are not its own."""
    return x.astype(np.float32) if x.dtype.isbuiltin == _USER_DEFINED else x


def comparable_pair(x1: Array, x2: Array) -> tuple[Array, Array]:
    """NumPy would round int64 and uint64 to float64. A long double holds them both."""
    if x1.dtype is x2.dtype and x1.dtype.isbuiltin != _USER_DEFINED:
        return x1, x2
    if {x1.dtype.kind, x2.dtype.kind} == {"i", "u"} and np.result_type(x1, x2).kind == "f":
        if not (x1 < 0).any() and not (x2 < 0).any():
            return x1.astype(np.uint64, copy=False), x2.astype(np.uint64, copy=False)
        return x1.astype(np.longdouble), x2.astype(np.longdouble)
    return comparable(x1), comparable(x2)


def rounded_for_comparison(value: TensorLike, other: Tensor) -> TensorLike:
    """A Python float is rounded to the dtype of `other`, as for `==`, if it survives that."""
    if type(value) not in (int, float) or other.dtype._kind not in ("float", "complex"):
        return value
    survives = survives_rounding(value, other.dtype, "order")
    return scalar(value, other.dtype if survives and type(value) is float else dtypes.float64)


def argsort(
    x: TensorLike, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """Returns the positions that would sort `x` along an axis, as int64.

    NaN counts as greater than every number. `take_along_axis` applies the result.

    Args:
        descending: Whether the greatest element comes first.
        stable: Whether equal elements must keep their order.

    Raises:
        ValueError: If `axis` is out of range.

    Examples:
        >>> tfbuf.argsort([30, 10, 20])
        Tensor([1, 2, 0], shape=(3,), dtype=int64)
    """
    x = as_tensor(x)
    axis = normalize_axis("argsort", axis, x._shape_for_checks)
    return unshared(_ARGSORT(x, axis=axis, descending=bool(descending), stable=bool(stable)))


def _argsort(x: Array, axis: int, descending: bool, stable: bool) -> Any:
    if not descending:
        return comparable(x).argsort(axis, stable=stable)
    backwards = along(axis, slice(None, None, -1))
    return x.shape[axis] - 1 - comparable(x)[backwards].argsort(axis, stable=stable)[backwards]


_ARGSORT = define_op("TfbufNumpyArgsort", _argsort)
define_gradient(_ARGSORT)


def sort(
    x: TensorLike, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """Returns a copy of `x` that is sorted along an axis.

    NaN counts as greater than every number. Each element's gradient follows it, as in a stable
    sort.

    Args:
        descending: Whether the greatest element comes first.
        stable: Whether elements that compare equal, such as 0.0 and -0.0, must keep their order.

    Raises:
        ValueError: If `axis` is out of range.

    Examples:
        >>> tfbuf.sort([[3, 1, 2], [5, 6, 4]], descending=True).tolist()
        [[3, 2, 1], [6, 5, 4]]
    """
    x = as_tensor(x)
    axis = normalize_axis("sort", axis, x._shape_for_checks)
    return unshared(_SORT(x, axis=axis, descending=bool(descending), stable=bool(stable)))


def _sort(x: Array, axis: int, descending: bool, stable: bool) -> Any:
    if descending:
        backwards = along(axis, slice(None, None, -1))
        return _sort(x[backwards], axis, False, stable)[backwards]
    result = comparable(x).copy()
    # Equal integers cannot be told apart, and the unstable sort is much the faster.
    result.sort(axis, stable=stable and x.dtype.kind not in "iu")
    return result if result.dtype is x.dtype else result.astype(x.dtype)


def _sort_gradient(g: Tensor, x: Tensor, axis: int, descending: bool) -> Tensor:
    ranks = argsort(argsort(x, axis=axis, descending=descending), axis=axis, stable=False)
    return take_along_axis(g, ranks, axis=axis)


_SORT = define_op("TfbufNumpySort", _sort)
define_gradient(_SORT, _sort_gradient, kind="linear")


def searchsorted(
    x1: TensorLike,
    x2: TensorLike,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: TensorLike = None,
) -> Tensor:
    """Finds where values would be inserted into a sorted vector, to keep it sorted.

    Args:
        x1: A vector in ascending order. The order is not checked.
        x2: The values to place, in any shape.
        side: Whether a value goes before the elements that equal it ("left"), or after them
            ("right").
        sorter: The positions that sort `x1`, as from `argsort`, if it is not sorted itself.

    Returns:
        The positions, as int64 in the shape of `x2`.

    Raises:
        ValueError: If `x1` is not a vector, or `side` is neither "left" nor "right".

    Examples:
        >>> tfbuf.searchsorted([10, 20, 30], [20, 25, 99])
        Tensor([1, 2, 3], shape=(3,), dtype=int64)
        >>> tfbuf.searchsorted([10, 20, 30], 20, side="right")
        Tensor(2, shape=(), dtype=int64)
    """
    x1 = as_tensor(x1)
    if x1.ndim != 1:
        raise BadValue(f"searchsorted: x1 must be a vector, but has shape {x1.shape}")
    if side not in ("left", "right"):
        raise BadValue(f"searchsorted: side must be 'left' or 'right', not {quoted(side)}")
    result: Tensor = _SEARCHSORTED(
        x1, rounded_for_comparison(x2, x1), *([] if sorter is None else [sorter]), side=side
    )
    return result


def _searchsorted(x1: Array, x2: Array, *sorter: Array, side: Literal["left", "right"]) -> Any:
    if x1.dtype.hasobject:  # strings, which are converted only as they are indexed
        if not sorter and (x2.size + 100) * x1.size.bit_length() < x1.size:
            return _bisected(x1, x2, side)
        x1 = x1[...]
    x1, x2 = comparable_pair(x1, x2)
    return x1.searchsorted(x2, side, *sorter)


def _bisected(x1: Array, x2: Array, side: Literal["left", "right"]) -> Array:
    """Finds each position a bit at a time, from the highest."""
    precedes = np.less if side == "left" else np.less_equal
    found = np.zeros(x2.shape, np.int64)
    for bit in reversed(range(x1.size.bit_length())):
        further = np.minimum(found + (1 << bit), x1.size)
        found = np.where(precedes(x1[further - 1], x2), further, found)
    return found


_SEARCHSORTED = define_op(
    "TfbufNumpySearchsorted",
    _searchsorted,
    "picks_from_first",
    shapes=lambda x1, x2, *sorter, side: [(np.int64, x2.shape)],
)
define_gradient(_SEARCHSORTED)
