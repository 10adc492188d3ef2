"""Rows and batches that `where` passes over reach no gradient, whatever they hold."""

import numpy as np
import pytest

import tfbuf
from tests.support.gradient_rows import real

VALID = np.array([True, False, True])


def spoiled(data, fill):
    result = data.copy()
    result[~VALID] = fill
    return result


def large(rows, w):
    return (tfbuf.tile(rows, (43, 65)) @ tfbuf.tile(w, (65, 65)))[: len(rows), :2] / 65


# Each takes three rows and a 2 by 2 matrix, and gives a result whose first axis follows the rows.
FUNCTIONS = {
    "matmul": lambda rows, w: rows @ w,
    "vector": lambda rows, w: rows @ w[0],
    "on the right": lambda rows, w: (w @ rows.T).T,
    "two layers": lambda rows, w: tfbuf.tanh(rows @ w) @ w,
    "batch": lambda rows, w: rows[:, None, :] @ w,
    "both batched": lambda rows, w: w[None] @ rows[:, :, None],
    "large": large,
    "complex": lambda rows, w: tfbuf.real((rows * 1j) @ (w + 1j)),
    "einsum": lambda rows, w: tfbuf.einsum("bi,ij,bj->b", rows, w, rows),
    "tensordot": lambda rows, w: tfbuf.tensordot(rows, w, axes=1),
    "vecdot": lambda rows, w: tfbuf.vecdot(rows, w[1]),
    "outer": lambda rows, w: tfbuf.linalg.outer(rows[:, 0], w[0]),
    "dot": np.dot,
    "MatMul": lambda rows, w: tfbuf.execute(
        "MatMul", rows.T, w, transpose_a=True, transpose_b=True
    ),
    "adjoint": lambda rows, w: tfbuf.execute("BatchMatMulV2", w, rows, adj_x=True, adj_y=True).T,
}
LINES = {
    "prod": lambda x: tfbuf.prod(x, axis=1),
    "cumulative_prod": lambda x: tfbuf.cumulative_prod(x, axis=1),
    "cumulative_sum": lambda x: tfbuf.cumulative_sum(x, axis=1),
    "sort": lambda x: tfbuf.sort(x, axis=1),
    "std": lambda x: tfbuf.std(x, axis=1),
    "vector_norm": lambda x: tfbuf.linalg.vector_norm(x, axis=1),
    "fft": lambda x: tfbuf.real(tfbuf.fft.fft(x, n=3)),
    "irfft": lambda x: tfbuf.fft.irfft(tfbuf.fft.rfft(x, n=4) ** 2),
}
MATRICES = {
    "det": tfbuf.linalg.det,
    "slogdet": lambda x: tfbuf.linalg.slogdet(x).logabsdet,
    "inv": tfbuf.linalg.inv,
    "solve": lambda x: tfbuf.linalg.solve(x, x[..., :1] + 1),
    "solve for one matrix": lambda x: tfbuf.linalg.solve(x[0], x * x),
    "matrix_power": lambda x: tfbuf.linalg.matrix_power(x, 3),
    "qr": lambda x: tfbuf.linalg.qr(x).R,
}
FUNCTIONS |= {name: lambda rows, w, f=f: f(rows @ w) for name, f in LINES.items()}
FUNCTIONS |= {name: lambda rows, w, f=f: f(rows[:, None] * w) for name, f in MATRICES.items()}


def derivatives(loss, w):
    def penalty(w):
        return tfbuf.sum(tfbuf.grad(loss)(w) ** 2)

    def third(w):
        return tfbuf.sum(tfbuf.grad(penalty)(w) ** 2)

    return [tfbuf.grad(function)(w) for function in (loss, penalty, third)]


def masked_loss(function, rows):
    def loss(w):
        result = function(tfbuf.asarray(rows), w) ** 2
        return tfbuf.sum(tfbuf.where(VALID.reshape(-1, *[1] * (result.ndim - 1)), result, 0))

    return loss


@pytest.mark.parametrize("fill", [np.nan, np.inf])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_gradient_is_that_of_the_other_rows(name, fill):
    function, rows, w = FUNCTIONS[name], real(3, 2), real(2, 2)
    expected = derivatives(lambda w: tfbuf.sum(function(tfbuf.asarray(rows[VALID]), w) ** 2), w)
    found = derivatives(masked_loss(function, spoiled(rows, fill)), w)
    np.testing.assert_allclose(tfbuf.stack(found), tfbuf.stack(expected), rtol=1e-9)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_trace_leaves_out_the_same_rows(name):
    rows, w = real(3, 2), real(2, 2)
    loss = masked_loss(FUNCTIONS[name], spoiled(rows, np.nan))
    expected = tfbuf.grad(masked_loss(FUNCTIONS[name], rows))(w)
    for gradient in (tfbuf.function(tfbuf.grad(loss)), tfbuf.grad(tfbuf.function(loss))):
        np.testing.assert_allclose(gradient(w), expected, rtol=1e-9)


def chosen_scores(queries, keys):
    return tfbuf.sum(tfbuf.where(np.tri(3, dtype=bool), queries @ keys.T, 0))


@pytest.mark.parametrize("wrap", [lambda function: function, tfbuf.function])
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_a_nan_reaches_only_the_rows_that_choose_it(dtype, wrap):
    keys = np.array([[1, 2], [3, 4], [np.nan, 5]], dtype)
    gradient = wrap(tfbuf.grad(chosen_scores))(np.ones((3, 2), dtype), keys)
    np.testing.assert_array_equal(gradient.numpy(), [[1, 2], [4, 6], [np.nan, 11]])


DECOMPOSITIONS = {
    "cholesky": tfbuf.linalg.cholesky,
    "eigh": lambda x: tfbuf.linalg.eigh(x).eigenvectors,
    "eigvalsh": tfbuf.linalg.eigvalsh,
    "eig": lambda x: tfbuf.real(tfbuf.linalg.eig(x).eigenvectors),
    "svd": lambda x: tfbuf.linalg.svd(x).U,
    "svdvals": tfbuf.linalg.svdvals,
    "pinv": tfbuf.linalg.pinv,
}


@pytest.mark.parametrize("name", DECOMPOSITIONS)
def test_a_decomposition_passes_the_mask_to_what_made_its_matrices(name):
    """The slope of the root is infinite at the zeros of the second matrix."""
    matrices = np.array([[[4.0, 1], [1, 9]], [[1, 0], [0, 1]], [[9, 4], [4, 16]]])

    def losses(x):
        result = DECOMPOSITIONS[name](tfbuf.sqrt(x))
        return tfbuf.sum(tfbuf.reshape(result**3, (len(x), -1)), axis=1)

    gradient = tfbuf.grad(lambda x: tfbuf.sum(tfbuf.where(VALID, losses(x), 0)))(matrices).numpy()
    expected = tfbuf.grad(lambda x: tfbuf.sum(losses(x)))(matrices[VALID])
    np.testing.assert_allclose(gradient[VALID], expected)
    assert not gradient[~VALID].any()


def test_padding_at_the_end_of_a_running_product_is_left_out():
    def loss(x):
        return tfbuf.sum(tfbuf.where([True, True, False, False], tfbuf.cumulative_prod(x), 0))

    assert tfbuf.grad(loss)(np.array([2, 3, np.nan, 1])).tolist() == [4, 2, 0, 0]


@pytest.mark.parametrize("wrap", [lambda function: function, tfbuf.function])
def test_a_custom_gradient_that_is_wholly_passed_over_gives_zero(wrap):
    log = tfbuf.custom_gradient(lambda x: (tfbuf.log(x), lambda g: g / x))
    gradient = wrap(tfbuf.grad(lambda x: tfbuf.where(x > 0, log(x), 0)))
    assert [gradient(np.array(x)).item() for x in (0.0, 2.0)] == [0, 0.5]


def test_a_chosen_infinity_stays_one():
    rows = np.array([[np.inf, 1], [np.nan, np.nan], [2, 3]])
    gradient = tfbuf.grad(lambda w: tfbuf.sum(tfbuf.where(VALID, rows @ w, 0)))(np.ones(2))
    assert gradient.tolist() == [np.inf, 4]


def test_the_rows_own_gradient_is_masked():
    def loss(x):
        return tfbuf.sum(tfbuf.where(VALID, tfbuf.log(x) @ np.ones(2), 0))

    assert tfbuf.grad(loss)(spoiled(np.ones((3, 2)), 0)).tolist() == [[1, 1], [0, 0], [1, 1]]
