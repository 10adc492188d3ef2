"""The methods of `Tensor` that are written in Python: NumPy's everyday ones, and Arrow's protocol.

NumPy's are made of ops, so tapes and tracers follow them.
Those that call a NumPy function come back through `numpy_dispatch`, which runs tfbuf's ops.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tfbuf.ops import (
    complex_parts,
    cumulative,
    gathering,
    manipulation,
    rounding,
    selection,
    sorting,
    statistics,
)
from tfbuf.ops.assignment import deliver
from tfbuf_ext.bindings.base.dtypes import NUMPY_NAMES, as_dtype
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.exchange.ndarray import lend
from tfbuf_ext.bindings.ops.views import reshaped
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tfbuf._typing import Axes, DTypeLike, TensorLike

_Order = Literal["C", "F"]


def _in_order(x: Tensor, order: _Order, who: str) -> Tensor:
    """A view whose row-major order is the given order of `x`."""
    if order not in ("C", "F"):
        raise BadValue(f"{who}: order must be 'C' or 'F', not {quoted(order)}")
    return x if order == "C" else x.T


def _flat_if(x: Tensor, axis: int | None) -> Tensor:
    return reshaped(x, x.size) if axis is None else x


def ravel(self: Tensor, order: _Order = "C") -> Tensor:
    """Returns the elements as a vector: a view, or else a counted copy.

    Args:
        order: "C" to read row by row, or "F" to read column by column.

    Examples:
        >>> tfbuf.asarray([[1, 2], [3, 4]]).ravel("F").tolist()
        [1, 3, 2, 4]
    """
    return _in_order(self, order, "ravel").reshape(self.size)


def flatten(self: Tensor, order: _Order = "C") -> Tensor:
    """Returns the elements as a vector with memory of its own. `order` is as for `ravel`.

    Examples:
        >>> tfbuf.asarray([[1, 2], [3, 4]]).flatten().tolist()
        [1, 2, 3, 4]
    """
    return _in_order(self, order, "flatten").copy().reshape(self.size)


def squeeze(self: Tensor, axis: Axes = None) -> Tensor:
    """Returns a view without some axes of size 1, or without all of them. See `tfbuf.squeeze`.

    Examples:
        >>> tfbuf.zeros((1, 3, 1)).squeeze().shape
        (3,)
    """
    return manipulation.squeeze(self, axis)


def swapaxes(self: Tensor, axis1: int, axis2: int) -> Tensor:
    """Returns a view with two axes exchanged.

    Examples:
        >>> tfbuf.zeros((2, 3, 4)).swapaxes(0, -1).shape
        (4, 3, 2)
    """
    return as_tensor(np.swapaxes(self, axis1, axis2))


def diagonal(self: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """Returns a diagonal of two axes, as the last axis. A positive `offset` is above the main one.

    Examples:
        >>> tfbuf.asarray([[1, 2], [3, 4]]).diagonal().tolist()
        [1, 4]
    """
    return as_tensor(np.diagonal(self, offset, axis1, axis2))


def view(self: Tensor, dtype: DTypeLike | None = None) -> Tensor:
    """Returns a view of the same bytes, as another dtype if one is given.

    As in NumPy, a dtype of another size changes the length of the last axis. `bitcast` adds or
    removes an axis instead. For another shape, use `reshape`.

    Raises:
        ValueError: If the size differs, and the last axis is missing, has gaps, or is not a whole
            number of the new elements.

    Examples:
        >>> tfbuf.zeros((2, 3), dtype=tfbuf.float32).view(tfbuf.uint8).shape
        (2, 12)
    """
    dtype = self.dtype if dtype is None else as_dtype(dtype)
    if dtype is self.dtype:
        return self[...]
    if dtype.itemsize == self.itemsize:
        return self.bitcast(dtype)
    if self.ndim == 0:
        raise BadValue(f"view: a 0-d {self.dtype} tensor has no axis to hold {dtype}: use bitcast")
    *outer, length = self.shape
    count, spare = divmod(length * self.itemsize, dtype.itemsize)
    if spare:
        raise BadValue(f"view: {length} elements of {self.dtype} are no whole number of {dtype}")
    *steps, last_step = self.strides
    has_gaps = length > 1 and last_step != self.itemsize
    splits = any(
        size > 1 and step % dtype.itemsize for size, step in zip(outer, steps, strict=True)
    )
    if self.size and (has_gaps or splits):
        raise BadValue(f"view: strides {self.strides} do not suit {dtype}: call compact() first")
    grouped = self
    if dtype.itemsize > self.itemsize:
        grouped = self.reshape(*outer, count, dtype.itemsize // self.itemsize)
    return grouped.bitcast(dtype).reshape((*outer, count))


def take(self: Tensor, indices: TensorLike, axis: int | None = None) -> Tensor:
    """Returns the elements at some indices along an axis, or of the flattened tensor.

    Examples:
        >>> tfbuf.asarray([[1, 2], [3, 4]]).take([3, 0]).tolist()
        [4, 1]
    """
    return gathering.take(self, indices, axis=axis)


def repeat(self: Tensor, repeats: TensorLike, axis: int | None = None) -> Tensor:
    """Returns the tensor with each element repeated. See `tfbuf.repeat`.

    Examples:
        >>> tfbuf.asarray([1, 2]).repeat(2).tolist()
        [1, 1, 2, 2]
    """
    return gathering.repeat(self, repeats, axis=axis)


def nonzero(self: Tensor) -> tuple[Tensor, ...]:
    """Returns the indices of the elements that are not zero, as a vector for each axis.

    Examples:
        >>> tfbuf.asarray([0, 5, 0, 7]).nonzero()[0].tolist()
        [1, 3]
    """
    return gathering.nonzero(self)


def argsort(
    self: Tensor, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Tensor:
    """Returns the indices that would sort an axis, or the flattened tensor if `axis` is None.

    The sort is always stable, which serves for every `kind` and `stable` of NumPy's.

    Examples:
        >>> tfbuf.asarray([30, 10, 20]).argsort().tolist()
        [1, 2, 0]
    """
    return sorting.argsort(_flat_if(self, axis), axis=-1 if axis is None else axis)


def sort(
    self: Tensor, axis: int = -1, kind: str | None = None, *, stable: bool | None = None
) -> None:
    """Sorts an axis in place, as NumPy's method does. `tfbuf.sort` returns a new tensor.

    The sort is always stable, which serves for every `kind` and `stable` of NumPy's.

    Examples:
        >>> x = tfbuf.asarray([3, 1, 2])
        >>> x.sort()
        >>> x.tolist()
        [1, 2, 3]
    """
    self[...] = sorting.sort(self, axis=axis)


def searchsorted(
    self: Tensor, v: TensorLike, side: Literal["left", "right"] = "left", sorter: TensorLike = None
) -> Tensor:
    """Finds where values would be inserted into this sorted vector. See `tfbuf.searchsorted`.

    Examples:
        >>> tfbuf.asarray([10, 20, 30]).searchsorted([25, 5]).tolist()
        [2, 0]
    """
    return sorting.searchsorted(self, v, side=side, sorter=sorter)


def fill(self: Tensor, value: TensorLike) -> None:
    """Sets every element to one value, in place.

    Raises:
        ValueError: If `value` is not a single value, or the tensor is read-only.

    Examples:
        >>> x = tfbuf.zeros(2)
        >>> x.fill(7)
        >>> x.tolist()
        [7.0, 7.0]
    """
    if not isinstance(value, (int, float, complex)) and as_tensor(value).ndim:
        raise BadValue("fill: takes a single value: assign an array with x[...] = values")
    self[...] = value


def tobytes(self: Tensor, order: _Order = "C") -> bytes:
    """Returns a copy of the elements' bytes, with no gaps. `order` is as for `ravel`.

    Raises:
        TypeError: If the tensor holds strings.

    Examples:
        >>> tfbuf.asarray([[1, 2], [3, 4]], dtype=tfbuf.uint8).T.tobytes().hex()
        '01030204'
    """
    if self.dtype.name == "string":
        raise BadType("tobytes: strings have no fixed layout: use tolist()")
    elements = _in_order(self, order, "tobytes")
    if self.dtype.name not in NUMPY_NAMES:
        with unrecorded():
            elements = elements.bitcast(f"uint{8 * self.itemsize}")
    data: bytes = lend(elements).tobytes()
    return data


def clip(
    self: Tensor, min: TensorLike = None, max: TensorLike = None, out: TensorLike = None
) -> Tensor:
    """Returns the elements limited to a range. See `tfbuf.clip`.

    Examples:
        >>> tfbuf.asarray([1, 5, 9]).clip(2, 6).tolist()
        [2, 5, 6]
    """
    return selection.clip(self, min, max, out=out)


def round(self: Tensor, decimals: int = 0, out: TensorLike = None) -> Tensor:
    """Returns the elements rounded to some decimal places. A half goes to the even neighbour.

    Python's `round(x, decimals)` does the same. `round(x)` of a 0-d tensor gives an `int`.

    Args:
        decimals: How many places to keep. -1 rounds to tens, -2 to hundreds, and so on.
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.asarray([1.234, 5.678]).round(1).tolist()
        [1.2, 5.7]
        >>> round(tfbuf.asarray(2.567))
        3
    """
    return deliver(rounding.round_to_decimals(self, decimals), out, "round", self)


def __round__(self: Tensor, ndigits: int | None = None) -> Any:
    if ndigits is None and self.ndim == 0:
        return int(rounding.round(self))
    return rounding.round_to_decimals(self, 0 if ndigits is None else ndigits)


def conj(self: Tensor) -> Tensor:
    """Returns the complex conjugate of each element. See `tfbuf.conj`.

    Examples:
        >>> tfbuf.asarray([1 + 2j]).conj().tolist()
        [(1-2j)]
    """
    return complex_parts.conj(self)


def conjugate(self: Tensor) -> Tensor:
    """Returns the complex conjugate of each element, as `conj` does.

    Examples:
        >>> tfbuf.asarray([1 + 2j]).conjugate().tolist()
        [(1-2j)]
    """
    return complex_parts.conj(self)


def dot(self: Tensor, other: TensorLike, /) -> Tensor:
    """Returns NumPy's `dot`: the matrix product, for vectors and matrices.

    Examples:
        >>> tfbuf.asarray([1, 2]).dot([3, 4]).item()
        11
    """
    return as_tensor(np.dot(self, as_tensor(other)))


def trace(self: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """Returns the sum of what `diagonal` gives for the same arguments.

    Examples:
        >>> tfbuf.asarray([[1, 2], [3, 4]]).trace().item()
        5
    """
    return as_tensor(np.trace(self, offset, axis1, axis2))


def cumsum(
    self: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, out: TensorLike = None
) -> Tensor:
    """Returns the running sums along an axis, or of the flattened tensor.

    Examples:
        >>> tfbuf.asarray([[1, 2], [3, 4]]).cumsum().tolist()
        [1, 3, 6, 10]
    """
    sums = cumulative.cumulative_sum(_flat_if(self, axis), axis=axis, dtype=dtype)
    return deliver(sums, out, "cumsum", self)


def cumprod(
    self: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, out: TensorLike = None
) -> Tensor:
    """Returns the running products along an axis, or of the flattened tensor.

    Examples:
        >>> tfbuf.asarray([[1, 2], [3, 4]]).cumprod(0).tolist()
        [[1, 2], [3, 8]]
    """
    products = cumulative.cumulative_prod(_flat_if(self, axis), axis=axis, dtype=dtype)
    return deliver(products, out, "cumprod", self)


def var(
    self: Tensor,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: TensorLike = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """Returns the variance along some axes, or of all elements. See `tfbuf.var`.

    Args:
        dtype: The dtype to compute in.
        ddof: What to subtract from the count, before dividing by it.

    Examples:
        >>> tfbuf.asarray([1.0, 3.0]).var(ddof=1).item()
        2.0
    """
    x = self if dtype is None else self.astype(dtype, copy=False)
    return deliver(
        statistics.var(x, axis=axis, correction=ddof, keepdims=keepdims), out, "var", self
    )


def std(
    self: Tensor,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: TensorLike = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """Returns the standard deviation. The arguments are those of `var`. See `tfbuf.std`.

    Examples:
        >>> tfbuf.asarray([1.0, 3.0]).std().item()
        1.0
    """
    x = self if dtype is None else self.astype(dtype, copy=False)
    return deliver(
        statistics.std(x, axis=axis, correction=ddof, keepdims=keepdims), out, "std", self
    )


def __arrow_c_array__(self: Tensor, requested_schema: object = None) -> tuple[object, object]:
    from tfbuf.interop import arrow_export  # late, to keep `import tfbuf` quick

    return arrow_export.to_array(self, requested_schema)


def __arrow_c_stream__(self: Tensor, requested_schema: object = None) -> object:
    from tfbuf.interop import arrow_export

    return arrow_export.to_stream(self, requested_schema)


METHODS = (
    *(ravel, flatten, squeeze, swapaxes, diagonal, view, take, repeat, nonzero),
    *(argsort, sort, searchsorted, fill, tobytes, clip, round, __round__, conj, conjugate),
    *(dot, trace, cumsum, cumprod, var, std, __arrow_c_array__, __arrow_c_stream__),
)
