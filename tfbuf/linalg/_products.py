"""Diagonals, and products of vectors."""

from __future__ import annotations

from tfbuf import _dtypes as dtypes
from tfbuf._typing import DTypeLike, TensorLike
from tfbuf.linalg._matrices import matrices
from tfbuf.ops.contraction import paired_vectors
from tfbuf.ops.diagonals import DIAGONAL
from tfbuf.ops.joining import stack
from tfbuf.ops.logic import isfinite
from tfbuf.ops.promotion import at_least_float32, cast, common_dtype, numeric
from tfbuf.ops.reductions import sum
from tfbuf.ops.scaling import limits_of
from tfbuf.ops.selection import where
from tfbuf_ext.bindings.base.axes import as_integer
from tfbuf_ext.bindings.base.errors import BadValue
from tfbuf_ext.bindings.tensor.magnitudes import is_within
from tfbuf_ext.bindings.tensor.tensor import Tensor


def diagonal(x: TensorLike, /, *, offset: int = 0) -> Tensor:
    """Returns a read-only view of one diagonal of each matrix, as the last axis.

    Args:
        offset: Which diagonal: 0 is the main one, and a positive number is above it.

    Raises:
        ValueError: If `x` has fewer than two axes.

    Examples:
        >>> tfbuf.linalg.diagonal([[1, 2, 3], [4, 5, 6]], offset=1)
        Tensor([2, 6], shape=(2,), dtype=int64, readonly=True)
    """
    view: Tensor = DIAGONAL(
        matrices(x, "diagonal"), offset=as_integer("diagonal", "offset", offset)
    )
    return view


def trace(x: TensorLike, /, *, offset: int = 0, dtype: DTypeLike = None) -> Tensor:
    """Returns the sum of one diagonal of each matrix.

    Args:
        offset: Which diagonal: 0 is the main one, and a positive number is above it.
        dtype: The dtype to add in and return. By default, integers and booleans give 64 bits.

    Raises:
        ValueError: If `x` has fewer than two axes.

    Examples:
        >>> tfbuf.linalg.trace([[1, 2], [3, 4]])
        Tensor(5, shape=(), dtype=int64)
    """
    return sum(diagonal(matrices(x, "trace"), offset=offset), axis=-1, dtype=dtype)


def outer(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Returns the matrix whose element `[i, j]` is `x1[i] * x2[j]`.

    Raises:
        ValueError: If an operand is not a vector.

    Examples:
        >>> tfbuf.linalg.outer([1, 2], [10, 20, 30]).tolist()
        [[10, 20, 30], [20, 40, 60]]
    """
    column, row = numeric(x1, "outer"), numeric(x2, "outer")
    if column.ndim != 1 or row.ndim != 1:
        raise BadValue(f"outer: needs two vectors, but got shapes {column.shape} and {row.shape}")
    return column[:, None] * row


def cross(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> Tensor:
    """Returns the cross products of vectors of length 3.

    Args:
        axis: The axis that holds the vectors, in the operands and the result. The others broadcast.

    Raises:
        ValueError: If that axis is not of length 3, or the others do not broadcast.

    Examples:
        >>> tfbuf.linalg.cross([1, 0, 0], [0, 1, 0])
        Tensor([0, 0, 1], shape=(3,), dtype=int64)
    """
    a, b = paired_vectors(x1, x2, axis, "cross")
    if a.shape[-1] != 3:
        raise BadValue(f"cross: needs vectors of length 3, but axis {axis} has {a.shape[-1]}")
    dtype = common_dtype(a.dtype, b.dtype)
    if dtype._kind == "float":  # the products may overflow a narrow one, and their difference not
        a, b = at_least_float32(cast(a, dtype)), at_least_float32(cast(b, dtype))
    product = _cross(a, b, axis)
    if product.dtype in _WIDER and not is_within(product, 0, limits_of(product.dtype).max):
        wider = _WIDER[product.dtype]
        mended = cast(_cross(cast(a, wider), cast(b, wider), axis), product.dtype)
        product = where(isfinite(product), product, mended)
    return cast(product, dtype)


_WIDER = {dtypes.float32: dtypes.float64, dtypes.complex64: dtypes.complex128}


def _cross(a: Tensor, b: Tensor, axis: int) -> Tensor:
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return stack(parts, axis=axis)
