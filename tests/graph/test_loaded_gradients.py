"""A loaded FunctionDef has the gradient of its ops."""

import numpy as np
import pytest

import tfbuf
from tests.support.function_defs import build_function_def
from tests.support.tracing import assert_trees_equal

X = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75]])
W = np.linspace(-1, 1, 12).reshape(3, 4)

FUNCTIONS = {
    "layer": lambda x: tfbuf.nn.log_softmax(tfbuf.tanh(x @ W) + 1)[:, 0],
    "slices": lambda x: tfbuf.concat([x[::-1, 1:], x[:, :1] ** 3], axis=1).T,
    "reductions": lambda x: x.max(axis=0) * x.mean() + tfbuf.prod(x),
    "where": lambda x: tfbuf.where(x > 0, x * x, tfbuf.exp(x)),
    "true branch": lambda x: tfbuf.cond(x.sum() > 0, tfbuf.sin, tfbuf.exp, x),
    "false branch": lambda x: tfbuf.cond(x.sum() < 0, tfbuf.sin, tfbuf.exp, x),
    "the input itself": lambda x: x,
}


def exported_and_loaded(fn):
    trace = tfbuf.function(fn).trace(X)
    return tfbuf.load_function(trace.export("f"), trace.export_branches("f"))


def first(fn):
    return tfbuf.grad(lambda x: (fn(x) ** 2).sum())


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(
    "transform",
    [
        first,
        lambda fn: first(first(fn)),
        lambda fn: tfbuf.function(first(fn)),
        lambda fn: first(tfbuf.function(fn)),
    ],
    ids=["first", "second", "within a trace", "around a trace"],
)
def test_it_is_that_of_the_original(name, transform):
    fn = FUNCTIONS[name]
    result = transform(exported_and_loaded(fn))(X)
    np.testing.assert_allclose(result.numpy(), transform(fn)(X).numpy(), rtol=1e-12, atol=1e-12)


def test_under_a_tape_it_checks_and_copies_as_it_does_without():
    loaded = exported_and_loaded(lambda x: (x, tfbuf.ones(2)))
    x = tfbuf.Variable(X)
    with tfbuf.GradientTape():
        same, constant = loaded(x)
        with pytest.raises(ValueError, match=r"must have shape \(2, 3\), but got \(3,\)"):
            loaded(x[0])
        with pytest.raises(TypeError, match="input 0 must be float64"):
            loaded(x.astype("float32"))
        with pytest.raises(ValueError, match="expected 1 inputs"):
            loaded(x, x)
    same[...] = constant[...] = 9
    assert_trees_equal(loaded(x), (tfbuf.asarray(X), tfbuf.ones(2)))


def one_then_square(op):
    nodes = [("a", op, ["x"], None), ("y", "Mul", [("a", 0), "x"], None)]
    return tfbuf.load_function(
        build_function_def("f", [("x", tfbuf.float64, None)], nodes, [("y", 0)])
    )


def test_stop_gradient_is_not_optimised_away():
    assert tfbuf.grad(one_then_square("StopGradient"))(3.0).item() == 3
    assert tfbuf.grad(one_then_square("Identity"))(3.0).item() == 6


def test_an_op_with_no_rule_is_named_and_can_be_given_one():
    tfbuf.register_op("LoadedTriple", inputs="x: double", outputs="y: double")(lambda x: x * 3)
    loaded = one_then_square("LoadedTriple")
    with pytest.raises(LookupError, match="op LoadedTriple has no gradient"):
        tfbuf.grad(loaded)(2.0)
    tfbuf.register_gradient("LoadedTriple")(lambda op, g: g * 3)
    assert tfbuf.grad(loaded)(2.0).item() == 12


@pytest.mark.peers
@pytest.mark.parametrize("sign", [1, -1])
def test_against_tensorflow(sign):
    import tensorflow as tf

    inner = tf.function(lambda h: tf.reduce_mean(h * tf.stop_gradient(h), 0))

    @tf.function(input_signature=[tf.TensorSpec([None, 3], tf.float64)], autograph=False)
    def model(x):
        hidden = tf.nn.relu(tf.nn.bias_add(x @ W, W[0]))
        hidden = tf.cond(tf.reduce_sum(x) > 0, lambda: tf.sigmoid(hidden), lambda: hidden[::-1])
        left, right = tf.split(tf.reshape(hidden, [tf.shape(x)[0], 4]), 2, axis=1)
        return tf.reduce_sum(inner(tf.nn.softmax(left) * tf.math.rsqrt(right + 1)))

    concrete = model.get_concrete_function()
    library = [item.SerializeToString() for item in concrete.graph.as_graph_def().library.function]
    loaded = tfbuf.load_function(concrete.function_def.SerializeToString(), library)
    x = tf.constant(sign * X)
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = model(x)
    np.testing.assert_allclose(tfbuf.grad(loaded)(sign * X).numpy(), tape.gradient(loss, x), 1e-12)
