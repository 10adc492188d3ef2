"""Where the extremes are."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.ops.assignment import deliver
from tfbuf.ops.exporting import Writer, define_export
from tfbuf.ops.promotion import numeric, widened
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import normalize_axis
from tfbuf_ext.bindings.exchange.literals import scalar
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tfbuf_ext.bindings.graph.value_types import Type

__all__ = ["argmax", "argmin"]

# For real and for complex numbers.
_SEARCHES = {
    "argmax": (get_op("TfbufArgMax"), define_op("TfbufNumpyArgmax", np.argmax)),
    "argmin": (get_op("TfbufArgMin"), define_op("TfbufNumpyArgmin", np.argmin)),
}
define_gradient([*_SEARCHES["argmax"], *_SEARCHES["argmin"], "ArgMax", "ArgMin"])


def argmax(
    x: TensorLike, /, *, axis: int | None = None, keepdims: bool = False, out: TensorLike = None
) -> Tensor:
    """Returns the position of the greatest element along an axis, as int64.

    The first of equal elements wins, and a NaN wins over every number.

    Args:
        axis: The axis to search. With None, positions count through all of `x` in row-major order.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the axis is empty or out of range.

    Examples:
        >>> tfbuf.argmax([[1, 9, 9], [7, 2, 3]], axis=1)
        Tensor([1, 0], shape=(2,), dtype=int64)
    """
    return _search("argmax", x, axis, keepdims, out)


def argmin(
    x: TensorLike, /, *, axis: int | None = None, keepdims: bool = False, out: TensorLike = None
) -> Tensor:
    """Returns the position of the least element along an axis, as int64.

    The first of equal elements wins, and a NaN wins over every number.

    Args:
        axis: The axis to search. With None, positions count through all of `x` in row-major order.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the axis is empty or out of range.

    Examples:
        >>> tfbuf.argmin([[4, 9], [7, 2]])
        Tensor(3, shape=(), dtype=int64)
    """
    return _search("argmin", x, axis, keepdims, out)


def _search(name: str, x: TensorLike, axis: int | None, keepdims: bool, out: TensorLike) -> Tensor:
    x = numeric(x, name)
    lines = reshaped(x, (x.size,)) if axis is None and x.ndim != 1 else x
    along = 0 if axis is None else normalize_axis(name, axis, x._shape_for_checks)
    native, fallback = _SEARCHES[name]
    if x.dtype._kind == "complex":
        found = fallback(lines, axis=along)
    else:
        found = native(widened(lines), scalar(along, dtypes.int64))
    if keepdims:
        kept = [1 if axis is None or index == along else size for index, size in enumerate(x.shape)]
        found = reshaped(found, kept)
    return deliver(found, out, name, x)


def _export_search(
    op: str, w: Writer, x: int, axis: int, kind: Type, result: Type, **_: Any
) -> int:
    if kind.dtype._kind != "float":
        return w.op("Arg" + op, x, axis, output_type=result.dtype)
    # Where there is a NaN, the extreme is NaN too, and equals nothing.
    is_extreme = w.op("Equal", x, w.op(op, x, axis, keep_dims=True))
    found = w.op("LogicalOr", is_extreme, w.op("IsNan", x))
    return w.op("ArgMax", found, axis, output_type=result.dtype)


define_export("TfbufArgMax", partial(_export_search, "Max"))
define_export("TfbufArgMin", partial(_export_search, "Min"))
