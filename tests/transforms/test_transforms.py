"""grad, jvp, hessian, and the checker that the other tests rely on."""

from collections import namedtuple

import numpy as np
import pytest

import tfbuf
from tfbuf import grad, hessian, jvp, value_and_grad

Pair = namedtuple("Pair", "scale unused")


def test_containers_numpy_inputs_and_aux():
    def loss(data, parameters, *, power):
        return tfbuf.sum(data**power * parameters["layer"].scale), "aux"

    parameters = {"layer": Pair(2.0, np.ones(2, "f")), "absent": None}
    (value, aux), (for_data, for_parameters) = value_and_grad(loss, (0, -1), has_aux=True)(
        np.array([1.0, 2.0]), parameters, power=2
    )
    assert (value.item(), aux, for_data.tolist()) == (10, "aux", [4, 8])
    scale, unused = for_parameters["layer"]
    assert (scale.item(), unused.tolist(), unused.dtype) == (5, [0, 0], tfbuf.float32)
    assert isinstance(for_parameters["layer"], Pair)
    assert for_parameters["absent"] is None
    assert grad(lambda x: 1.0)(2.0).item() == 0


def test_nesting_keeps_each_level_apart():
    x = tfbuf.asarray(3.0)
    assert grad(lambda a: a * x)(x).item() == 3
    assert [g.item() for g in grad(lambda a, b: a * b * b, (0, 1))(x, x)] == [9, 18]
    assert grad(lambda x: x * grad(lambda y: x + y)(x))(1.0).item() == 1
    assert grad(lambda x: jvp(lambda y: x * y * y, (x,), (1.0,))[1])(3.0).item() == 12
    assert jvp(grad(lambda x: x**3), (2.0,), (1.0,))[1].item() == 12
    assert jvp(lambda x: jvp(tfbuf.sin, (x,), (x,))[1], (0.0,), (1.0,))[1].item() == 1
    assert grad(hessian(lambda x: x**4))(1.0).item() == 24


def test_jvp_over_containers():
    def function(tree, y):
        return {"product": tree["x"] * y, "count": tfbuf.sum(y > 0), "fixed": 1.0}, "aux"

    value, tangent, aux = jvp(
        function, ({"x": 2.0}, np.ones(2)), ({"x": 1.0}, np.array([0.0, 1.0])), has_aux=True
    )
    assert (value["product"].tolist(), aux) == ([2, 2], "aux")
    assert [tangent[key].tolist() for key in tangent] == [[1, 3], 0, 0]


def test_hessian_blocks():
    (xx, xy), (yx, yy) = hessian(lambda x, y: tfbuf.sum(x * x) * y, (0, 1))(np.array([1.0, 2]), 3.0)
    assert xx.tolist() == [[6, 0], [0, 6]]
    assert (xy.tolist(), yx.tolist(), yy.item()) == ([2, 4], [2, 4], 0)


def test_a_complex_gradient_points_uphill():
    assert grad(lambda z: abs(z) ** 2)(3 + 4j).item() == pytest.approx(6 + 8j)
    assert jvp(lambda z: z * z, (1j,), (1j,))[1].item() == -2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: grad(lambda x: x)(np.ones(2)), TypeError, r"float64 of shape \(2,\)"),
        (lambda: grad(lambda x: x * 1j)(1.0), TypeError, "complex128"),
        (lambda: grad(lambda x: (x, x))(1.0), TypeError, "has_aux=True"),
        (lambda: grad(lambda x: x, has_aux=True)(1.0), TypeError, "a pair"),
        (lambda: grad(lambda x: x)(1), TypeError, "not int64"),
        (lambda: grad(lambda x: x, 1)(1.0), ValueError, "1 positional"),
        (lambda: grad(lambda x: x, (0, -1))(1.0), ValueError, "twice"),
        (lambda: jvp(abs, (np.ones(2),), (1.0,)), ValueError, "shape"),
        (lambda: jvp(abs, (1.0,), ()), ValueError, "length 1"),
        (lambda: jvp(abs, 1.0, 1.0), TypeError, "tuples or lists"),
        (lambda: tfbuf.check_gradients(abs, 1), ValueError, "nothing to check"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def planted(rule):
    return tfbuf.custom_gradient(lambda x: (x * x * x, lambda g: rule(g, x)))


X = np.array([[0.5, 1.0], [1.5, 2.0]])


def test_the_checker_passes_a_right_rule():
    assert tfbuf.check_gradients(planted(lambda g, x: 3 * g * x * x), X, order=3).badness <= 1
    assert tfbuf.check_gradients(lambda x: tfbuf.sin(x).astype("float32"), X).badness <= 1


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda g, x: 3.001 * g * x * x, "order 1"),
        (lambda g, x: (3 * g * x * x).T, "order 1"),
        (lambda g, x: 3 * x * x, "order 1"),
        (lambda g, x: None, "the gradient is 0 "),
        (lambda g, x: g * np.nan, "the gradient is nan"),
        (lambda g, x: g * x * x * np.array([[3, 3], [4, 3]]), r"argument 0, element \(1, 0\)"),
        (lambda g, x: 3 * g * x * tfbuf.stop_gradient(x), "order 2, argument 0"),
        (lambda g, x: 3 * tfbuf.stop_gradient(g) * x * x, "order 2, output gradient 0"),
    ],
)
def test_the_checker_fails_on_a_planted_error(rule, message):
    with pytest.raises(AssertionError, match=message):
        tfbuf.check_gradients(planted(rule), X)


def test_the_checker_sees_a_missing_conjugate():
    assert tfbuf.check_gradients(planted(lambda g, x: 3 * g * tfbuf.conj(x * x)), X + 1j)
    with pytest.raises(AssertionError, match="order 1"):
        tfbuf.check_gradients(planted(lambda g, x: 3 * g * x * x), X + 1j)
