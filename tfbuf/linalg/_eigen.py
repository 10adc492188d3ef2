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
from tfbuf.ops.arithmetic import real
from tfbuf.ops.diagonals import DIAGONAL
from tfbuf.ops.promotion import projected
from tfbuf.tape.cotangents import conjugated
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.ops.dispatch import define_op
from tfbuf_ext.bindings.tensor.tensor import Tensor


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


def eigh(x: TensorLike, /) -> EigResult:
    """The rising eigenvalues of a Hermitian matrix, and its orthonormal eigenvectors as columns.

    Only the lower triangle is read, or gets a gradient.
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
    """The eigenvalues that `eigh` gives."""
    values: Tensor = _EIGVALSH(for_lapack(x, "eigvalsh", square=True))
    return values


_EIGVALSH = define_lapack_op("TfbufNumpyEigvalsh", np.linalg.eigvalsh, no_values)
define_gradient(_EIGVALSH, lambda g, x: _eigh_gradient([g, None], list(eigh(x))), kind="matrices")


def eig(x: TensorLike, /) -> EigResult:
    """The eigenvalues, in no set order, and unit eigenvectors as columns. Both are complex."""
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


_EIG = define_op("TfbufNumpyEig", _eig)
define_gradient(_EIG, _eig_gradient, kind="matrices")


def eigvals(x: TensorLike, /) -> Tensor:
    """The eigenvalues that `eig` gives."""
    # LAPACK may order them differently when it skips the vectors, which the gradient needs.
    return EigResult(*_EIG(for_lapack(x, "eigvals", square=True))).eigenvalues
