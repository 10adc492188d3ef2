"""Eigenvalues and eigenvectors.

The gradient of a vector is for losses that do not depend on its complex phase. It does not exist
where the vector's eigenvalue is repeated, and is then infinite or NaN.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.linalg._inverses import solve
from tfbuf.linalg._matrices import (
    adjoint,
    conjugated_or_zeros,
    define_lapack_op,
    diagonal_matrix,
    for_lapack,
    no_values,
    onto_lower_triangle,
    over_gaps,
)
from tfbuf.ops.complex_parts import real
from tfbuf.ops.diagonals import DIAGONAL
from tfbuf.ops.promotion import projected
from tfbuf.ops.shape_rules import for_each_matrix
from tfbuf.tape.cotangents import conjugated
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.tensor.tensor import Tensor


class EigResult(NamedTuple):
    """The named tuple that `eig` and `eigh` return.

    Attributes:
        eigenvalues: A vector for each matrix.
        eigenvectors: A matrix whose column `i` belongs to eigenvalue `i`.

    Examples:
        >>> tfbuf.linalg.eigh([[2.0, 1.0], [1.0, 2.0]]).eigenvalues
        Tensor([1., 3.], shape=(2,), dtype=float64)
    """

    eigenvalues: Tensor
    eigenvectors: Tensor


def eigh(x: TensorLike, /) -> EigResult:
    """Computes the eigenvalues and eigenvectors of each symmetric or Hermitian matrix.

    Only the lower triangle is read, and only it gets a gradient. The gradient of an eigenvector is
    not finite where its eigenvalue is repeated.

    Returns:
        A named tuple of the real `eigenvalues` in ascending order, and the orthonormal
        `eigenvectors` as columns.

    Raises:
        ValueError: If the last two axes are not square.
        TypeError: If `x` is a float of fewer than 32 bits.

    Examples:
        >>> x = tfbuf.asarray([[2.0, 1.0], [1.0, 2.0]])
        >>> values, vectors = tfbuf.linalg.eigh(x)
        >>> values
        Tensor([1., 3.], shape=(2,), dtype=float64)
        >>> np.allclose(x @ vectors, vectors * values)
        True
    """
    return EigResult(*_EIGH(for_lapack(x, "eigh", square=True)))


def _eigh_gradient(g: list[Tensor | None], outputs: list[Tensor]) -> Tensor:
    values, vectors = outputs
    middle = diagonal_matrix(conjugated_or_zeros(g[0], values))
    if g[1] is not None:
        middle = middle + over_gaps(adjoint(vectors) @ conjugated(g[1]), values)
    return conjugated(onto_lower_triangle(vectors @ middle @ adjoint(vectors)))


_EIGH = define_lapack_op("TfbufNumpyEigh", np.linalg.eigh, lambda x: (no_values(x), x.copy()))
define_gradient(_EIGH, _eigh_gradient, kind="matrices")


def eigvalsh(x: TensorLike, /) -> Tensor:
    """Returns the real eigenvalues of each symmetric or Hermitian matrix, in ascending order.

    Only the lower triangle is read, and only it gets a gradient.

    Raises:
        ValueError: If the last two axes are not square.
        TypeError: If `x` is a float of fewer than 32 bits.

    Examples:
        >>> tfbuf.linalg.eigvalsh([[2.0, 1.0], [1.0, 2.0]])
        Tensor([1., 3.], shape=(2,), dtype=float64)
    """
    values: Tensor = _EIGVALSH(for_lapack(x, "eigvalsh", square=True))
    return values


_EIGVALSH = define_lapack_op("TfbufNumpyEigvalsh", np.linalg.eigvalsh, no_values)
define_gradient(_EIGVALSH, lambda g, x: _eigh_gradient([g, None], list(eigh(x))), kind="matrices")


def eig(x: TensorLike, /) -> EigResult:
    """Computes the eigenvalues and eigenvectors of each square matrix.

    For a symmetric or Hermitian matrix, `eigh` is quicker and gives real eigenvalues.

    Returns:
        A named tuple of the `eigenvalues`, in no set order, and `eigenvectors` of length 1 as
        columns. Both are complex, whatever their values.

    Raises:
        ValueError: If the last two axes are not square.
        TypeError: If `x` is a float of fewer than 32 bits.
        numpy.linalg.LinAlgError: If an element is infinite or NaN.

    Examples:
        >>> x = tfbuf.asarray([[0.0, -1.0], [1.0, 0.0]])
        >>> values, vectors = tfbuf.linalg.eig(x)
        >>> np.allclose(x @ vectors, vectors * values)
        True
    """
    return EigResult(*_EIG(for_lapack(x, "eig", square=True)))


def _eig(x: Any) -> tuple[Any, ...]:
    # NumPy's results are real if their values happen to be.
    dtype = np.result_type(x.dtype, np.complex64)
    parts = np.linalg.eig(x) if x.size else (no_values(x), x.copy())
    return tuple(part.astype(dtype, copy=False) for part in parts)


def _eig_gradient(g: list[Tensor | None], x_dtype: DType, outputs: list[Tensor]) -> Tensor:
    values, vectors = outputs
    back = adjoint(vectors)
    middle = diagonal_matrix(conjugated_or_zeros(g[0], values))
    if g[1] is not None:
        overlaps = back @ conjugated(g[1])
        # The part that would change a vector's length, which is fixed.
        stretch = back @ (vectors * real(DIAGONAL(overlaps, offset=0))[..., None, :])
        middle = middle + over_gaps(overlaps - stretch, conjugated(values))
    return projected(conjugated(solve(back, middle @ back)), x_dtype)


_EIG = define_op("TfbufNumpyEig", _eig, shapes=for_each_matrix(_eig))
define_gradient(_EIG, _eig_gradient, kind="matrices")


def eigvals(x: TensorLike, /) -> Tensor:
    """Returns the eigenvalues of each square matrix, as complex numbers in the order of `eig`.

    Raises:
        ValueError: If the last two axes are not square.
        TypeError: If `x` is a float of fewer than 32 bits.
        numpy.linalg.LinAlgError: If an element is infinite or NaN.

    Examples:
        >>> tfbuf.sort(tfbuf.linalg.eigvals([[2.0, 5.0], [0.0, 3.0]]))
        Tensor([2.+0.j, 3.+0.j], shape=(2,), dtype=complex128)
    """
    # LAPACK may order them differently when it skips the vectors, which the gradient needs.
    return EigResult(*_EIG(for_lapack(x, "eigvals", square=True))).eigenvalues
