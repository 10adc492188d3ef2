"""The decompositions with a triangular factor: Cholesky and QR."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.linalg._inverses import solve
from tfbuf.linalg._matrices import (
    adjoint,
    conjugated_or_zeros,
    define_lapack_op,
    for_lapack,
    identities,
    lower_half,
    onto_leading_columns,
    onto_lower_triangle,
)
from tfbuf.ops.joining import concat
from tfbuf.tape.cotangents import conjugated
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.errors import BadValue, quoted
from tfbuf_ext.bindings.tensor.tensor import Tensor


class QRResult(NamedTuple):
    """The named tuple that `qr` returns.

    Attributes:
        Q: The factor with orthonormal columns.
        R: The upper triangular factor.

    Examples:
        >>> tfbuf.linalg.qr(tfbuf.ones((3, 2))).R.shape
        (2, 2)
    """

    Q: Tensor
    R: Tensor


def cholesky(x: TensorLike, /, *, upper: bool = False) -> Tensor:
    """Returns the lower triangular `L` for which `L @ conj(L).mT` is `x`.

    Args:
        x: Symmetric or Hermitian matrices that are positive definite. Only the triangle that the
            result fills is read, and only it gets a gradient.
        upper: Whether to return the upper triangular `conj(L).mT` in place of `L`.

    Raises:
        numpy.linalg.LinAlgError: If a matrix is not positive definite.
        ValueError: If the last two axes are not square.
        TypeError: If `x` is a float of fewer than 32 bits.

    Examples:
        >>> tfbuf.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]]).tolist()
        [[2.0, 0.0], [1.0, 3.0]]
    """
    x = for_lapack(x, "cholesky", square=True)
    factor: Tensor = _CHOLESKY(x.mT).mT if upper else _CHOLESKY(x)
    return factor


def _over_triangle(x: Tensor, triangle: Tensor) -> Tensor:
    """`x @ inv(triangle)`."""
    return solve(triangle.mT, x.mT).mT


def _cholesky_gradient(g: Tensor, out: Tensor) -> Tensor:
    upper = adjoint(out)
    middle = lower_half(upper @ conjugated(g))
    return conjugated(onto_lower_triangle(solve(upper, _over_triangle(middle, out))))


_CHOLESKY = define_lapack_op("TfbufNumpyCholesky", np.linalg.cholesky, np.copy)
define_gradient(_CHOLESKY, _cholesky_gradient, kind="matrices")


def qr(x: TensorLike, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Factors each matrix into one with orthonormal columns and an upper triangular one.

    The gradient exists only if the leading columns of `x` are independent.

    Args:
        mode: With "reduced", `Q` has as many columns as the shorter side of `x`. With "complete",
            it is square.

    Returns:
        A named tuple of `Q` and `R`, for which `Q @ R` is `x`.

    Raises:
        ValueError: If `x` has fewer than two axes, or `mode` is neither of these.
        TypeError: If `x` is a float of fewer than 32 bits.

    Examples:
        >>> x = tfbuf.asarray([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
        >>> Q, R = tfbuf.linalg.qr(x)
        >>> Q.shape, R.shape, np.allclose(Q @ R, x)
        ((3, 2), (2, 2), True)
    """
    if mode not in ("reduced", "complete"):
        raise BadValue(f"qr: mode must be 'reduced' or 'complete', not {quoted(mode)}")
    return QRResult(*_QR(for_lapack(x, "qr"), mode=mode))


def _qr_gradient(g: list[Tensor | None], outputs: list[Tensor]) -> Tensor:
    q, r = outputs
    rank = min(r.shape[-2:])
    of_q = onto_leading_columns(conjugated_or_zeros(g[0], q), q, rank)
    of_r = conjugated_or_zeros(g[1], r)[..., :rank, :]
    q, r = q[..., :rank], r[..., :rank, :]
    # The columns past the square part of a wide matrix only get multiplied by the adjoint of Q.
    of_q = of_q + q @ (r[..., rank:] @ adjoint(of_r[..., rank:]))
    triangle = r[..., :rank]
    half = lower_half(triangle @ adjoint(of_r[..., :rank]) - adjoint(of_q) @ q)
    leading = _over_triangle(of_q + q @ (half + adjoint(half)), adjoint(triangle))
    return conjugated(concat([leading, q @ of_r[..., rank:]], axis=-1))


def _empty_qr(x: Any, mode: str) -> tuple[Any, ...]:
    rows, columns = x.shape[-2:]
    inner = rows if mode == "complete" else min(rows, columns)
    return identities(x, rows, inner), identities(x, inner, columns)


_QR = define_lapack_op("TfbufNumpyQr", np.linalg.qr, _empty_qr)
define_gradient(_QR, _qr_gradient, kind="matrices")
