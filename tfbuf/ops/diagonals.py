"""Diagonals and triangles of matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import DTypeLike, Shape, TensorLike
from tfbuf.ops.creation import on_device, zeros
from tfbuf.ops.indexing import Array
from tfbuf.ops.ranges import generate_in_dtype
from tfbuf.ops.selection import where
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import as_integer
from tfbuf_ext.bindings.base.errors import BadValue
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["eye", "tril", "triu"]


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike = None,
    device: str | None = None,
) -> Tensor:
    """Returns a matrix with ones on one diagonal, and zeros elsewhere.

    Args:
        n_cols: By default, the same as `n_rows`.
        k: Which diagonal: 0 is the main one, and a positive number is above it.
        dtype: By default, float64.
        device: None or "cpu", the only device on which tfbuf makes tensors.

    Raises:
        ValueError: If a size is negative.

    Examples:
        >>> tfbuf.eye(2, 3, k=1, dtype=tfbuf.int64).tolist()
        [[0, 1, 0], [0, 0, 1]]
    """
    rows = as_integer("eye", "n_rows", n_rows)
    columns = rows if n_cols is None else as_integer("eye", "n_cols", n_cols)
    k = as_integer("eye", "k", k)
    if dtype is None:
        return on_device(device, _EYE(shape=(rows, columns), k=k))
    return on_device(device, generate_in_dtype(_EYE, dtype, shape=(rows, columns), k=k))


def _eye(shape: Shape, k: int, dtype: Any = None) -> Array:
    matrix = np.zeros(shape, dtype)
    rows, columns = shape
    if -rows < k < columns:
        # The diagonal leaves the matrix at row `columns - k`, if not at the last.
        matrix.ravel()[k if k >= 0 else -k * columns : (columns - k) * columns : columns + 1] = 1
    return matrix


_EYE = define_op("TfbufNumpyEye", _eye)
define_gradient(_EYE)


def tril(x: TensorLike, /, *, k: int = 0) -> Tensor:
    """Returns a copy of the lower triangle of each matrix, with zeros above it.

    Args:
        k: The highest diagonal to keep: 0 is the main one, and a positive number is above it.

    Raises:
        ValueError: If `x` has fewer than two axes.

    Examples:
        >>> tfbuf.tril([[1, 2], [3, 4]]).tolist()
        [[1, 0], [3, 4]]
    """
    x = as_tensor(x)
    return where(_lower_mask("tril", x, k, 0), x, zeros((), dtype=x.dtype))


def triu(x: TensorLike, /, *, k: int = 0) -> Tensor:
    """Returns a copy of the upper triangle of each matrix, with zeros below it.

    Args:
        k: The lowest diagonal to keep: 0 is the main one, and a positive number is above it.

    Raises:
        ValueError: If `x` has fewer than two axes.

    Examples:
        >>> tfbuf.triu([[1, 2], [3, 4]], k=1).tolist()
        [[0, 2], [0, 0]]
    """
    x = as_tensor(x)
    return where(_lower_mask("triu", x, k, -1), zeros((), dtype=x.dtype), x)


def _lower_mask(name: str, x: Tensor, k: int, offset: int) -> Tensor:
    if x.ndim < 2:
        raise BadValue(f"{name}: needs two axes, but got shape {x.shape}")
    rows, columns = x.shape[-2:]
    k = max(-rows, min(as_integer(name, "k", k) + offset, columns))
    if x.size == 0:  # whose other axes may be of any length
        return zeros((), dtype=dtypes.bool)
    mask: Tensor = _TRI(rows=rows, columns=columns, k=k)
    return mask


_TRI = define_op(
    "TfbufNumpyTri", lambda rows, columns, k: np.arange(k, rows + k)[:, None] >= np.arange(columns)
)
define_gradient(_TRI)


def _embed_diagonal(values: Any, offset: int, shape: Shape) -> Any:
    matrices = np.zeros(shape, values.dtype)
    places = np.arange(values.shape[-1])
    matrices[..., places + max(-offset, 0), places + max(offset, 0)] = values
    return matrices


# Of the last two axes, as a read-only view, and its transpose.
DIAGONAL = define_op("TfbufNumpyDiagonal", lambda x, offset: x.diagonal(offset, -2, -1))
EMBED_DIAGONAL = define_op("TfbufNumpyEmbedDiagonal", _embed_diagonal)
define_gradient(
    DIAGONAL,
    lambda g, x_shape, offset: EMBED_DIAGONAL(g, offset=offset, shape=x_shape),
    kind="linear",
)
define_gradient(EMBED_DIAGONAL, lambda g, offset: DIAGONAL(g, offset=offset), kind="linear")
