"""Results that fit, though a step of the plain formula does not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tfbuf


def both(function):
    """The eager call, and a traced one that has been run before."""
    traced = tfbuf.function(function)
    return [function, lambda *args: [traced(*args) for _ in range(2)][-1]]


@pytest.mark.parametrize("turn", [1, 1 - 1j])
@pytest.mark.parametrize("lines", [1, 3, 9000])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_running_sum_comes_back_into_range(turn, lines, axis):
    huge = 2.0**1023 * turn
    x = np.ones((lines, 4), type(huge))
    x[-1] = [huge, huge, -huge, -huge]
    x = x if axis else x.T.copy()
    with np.errstate(over="ignore"):
        expected = x.astype(np.result_type(x, np.longdouble)).cumsum(axis).astype(x.dtype)
    for function in both(lambda x: tfbuf.cumulative_sum(tfbuf.flip(tfbuf.flip(x)) + 0, axis=axis)):
        assert_array_equal(function(tfbuf.asarray(x)).numpy(), expected)


def test_so_does_one_that_is_exclusive_and_reversed():
    x = np.array([5, -1e308, 1e308, 1e308])
    sums = tfbuf.execute("Cumsum", x, 0, exclusive=True, reverse=True)
    assert sums.tolist() == [1e308, np.inf, 1e308, 0]


@pytest.mark.parametrize("axis", [0, 1])
def test_the_slopes_of_running_products(axis):
    x = np.array([[1e-300, 1e-300, 1e300, 1e300], [2, 0, 3, 4]])
    expected = np.array([[1e300, 1e300, 1e-300, 1e-300], [0, 24, 0, 0]])
    last = tfbuf.grad(
        lambda x: tfbuf.take(tfbuf.cumulative_prod(x, axis=axis), [3], axis=axis).sum()
    )
    for function in both(last):
        slopes = function(tfbuf.asarray(x if axis else x.T))
        assert_allclose(slopes.numpy(), expected if axis else expected.T, rtol=1e-14)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_cross_product_of_nearly_parallel_vectors(dtype):
    a, b = np.array([[2e19, 2e19, 2e19], [2e19, 2.1e19, 2e19]], dtype)
    for function in both(tfbuf.linalg.cross):
        product = function(tfbuf.asarray(a), tfbuf.asarray(b)).numpy()
        assert_allclose(product, np.cross(a.astype(complex), b), rtol=1e-6)
        assert product.dtype == dtype


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_slopes_of_a_variance_whose_deviations_overflow(dtype):
    signs = np.array([1, 1, 1, -1, 1, 0, 0, 0], dtype)
    huge = np.finfo(dtype).max * 0.9
    for function in both(tfbuf.grad(tfbuf.var)):
        slopes = function(tfbuf.asarray(signs * huge))
        assert_allclose(slopes.numpy(), (signs - signs.mean()) / 4 * huge, rtol=1e-6)


GUARDED = {
    "var": lambda x: tfbuf.var(x, axis=1),
    "std": lambda x: tfbuf.std(x, axis=1),
    "softmax": lambda x: tfbuf.nn.softmax(x),
    "log_softmax": lambda x: tfbuf.nn.log_softmax(x),
    "cross": lambda x: tfbuf.linalg.cross(x[:, :3], x[:, 3:6]),
    "divide": lambda x: tfbuf.flip(x) / x,
}


@pytest.mark.parametrize("shift", [0, 100, 10_000])
@pytest.mark.parametrize("function", GUARDED.values(), ids=GUARDED)
def test_a_guarded_formula_has_the_digits_of_the_plain_one(function, shift):
    def value_and_slopes(x):
        return function(x), tfbuf.grad(lambda x: tfbuf.square(function(x)).sum())(x)

    x = tfbuf.asarray(np.random.default_rng(0).normal(shift, size=(200, 7)), dtype="float32")
    eager, traced = (call(x) for call in both(value_and_slopes))
    assert [part.tolist() for part in traced] == [part.tolist() for part in eager]
