"""`tfbuf.linalg` on extreme values and on bad arguments, which the op table does not reach."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfbuf
from tests.support.gradient_rows import real
from tfbuf import linalg

WIDE = real(2, 3)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: linalg.matrix_power([[1, 1], [1, 0]], 50)[0, 1], 12586269025),
        (lambda: linalg.matrix_rank([np.diag([1, 0.1])] * 2, rtol=[0.01, 0.5]), [2, 1]),
    ],
)
def test_values_at_the_edges(call, expected):
    assert_allclose(call().numpy(), expected, rtol=1e-14)


def test_results_have_the_standards_field_names():
    x = np.eye(2)
    assert linalg.svd(x)._fields == ("U", "S", "Vh")
    assert linalg.qr(x)._fields == ("Q", "R")
    assert linalg.slogdet(x)._fields == ("sign", "logabsdet")
    assert linalg.eig(x)._fields == linalg.eigh(x)._fields == ("eigenvalues", "eigenvectors")


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda: linalg.det(WIDE), ValueError, "det: needs square matrices .* (2, 3)"),
        (lambda: linalg.inv(np.ones((2, 2))), np.linalg.LinAlgError, "^inv: Singular.* (2, 2)"),
        (lambda: linalg.cholesky(-np.eye(2)), np.linalg.LinAlgError, "^cholesky: .* definite"),
        (lambda: linalg.svd(np.float16(WIDE)), TypeError, "svd: cannot be applied to float16"),
        (lambda: linalg.solve(np.eye(3), WIDE), ValueError, "solve: .* (3, 3) and (2, 3)"),
        (lambda: linalg.qr(WIDE, mode="r"), ValueError, "qr: mode .* not 'r'"),
        (lambda: linalg.matrix_norm(WIDE, ord=3), ValueError, "matrix_norm: ord .* not 3"),
        (lambda: linalg.vector_norm(WIDE, ord="fro"), ValueError, "vector_norm: ord"),
        (lambda: linalg.matrix_power(np.eye(2), 0.5), TypeError, "matrix_power: n .* not 0.5"),
        (lambda: linalg.cross(WIDE, WIDE, axis=-2), ValueError, "cross: .* axis -2 has 2"),
        (lambda: linalg.outer(WIDE, WIDE[0]), ValueError, "outer: .* (2, 3) and (3,)"),
    ],
)
def test_errors_say_what_is_wrong(call, kind, text):
    with pytest.raises(kind, match=re.sub(r"([()])", r"\\\1", text)) as caught:
        call()
    assert isinstance(caught.value, tfbuf.errors.InvalidArgumentError)
