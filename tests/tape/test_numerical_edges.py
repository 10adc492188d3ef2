"""Gradients of reductions, nn and linalg at ties, zeros, infinities and singular matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfbuf
from tests.support.gradient_rows import real
from tfbuf import linalg, nn

INF = np.inf


def gradient(function, x):
    return tfbuf.grad(lambda x: tfbuf.sum(function(x)))(np.asarray(x, float)).numpy()


def unless_zero(function):
    """`function` of the logarithms of each row, for the rows that start with a positive number."""
    return lambda x: tfbuf.where(x[:, 0] > 0, function(tfbuf.log(x), axis=1), 0)


CASES = {
    "max-tie": (tfbuf.max, [3, 1, 3, 3], [1 / 3, 0, 1 / 3, 1 / 3]),
    "min-ties": (lambda x: x.min(axis=1), [[1, 1], [2, 0]], [[0.5, 0.5], [0, 1]]),
    "max-nan": (tfbuf.max, [1, np.nan], [0, 1]),
    "max-passes-over": (lambda x: tfbuf.max(tfbuf.log(x)), [0, 2], [0, 0.5]),
    "sum-not-taken": (unless_zero(tfbuf.sum), [[0, 0], [1, 2]], [[0, 0], [1, 0.5]]),
    "mean-not-taken": (unless_zero(tfbuf.mean), [[0, 0], [1, 2]], [[0, 0], [0.5, 0.25]]),
    "max-not-taken": (unless_zero(tfbuf.max), [[0, 0], [1, 2]], [[0, 0], [0, 0.5]]),
    "prod-one-zero": (tfbuf.prod, [2, 0, 3], [0, 6, 0]),
    "prod-two-zeros": (tfbuf.prod, [0, 0, 3], [0, 0, 0]),
    "prod-underflows": (tfbuf.prod, [1e-200, 1e-200], [1e-200, 1e-200]),
    "cumulative_prod-zero": (tfbuf.cumulative_prod, [2, 0, 3, 4], [1, 32, 0, 0]),
    "cumulative_prod-unused-tail": (
        lambda x: tfbuf.cumulative_prod(x)[1],
        [2, 3, 1e-300, 1e200, 1e200, 1],
        [3, 2, 0, 0, 0, 0],
    ),
    "std-constant": (tfbuf.std, [2, 2], [0, 0]),
    **{
        f"vector_norm-{order}-zero": (
            lambda x, p=order: linalg.vector_norm(x, ord=p),
            [0, 0],
            [0, 0],
        )
        for order in (2, 1, 3, 0.5, INF, -INF)
    },
    **{
        f"matrix_norm-{order}-zero": (lambda x, p=order: linalg.matrix_norm(x, ord=p), [[0]], [[0]])
        for order in ("fro", "nuc", 2, 1)
    },
    "relu": (nn.relu, [-1, 0, 1], [0, 0, 1]),
    "relu-infinite-cotangent": (lambda x: tfbuf.sqrt(nn.relu(x)), [-1, 4], [0, 0.25]),
    "softplus": (nn.softplus, [-INF, 0, 1000, INF], [0, 0.5, 1, 1]),
    "gelu": (nn.gelu, [-INF, 0, 1e300, INF], [0, 0.5, 1, 1]),
    "gelu-approximate": (lambda x: nn.gelu(x, approximate=True), [-1e300, 0, INF], [0, 0.5, 1]),
    "logsumexp-large": (nn.logsumexp, [1e30, 1e30, -INF], [0.5, 0.5, 0]),
    "logsumexp-all-masked": (nn.logsumexp, [-INF, -INF], [0, 0]),
    "log_softmax-masked": (lambda x: nn.log_softmax(x)[0], [0, 0, -INF], [0.5, -0.5, 0]),
    "sparse-masked": (
        lambda x: nn.sparse_softmax_cross_entropy_with_logits(1, x),
        [1e4, 0, -INF],
        [1, -1, 0],
    ),
    "dense-masked": (
        lambda x: nn.softmax_cross_entropy_with_logits([0, 1, 0], x),
        [1e4, 0, -INF],
        [1, -1, 0],
    ),
    "det-singular": (linalg.det, [[1, 2], [2, 4]], [[4, -2], [-2, 1]]),
    "det-nan-in-stack": (linalg.det, [[[0]], [[np.nan]]], [[[1]], [[np.nan]]]),
    "slogdet-singular-unused": (
        lambda x: linalg.slogdet(x)[1][1],
        [[[0]], [[4]]],
        [[[0]], [[0.25]]],
    ),
    "slogdet-singular": (lambda x: linalg.slogdet(x)[1], [[0]], [[INF]]),
    "eigvalsh-repeated": (linalg.eigvalsh, np.eye(2), np.eye(2)),
    "svdvals-repeated": (linalg.svdvals, np.eye(2), np.eye(2)),
    "eigh-distinct-vector": (
        lambda x: linalg.eigh(x).eigenvectors[:, 2].sum() ** 2,
        np.diag([1, 1, 2]),
        [[0, 0, 0], [0, 0, 0], [2, 2, 0]],
    ),
    "cholesky-reads-one-triangle": (linalg.cholesky, [[1, 9], [0, 1]], [[0.5, 0], [1, 0.5]]),
}


@pytest.mark.parametrize(("function", "x", "expected"), CASES.values(), ids=CASES)
def test_gradient(function, x, expected):

    slack = 1e-14 * min(1, np.nanmax(np.abs(expected)))
    assert_allclose(gradient(function, x), expected, rtol=1e-14, atol=slack)


def test_a_vector_of_a_repeated_eigenvalue_has_no_finite_gradient():
    result = gradient(lambda x: linalg.eigh(x).eigenvectors[:, 0], np.eye(2))
    assert not np.isfinite(result).all()


@pytest.mark.parametrize(
    "function", [tfbuf.sum, tfbuf.mean, tfbuf.prod, tfbuf.var, tfbuf.cumulative_prod, nn.logsumexp]
)
@pytest.mark.parametrize("axis", [0, 1])
def test_empty_inputs(function, axis):
    assert gradient(lambda x: function(x, axis=axis), np.zeros((0, 2))).shape == (0, 2)


def test_the_hessian_of_a_singular_determinant():
    x = real(5, 3) @ real(3, 5)
    assert tfbuf.check_gradients(linalg.det, x, order=3).badness <= 1


def test_a_training_step_keeps_one_hidden_activation_and_takes_no_snapshots():
    inputs, labels = tfbuf.ones((64, 4)), tfbuf.zeros(64, dtype=tfbuf.int64)
    w1, bias, w2 = (tfbuf.Variable(real(*shape)) for shape in [(4, 512), (512,), (512, 2)])
    before = tfbuf.stats()
    with tfbuf.GradientTape() as tape:
        logits = nn.relu(inputs @ w1 + bias) @ w2
        loss = tfbuf.mean(nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    assert tfbuf.stats().live_bytes - before.live_bytes < 1.1 * 64 * 512 * 8
    w1.assign_sub(tape.gradient(loss, [w1, bias, w2])[0])
    assert tfbuf.stats().snapshot_bytes == before.snapshot_bytes
