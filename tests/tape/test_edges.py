"""Branches that are not taken, and the edges of domains."""

import numpy as np
import pytest

import tfbuf
from tfbuf import grad, log, sqrt, where


def derivatives(function, x, count):
    results = []
    for _ in range(count):
        function = grad(function)
        results.append(function(x).item())
    return results


def test_the_branch_not_taken_contributes_exactly_zero():
    def function(x):
        return where(x > 0, log(x), 0)

    assert derivatives(function, 0.0, 3) == derivatives(function, -1.0, 3) == [0, 0, 0]
    assert derivatives(function, 2.0, 3) == [0.5, -0.25, 0.25]
    assert tfbuf.jvp(function, (0.0,), (1.0,))[1].item() == 0


def test_a_nan_from_the_selected_branch_comes_through():
    assert np.isnan(derivatives(lambda x: where(x < 0, sqrt(x), 0), -1.0, 2)).all()
    assert np.isnan(grad(lambda x: where(x >= 0, 0 * sqrt(x), 0))(0.0).item())


def assigned(x):
    y = sqrt(x)
    y[x <= 0] = 0
    return y


@pytest.mark.parametrize(
    "function",
    [
        lambda x: where(x[::-1] > 0, sqrt(x)[::-1], 0),
        lambda x: where(x[:, None] > 0, sqrt(x).reshape(1, 3).T, 0),
        lambda x: where(x > 0, sqrt(x) * tfbuf.ones((2, 3)), 0) / 2,
        lambda x: where(x > 0, sqrt(x).astype("float32"), 0),
        lambda x: where(x > 0, tfbuf.sum(sqrt(x)[None], axis=0), 0),
        lambda x: (lambda root: where(x > 0, root, 0) / 2 + where(x > 1, root, 0) / 2)(sqrt(x)),
        lambda x: where(x < 9, where(x > 0, sqrt(x), 0), 1 / x),
        lambda x: where(x == 0, 0, tfbuf.maximum(sqrt(x * x) ** 0.5, 1.5)),
        assigned,
    ],
)
def test_masks_pass_through_views_sums_and_accumulation(function):
    x = np.array([0.0, 4.0, 0.0])
    assert grad(lambda x: function(x).sum())(x).tolist() == [0, 0.25, 0]
    expected = np.diag([0, -1 / 32, 0])
    np.testing.assert_array_equal(tfbuf.hessian(lambda x: function(x).sum())(x).numpy(), expected)


@pytest.mark.parametrize("normalise", [tfbuf.nn.softmax, tfbuf.nn.log_softmax])
def test_a_softmax_row_that_is_not_taken_may_be_all_masked_logits(normalise):
    logits = np.array([[0.0, 1.0], [-np.inf, -np.inf]])
    taken = np.array([[True, False], [False, False]])
    gradient = grad(lambda x: where(taken, normalise(x), 0).sum())(logits)
    assert gradient.tolist() == [grad(lambda x: normalise(x)[0])(logits[0]).tolist(), [0, 0]]


def test_an_example_whose_loss_is_not_taken_may_be_all_masked_logits():
    def loss(logits, taken):
        losses = tfbuf.nn.sparse_softmax_cross_entropy_with_logits([0, 1], logits)
        return tfbuf.where(np.array(taken), losses, 0).sum()

    def curvature(logits, taken):
        return tfbuf.grad(loss)(logits, taken)[0, 0]

    logits = np.array([[0, 0], [-np.inf, -np.inf]])
    assert tfbuf.grad(loss)(logits, [True, False]).tolist() == [[-0.5, 0.5], [0, 0]]
    assert tfbuf.grad(curvature)(logits, [True, False]).tolist() == [[0.25, -0.25], [0, 0]]
    assert np.isnan(tfbuf.grad(loss)(logits, [True, True]).numpy()[1]).all()


def test_a_branch_that_is_also_used_unmasked_keeps_its_infinity():
    def function(x):
        root = sqrt(x)
        return where(x > 0, root, 0) + root

    assert grad(function)(0.0).item() == np.inf


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (lambda x: x**0, 0.0, [0, 0, 0, 0]),
        (lambda x: x**1, 0.0, [1, 0, 0, 0]),
        (lambda x: x**2, 0.0, [0, 2, 0, 0]),
        (lambda x: x**2.0, 0.0, [0, 2, 0, 0]),
        (lambda x: x**3, 0.0, [0, 0, 6, 0]),
        (lambda x: x**3, -2.0, [12, -12, 6, 0]),
        (lambda x: x**2.5, 0.0, [0, 0]),
        (lambda y: 0.0**y, 2.0, [0, 0, 0]),
        (lambda x: x ** (x + 2), 0.0, [0]),
        (sqrt, 0.0, [np.inf]),
        (abs, 0.0, [0, 0]),
        (lambda x: tfbuf.hypot(x, 0), 0.0, [0]),
        (lambda x: tfbuf.hypot(x, 1), 0.0, [0, 1, 0, -3]),
        (lambda x: tfbuf.hypot(x, 1e300), 1e300, [0.5**0.5]),
        (lambda x: tfbuf.atan2(x, 1), 0.0, [1, 0, -2]),
        (lambda x: tfbuf.atan2(x, 1e200), 0.0, [1e-200]),
        (lambda x: tfbuf.logaddexp(x, -np.inf), 0.0, [1, 0]),
        (lambda x: tfbuf.logaddexp(x, 1000), 1000.0, [0.5, 0.25, 0]),
        (tfbuf.expm1, -50.0, [np.exp(-50)]),
        (tfbuf.asinh, 1e200, [1e-200]),
        (tfbuf.tanh, 1000.0, [0, 0]),
        (lambda x: tfbuf.execute("Sigmoid", x), 50.0, [np.exp(-50)]),
        (lambda x: tfbuf.maximum(x, 1), 1.0, [0.5]),
        (lambda x: tfbuf.maximum(x, x), 1.0, [1]),
        (lambda x: tfbuf.clip(x, 0, 1), 1.0, [1]),
        (lambda x: 0 / x, 2.0, [0, 0]),
    ],
)
def test_edges(function, x, expected):
    assert derivatives(function, x, len(expected)) == pytest.approx(expected, rel=1e-12, abs=0)
