"""The singular value decomposition, and rank."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.linalg._matrices import (
    adjoint,
    conjugated_or_zeros,
    define_lapack_op,
    diagonal_matrix,
    for_lapack,
    identities,
    no_values,
    onto_leading_columns,
    over_gaps,
    quotient,
)
from tfbuf.ops.complex_parts import imag
from tfbuf.ops.diagonals import DIAGONAL
from tfbuf.ops.promotion import cast, numeric
from tfbuf.ops.reductions import count_nonzero
from tfbuf.ops.scaling import limits_of
from tfbuf.ops.statistics import unit_of_lines
from tfbuf.tape.cotangents import conjugated
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.tensor.magnitudes import is_within
from tfbuf_ext.bindings.tensor.tensor import Tensor


class SVDResult(NamedTuple):
    """The named tuple that `svd` returns.

    Attributes:
        U: The left singular vectors, as columns.
        S: The singular values, from the greatest down.
        Vh: The conjugates of the right singular vectors, as rows.

    Examples:
        >>> tfbuf.linalg.svd([[3.0, 0.0], [0.0, -4.0]]).S
        Tensor([4., 3.], shape=(2,), dtype=float64)
    """

    U: Tensor
    S: Tensor
    Vh: Tensor


def svd(x: TensorLike, /, *, full_matrices: bool = True) -> SVDResult:
    """Computes the singular value decomposition of each matrix.

    The gradients of the vectors hold for a loss that does not depend on the choices left open: the
    phase of each pair of vectors, and the vectors that only complete a basis.

    Args:
        full_matrices: Whether `U` and `Vh` are square. If not, they have one vector for each
            singular value, and `(U * S[..., None, :]) @ Vh` is `x`.

    Returns:
        A named tuple of `U` with orthonormal columns, the singular values `S` from the greatest
        down, and `Vh` with orthonormal rows.

    Raises:
        ValueError: If `x` has fewer than two axes.
        TypeError: If `x` is a float of fewer than 32 bits.

    Examples:
        >>> x = tfbuf.asarray([[3.0, 0.0], [0.0, -4.0], [0.0, 0.0]])
        >>> U, S, Vh = tfbuf.linalg.svd(x, full_matrices=False)
        >>> S
        Tensor([4., 3.], shape=(2,), dtype=float64)
        >>> np.allclose((U * S) @ Vh, x)
        True
    """
    return SVDResult(*_SVD(for_lapack(x, "svd"), full_matrices=bool(full_matrices)))


def _side_gradient(gradient: Tensor, basis: Tensor, values: Tensor) -> Tensor:
    """What the left singular vectors contribute, short of the factor `Vh` on its right."""
    rank = values.shape[-1]
    gradient, basis = onto_leading_columns(gradient, basis, rank), basis[..., :rank]
    row = values[..., None, :]
    overlaps = adjoint(basis) @ gradient
    turns = over_gaps(overlaps, values)
    # The gaps are between the squares of the values, which may be out of range, so in two factors.
    middle = (turns + adjoint(turns)) * quotient(0.5 * row, 0.5 * row + 0.5 * row.mT)
    if basis.dtype._kind == "complex":  # each side takes half of the change in phase
        phases = quotient(imag(DIAGONAL(overlaps, offset=0)), values)
        middle = middle + diagonal_matrix(0.5j * phases)
    if basis.shape[-2] == rank:
        return basis @ middle
    return basis @ middle + quotient(gradient - basis @ overlaps, row)


def _svd_gradient(g: list[Tensor | None], outputs: list[Tensor]) -> Tensor:
    left, values, right = outputs
    rank = values.shape[-1]
    columns, rows = left[..., :rank], right[..., :rank, :]
    total = (columns * conjugated_or_zeros(g[1], values)[..., None, :]) @ rows
    if g[0] is not None:
        total = total + _side_gradient(conjugated(g[0]), left, values) @ rows
    if g[2] is not None:
        total = total + columns @ adjoint(_side_gradient(g[2].mT, adjoint(right), values))
    return conjugated(total)


def _empty_svd(x: Any, full_matrices: bool) -> tuple[Any, ...]:
    rows, columns = x.shape[-2:]
    left, right = (rows, columns) if full_matrices else (min(rows, columns),) * 2
    return identities(x, rows, left), no_values(x), identities(x, right, columns)


_SVD = define_lapack_op("TfbufNumpySvd", np.linalg.svd, _empty_svd)
define_gradient(_SVD, _svd_gradient, kind="matrices")


def svdvals(x: TensorLike, /) -> Tensor:
    """Returns the singular values of each matrix, from the greatest down.

    Raises:
        ValueError: If `x` has fewer than two axes.
        TypeError: If `x` is a float of fewer than 32 bits.

    Examples:
        >>> tfbuf.linalg.svdvals([[3.0, 0.0], [0.0, -4.0]])
        Tensor([4., 3.], shape=(2,), dtype=float64)
    """
    values: Tensor = _SVDVALS(for_lapack(x, "svdvals"))
    return values


_SVDVALS = define_lapack_op("TfbufNumpySvdvals", np.linalg.svdvals, no_values)
define_gradient(
    _SVDVALS,
    lambda g, x: _svd_gradient([None, g, None], list(svd(x, full_matrices=False))),
    kind="matrices",
)


def unit_of_matrices(x: Tensor) -> Tensor | None:
    """What to divide each matrix by, unless its singular values are known to be in range."""
    if x.size == 0 or is_within(x, 0, limits_of(x.dtype).max ** 0.5):
        return None
    return unit_of_lines(x, (x.ndim - 2, x.ndim - 1))


def tolerance(x: Tensor, rtol: TensorLike, name: str) -> Tensor:
    """The fraction of the greatest singular value up to which the others count as zero."""
    if rtol is None:
        limits: Any = np.finfo(x.dtype.name)
        rtol = max(x.shape[-2:]) * float(limits.eps)
    return cast(numeric(rtol, name), dtypes.float64)


def matrix_rank(x: TensorLike, /, *, rtol: TensorLike = None) -> Tensor:
    """Returns the number of independent rows in each matrix, as int64.

    Args:
        rtol: Singular values up to this fraction of the greatest count as zero. By default, it is
            the dtype's epsilon times the longer side.

    Raises:
        ValueError: If `x` has fewer than two axes.
        TypeError: If `x` is a float of fewer than 32 bits.

    Examples:
        >>> tfbuf.linalg.matrix_rank([[1.0, 2.0], [2.0, 4.0]])
        Tensor(1, shape=(), dtype=int64)
    """
    x = for_lapack(x, "matrix_rank")
    unit = unit_of_matrices(x)
    values = svdvals(x if unit is None else x / unit)
    threshold = values[..., :1] * tolerance(x, rtol, "matrix_rank")[..., None]
    return count_nonzero(values > threshold, axis=-1)
