"""Reading, writing and running FunctionDefs."""

import numpy as np
import pytest

import tfbuf
from tests.support.function_defs import build_function_def
from tests.support.protos import field, function_def, mutations, node, tensor_proto
from tfbuf import errors
from tfbuf_ext.bindings.graph.function_def import load_function_def
from tfbuf_ext.bindings.graph.graph_builder import GraphBuilder
from tfbuf_ext.bindings.ops.dispatch import get_op

F32 = tfbuf.float32
X = np.array([[1, -2, 3], [4, 5, -6]], np.float32)


def run(data, *arrays, library=()):
    plan, _ = load_function_def(data, library)
    return [result.numpy() for result in plan.run([tfbuf.asarray(a) for a in arrays])]


def constant(name, value):
    tensor = tfbuf.asarray(value)
    return name, "Const", [], {"value": tensor, "dtype": tensor.dtype}


def unary(name, op):
    return build_function_def(name, [("x", F32, None)], [("y", op, ["x"], None)], [("y", 0)])


def sample():
    """A function with every sort of node, the two that it calls, and what it gives for X."""
    branches = {"Tout": [F32], "then_branch": "negated", "else_branch": "squared"}
    nodes = [
        constant("axis", np.int32(0)),
        constant("weights", X.T[::-1]),
        ("rows", "Split", [("axis", 0), "x"], {"num_split": 2}),
        ("joined", "ConcatV2", [("rows", 1), ("rows", 0), ("axis", 0)], None),
        ("a product!", "MatMul", [("joined", 0), ("weights", 0)], {"transpose_a": False}),
        ("branch", "StatelessIf", ["flag", ("a product!", 0)], branches),
        ("call", "PartitionedCall", [("branch", 0)], {"Tout": [F32], "f": "squared"}),
        ("flat", "Squeeze", [("rows", 0)], {"squeeze_dims": [-2]}),
    ]
    parameters = [("x", F32, (2, None)), ("flag", tfbuf.bool, ())]
    outputs = [("branch", 0), ("call", 0), ("flat", 0), "x"]
    main = build_function_def("main", parameters, nodes, outputs)
    product = X[::-1] @ X.T[::-1]
    expected = {True: [-product, product**2, X[0], X], False: [product**2, product**4, X[0], X]}
    return main, [unary("negated", "Neg"), unary("squared", "Square")], expected


@pytest.mark.parametrize("flag", [True, False])
def test_what_we_write_runs(flag):
    main, library, expected = sample()
    for result, wanted in zip(run(main, X, flag, library=library), expected[flag], strict=True):
        np.testing.assert_array_equal(result, wanted, strict=True)


def test_order_hints_and_dead_nodes():
    data = function_def(
        "f",
        "sum:sum:0",
        node("sum", "AddN", "both:output", "^nothing", "^x", _output_shapes=b"\xff"),
        node("nothing", "NoOp"),
        node("both", "IdentityN", "x", "x"),
        node("dead", "Div", "x", "x"),
        field(99, "an unknown field"),
        dtype=9,
    )
    assert run(data, [0, 3])[0].tolist() == [0, 6]
    with pytest.raises(ValueError, match="node 'dead': Div: integer division by zero"):
        run(data + field(6, field(1, "c"), field(2, "dead")), [0, 3])


def caller(name, callee):
    return function_def(name, "call:y:0", node("call", callee, "x"))


def with_nodes(*nodes):
    return function_def("f", "a:y:0", *nodes)


def const(*fields):
    return node("a", "Const", value=field(8, *fields), dtype=field(6, 1))


REFUSED = {
    "name must have": b"",
    "truncated or malformed": with_nodes(node("a", "Neg", "x"))[:-3],
    "part of a cycle": with_nodes(node("a", "Neg", "b:y:0"), node("b", "Neg", "x", "^a")),
    "'b:y:0' names no parameter": with_nodes(node("a", "Neg", "b:y:0")),
    "'a:y:0' names no parameter": with_nodes(),
    "no output 'a:y:0'": with_nodes(node("a", "AddV2", "x", "x")),
    "no output 'a:y:1'": function_def("f", "a:y:1", node("a", "Neg", "x")),
    "used twice": with_nodes(node("a", "Neg", "x"), node("a", "Neg", "x")),
    "node 'a': no op named 'Conv3D'": with_nodes(node("a", "Conv3D", "x")),
    "Neg has no attr 'fast'": with_nodes(node("a", "Neg", "x", fast=field(5, 1))),
    "must be of kind type": with_nodes(node("a", "Neg", "x", T=field(3, 1))),
    "expected 1 inputs": with_nodes(node("a", "Neg", "x", "x")),
    "must be one tensor of float32": with_nodes(node("a", "IsNan", "x")),
    "take attrs": with_nodes(node("a", "Neg", "x", T=field(9, "T"))),
    "resource": function_def("f", "x", dtype=20),
    "larger than the limit": with_nodes(const(tensor_proto(1, [2**40]))),
    "the value is int32": with_nodes(const(tensor_proto(3, []))),
    "at most 65536 outputs": with_nodes(node("a", "Unpack", "x", num=field(3, 2**30))),
    "no op named 'TfbufNumpySort'": with_nodes(node("a", "TfbufNumpySort", "x")),
    "no op named 'fused'": with_nodes(node("a", "fused", "x")),
    "calls itself": caller("f", "f"),
    "no function named 'g'": with_nodes(
        node("a", "PartitionedCall", "x", f=field(10, field(1, "g")), Tout=field(1))
    ),
    "an op is already named": function_def("Neg", "x"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    with pytest.raises(errors.Error, match=message):
        load_function_def(REFUSED[message])


def test_calls_nest_to_the_limit():
    chain = [function_def("f0", "x"), *(caller(f"f{n + 1}", f"f{n}") for n in range(5000))]
    assert run(chain[64], np.float32(2), library=chain) == [2]
    for depth in 65, 5000:
        with pytest.raises(ValueError, match="nest past the limit of 64"):
            load_function_def(chain[depth], chain)


def test_a_long_chain_listed_backwards():
    count = 100_000
    nodes = [node(f"n{n}", "Neg", f"n{n - 1}:y:0" if n else "x") for n in reversed(range(count))]
    assert run(function_def("f", f"n{count - 2}:y:0", *nodes), np.float32(2)) == [-2]


def test_the_writer_refuses():
    with pytest.raises(errors.Error, match="node 'n': Cast: attr DstT is required"):
        build_function_def("f", [("x", F32, ())], [("n", "Cast", ["x"], None)], [])
    graph = GraphBuilder("f")
    with pytest.raises(errors.Error, match="has no value 0"):
        graph.add_op(get_op("Neg"), [0])
    x = tfbuf.asarray(X)
    graph.add_op(get_op("TfbufNumpySort"), [graph.add_input(x)], None, [x])
    with pytest.raises(errors.Error, match="cannot hold this TfbufNumpySort"):
        graph.function_def()


def test_truncated_and_mutated_bytes_give_an_error_or_a_result():
    main, library, _ = sample()
    for length in range(len(main)):
        with pytest.raises(errors.Error):
            load_function_def(main[:length], library)
    outcomes = set()
    for mutant in mutations(main, np.random.default_rng(0), 5000):
        try:
            run(mutant, X, True, library=library)
            outcomes.add("result")
        except errors.Error:
            outcomes.add("error")
    assert outcomes == {"result", "error"}


@pytest.mark.peers
@pytest.mark.parametrize("flag", [True, False])
def test_tensorflow_runs_ours(flag):
    import tensorflow as tf
    from tensorflow.core.framework.function_pb2 import FunctionDef
    from tensorflow.python.eager import context

    main, library, expected = sample()
    context.ensure_initialized()
    for data in [*library, main]:
        context.context().add_function_def(FunctionDef.FromString(data))
    results = context.context().call_function(b"main", [tf.constant(X), tf.constant(flag)], 4)
    for result, wanted in zip(results, expected[flag], strict=True):
        np.testing.assert_array_equal(result.numpy(), wanted, strict=True)


def ordered(tf, x):
    with tf.control_dependencies([tf.exp(x), tf.no_op()]):
        return tf.identity(x) + 1


def gradient(tf, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum(tf.sin(x * x + x))
    return tape.gradient(loss, x)


TRACED = {
    "layer": lambda tf, x: tf.nn.softmax(tf.nn.relu(x @ tf.ones((3, 4)) + [1.0, 2, 3, 4])),
    "lists": lambda tf, x: [tf.concat(tf.unstack(x)[::-1], 0), *tf.split(x, 3, axis=1)],
    "slices": lambda tf, x: tf.cast(tf.transpose(x)[::-1, None, 1], tf.int64),
    "constants": lambda tf, x: [tf.constant(["a", "b" * 40]), tf.constant(1.5, tf.half, (3,)), x],
    "call": lambda tf, x: tf.function(lambda y: tf.reduce_mean(y * y, 0))(x) + 1,
    "true": lambda tf, x: tf.cond(tf.reduce_sum(x) > 0, lambda: x * 2, lambda: -x),
    "false": lambda tf, x: tf.cond(tf.reduce_sum(x) < 0, lambda: x * 2, lambda: -x),
    "control": ordered,
    "gradient": gradient,
}


@pytest.mark.peers
@pytest.mark.parametrize("case", TRACED)
def test_we_run_tensorflows(case):
    import tensorflow as tf

    concrete = tf.function(lambda x: TRACED[case](tf, x), autograph=False).get_concrete_function(X)
    library = [item.SerializeToString() for item in concrete.graph.as_graph_def().library.function]
    results = run(concrete.function_def.SerializeToString(), X, library=library)
    for result, wanted in zip(results, tf.nest.flatten(concrete(tf.constant(X))), strict=True):
        if wanted.dtype == tf.string:
            assert result.tolist() == wanted.numpy().tolist()
        else:
            np.testing.assert_allclose(result, wanted.numpy(), rtol=1e-5, atol=1e-5, strict=True)


def test_the_ops_of_a_graph_are_in_the_one_registry():
    assert tfbuf.execute("Const", value=X, dtype=F32).tolist() == X.tolist()
    assert tfbuf.execute("NoOp") == ()
    with pytest.raises(errors.UnimplementedError, match="only as a node of a function"):
        tfbuf.execute("PartitionedCall", [X], Tout=[F32], f="negated")
