"""Users' own gradient rules: `register_gradient` and `custom_gradient`."""

import numpy as np
import pytest

import tfbuf
from tfbuf import GradientTape, Variable, asarray
from tfbuf_ext.bindings.ops.dispatch import get_op


def test_an_op_with_no_rule_is_an_error_until_it_has_one(monkeypatch):
    op = without_rule("Exp", monkeypatch)
    x, other = Variable([0.0, 1.0]), Variable(1.0)
    with GradientTape(persistent=True) as tape:
        y = tfbuf.exp(x) * other
    assert tape.gradient(y, other) is not None
    with pytest.raises(LookupError, match="op Exp has no gradient rule"):
        tape.gradient(y, x)

    @tfbuf.register_gradient(op.name)
    def doubled(op, upstream):
        assert op.get_attr("T") is tfbuf.float64
        return 2 * upstream * op.outputs[0] + op.inputs[0]

    assert tfbuf.grad(lambda x: tfbuf.exp(x))(0.0).item() == 2
    with pytest.raises(ValueError, match="already has a gradient"):
        tfbuf.register_gradient("Exp")(doubled)


def without_rule(name, monkeypatch):
    """A built-in op, stripped of its rule for one test."""
    monkeypatch.setattr(get_op(name), "gradient", None)
    return get_op(name)


@tfbuf.custom_gradient
def log1pexp(x):
    e = tfbuf.exp(x)
    return tfbuf.log(1 + e), lambda upstream: upstream * (1 - 1 / (1 + e))


def test_custom_gradient_at_first_and_second_order():
    assert tfbuf.grad(log1pexp)(1000.0).item() == 1
    assert tfbuf.grad(tfbuf.grad(log1pexp))(0.0).item() == 0.25
    assert log1pexp(np.zeros(1)).item() == np.log(2)


def test_custom_gradient_with_several_arguments_results_and_variables():
    weight = Variable(3.0)

    @tfbuf.custom_gradient
    def function(x, scale, y):
        def gradient(first, second, variables):
            assert variables[0] is weight
            return (first * 10, None, second * 20), [first * 30]

        return (x * weight * scale, y + 0), gradient

    x, y = Variable(1.0), Variable(1.0)
    with GradientTape() as tape:
        first, _ = function(x, 2, y)
    assert [g.item() for g in tape.gradient(first, [x, y, weight])] == [10, 0, 30]


def test_custom_gradient_never_drops_or_broadcasts_silently():
    def run(body):
        return tfbuf.grad(lambda x: tfbuf.custom_gradient(lambda y: body(x, y))(x).sum())(
            np.ones(2)
        )

    weight = Variable(1.0)
    with pytest.raises(ValueError, match="pass it as a positional argument"):
        run(lambda x, y: (x * y, lambda g: g))
    with pytest.raises(TypeError, match="variables="):
        run(lambda x, y: (weight * y, lambda g: g))
    with pytest.raises(ValueError, match=r"shape \(\) for input 0"):
        run(lambda x, y: (y, lambda g: g.sum()))
    with pytest.raises(ValueError, match="2 values for 1 inputs"):
        run(lambda x, y: (y, lambda g: (g, g)))
    with pytest.raises(TypeError, match="must return"):
        run(lambda x, y: y)


def test_custom_gradient_refuses_to_return_a_recorded_tensor_that_it_was_not_given():
    def function(x):
        return tfbuf.custom_gradient(lambda y: (x, lambda g: None))(asarray(1.0))

    with pytest.raises(ValueError, match="pass it as a positional argument"):
        tfbuf.grad(function)(1.0)


@pytest.mark.parametrize("convert", [np.asarray, asarray])
def test_a_gradient_that_numpy_computes_is_first_order_only(convert):
    @tfbuf.custom_gradient
    def square(x):
        return x * x, lambda g: convert(2 * x.numpy() * g.numpy())

    point = np.array([3.0])
    assert tfbuf.grad(lambda x: square(x).sum())(point).item() == 6
    with pytest.raises(LookupError, match="square was computed outside tfbuf"):
        tfbuf.hessian(square)(point)
    with pytest.raises(LookupError, match="square was computed outside tfbuf"):
        tfbuf.jvp(square, (point,), (point,))


def test_a_shared_upstream_gradient_may_be_passed_on_at_any_order():
    same = tfbuf.custom_gradient(lambda x: (x, lambda g: g))
    x = Variable([3.0])
    with GradientTape() as outer:
        with GradientTape() as inner:
            y = same(x)
        z = x * inner.gradient(y, x, np.array([2.0]))
    assert outer.gradient(z, x).item() == 2


def test_the_gradients_of_a_dict_are_matched_by_key():
    def run(gradient):
        @tfbuf.custom_gradient
        def function(first, second):
            return first["a"] + first["b"] + second["a"] + second["b"], gradient

        return tfbuf.grad(function, (0, 1))({"a": 1.0, "b": 1.0}, {"b": 1.0, "a": 1.0})

    first, second = run(lambda g: ({"b": 2 * g, "a": g}, {"a": 3 * g, "b": 4 * g}))
    assert [tree[key].item() for tree in (first, second) for key in "ab"] == [1, 2, 3, 4]
    with pytest.raises(ValueError, match=r"keys \['a', 'c'\]"):
        run(lambda g: ({"a": g, "c": g}, {"a": g, "b": g}))


@pytest.mark.parametrize("blanks", [0, 1, 2])
def test_arguments_that_are_no_tensors_may_be_answered_or_left_out(blanks):
    @tfbuf.custom_gradient
    def function(x, absent, mode, y):
        return x + y, lambda g: (2 * g, *[None] * blanks, 3 * g)

    gradients = tfbuf.grad(function, (0, 3))(1.0, None, "mode", 1.0)
    assert [g.item() for g in gradients] == [2, 3]


@pytest.mark.parametrize("make", [asarray, np.array])
def test_a_keyword_argument_is_protected_too(make):
    scaled = tfbuf.custom_gradient(lambda x, *, by: (x * by, lambda g: g * by))
    x, factor = Variable([1.0]), make([3.0])
    with GradientTape() as tape:
        y = scaled(x, by=asarray(factor))
        with pytest.raises(ValueError, match="pass it as a positional argument"):
            scaled(x, by=y)
    factor += 1
    assert tape.gradient(y, x).item() == 3


@pytest.mark.parametrize("change", [lambda w: w.assign(5.0), lambda w: w[:1].__iadd__(2)])
@pytest.mark.parametrize("keep", [lambda w: w, lambda w: w.T, lambda w: w * 1, None])
def test_a_gradient_function_never_reads_a_variables_later_value(change, keep):
    x, weight = Variable([1.0]), Variable([3.0])

    @tfbuf.custom_gradient
    def scaled(x):
        if keep is None:
            return x * weight, lambda g, variables: (g * variables[0], [g * x])
        kept = keep(weight)
        return x * kept, lambda g, variables: (g * kept.numpy(), [g * x])

    with GradientTape(persistent=True) as tape:
        y = scaled(x)
    assert tape.gradient(y, x).item() == 3
    change(weight)
    if keep is not None:
        assert tape.gradient(y, x).item() == 3
    else:
        with pytest.raises(RuntimeError, match=r"scaled reads a variable.*has been assigned since"):
            tape.gradient(y, x)
