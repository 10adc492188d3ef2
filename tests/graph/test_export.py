"""FunctionDefs both ways: ours on tfbuf, in C and on TensorFlow, and TensorFlow's on tfbuf."""

import itertools
import sys

import numpy as np
import pytest

import tfbuf
from tests.support import native
from tests.support.cases import INTEGERS
from tests.support.op_rows import assert_same, edge_values
from tests.support.tracing import tensor
from tfbuf.graph import export as export  # which loads the rules for indexing
from tfbuf_ext.bindings.ops.dispatch import get_op, op_names
from tfbuf_ext.bindings.tensor import trees

FLOATS = tuple(map(np.dtype, ("float16", "bfloat16", "float32", "float64")))
REALS = (*FLOATS, *INTEGERS)
_numbers = itertools.count()


def values(dtype):
    """Without subnormals, which TensorFlow flushes."""
    edges = edge_values(dtype)
    if dtype in INTEGERS:
        return np.append(edges, np.array([2, 3, 7, 8, 63, 64], dtype))
    edges = np.append(edges, np.array([0.1, -0.1, 0.3, 7, -7], dtype))
    with np.errstate(all="ignore"):
        size = abs(edges.astype("float64"))
        return edges[~((size > 0) & (size < 1e-4) | np.isfinite(size) & (size > 6e4))]


def pairs(dtype):
    return [grid.copy() for grid in np.meshgrid(values(dtype), values(dtype))]


def near_ties(dtype):
    """Values that a rounding to float32 would put halfway between two 16-bit floats."""
    if dtype.kind == "f":
        ties = np.array([1 + 2.0**-11, 1 + 3 * 2.0**-11, 1 + 2.0**-8, 1 + 3 * 2.0**-8])
        found = np.concatenate([ties, ties + 2.0**-40, ties - 2.0**-40, [1e300, 65519.999999]])
    else:
        top = 8 * dtype.itemsize - 2
        ties = [2**top + odd * 2 ** (top - 8) for odd in (1, 3)]
        found = np.array([tie + step for tie in ties for step in (-1, 0, 1)], dtype)
    return np.concatenate([found, -found, values(dtype)])


def unary(x):
    return -x, abs(x), tfbuf.sign(x)


def searches(x):
    return [find(x, axis=axis) for find in (tfbuf.argmax, tfbuf.argmin) for axis in (0, -1, None)]


def extremes(x):
    return x.max(axis=0), x.min(axis=1, keepdims=True)


def slices(x):
    keys = np.s_[1, -1, ::-1, 2::-2, :0:-1, 3:1, -9::-1, None, ..., 1:2, -1:0:-5]
    return [x[key] for key in keys] + [x[1, ..., None, ::-2], x[None, :, -2], x[0, 1, 2][()]]


def slice_gradients(x):
    def loss(x):
        return sum(tfbuf.sum(part * part * n) for n, part in enumerate(slices(x) + assignments(x)))

    return tfbuf.grad(loss)(x), tfbuf.grad(lambda x: tfbuf.grad(loss)(x)[1:, 0].sum())(x)


def assignments(x):
    results = []
    for key in np.s_[1, ::-1, 3::-2, 1::3, 3:1, (..., 2), (None, 4, slice(None, None, 2), -1)]:
        for value in (x[0, 0, 1], tfbuf.flip(x)[key]):
            results.append(x.copy())
            results[-1][key] = value
    return results


def training(x, w):
    def loss(w):
        hidden = tfbuf.nn.gelu(x @ w) + tfbuf.eye(3, dtype=x.dtype)
        return tfbuf.mean(tfbuf.where(hidden > 0, tfbuf.log(hidden), 0) * tfbuf.nn.softmax(hidden))

    return tfbuf.value_and_grad(loss)(w)


def branches(x):
    def inner():
        return tfbuf.cond(x[1] > 0, lambda: (x // 2, x), lambda: (-x, tfbuf.zeros(2)))

    return tfbuf.cond(x[0] > 0, inner, lambda: (x % 3, x * x)), x, x


def recurrence(x):
    y = x * 1
    for i in range(1, len(x)):
        y[i] += y[i - 1] * x[i]
    return y.sum()


def chosen_scores(queries, keys):
    scores = tfbuf.where(np.tri(3, k=-1, dtype=bool), queries @ keys.T, 0)
    return tfbuf.sum(scores)


def cases():
    """Each is a name, a function, its arrays, and how many ulps TensorFlow's kernels may differ."""
    for dtype in REALS:
        x, y = pairs(dtype)
        # The sign of a zero that ties with the other zero is not defined.
        plain = [grid + dtype.type(0) for grid in (x, y)]
        yield f"unary {dtype}", unary, [values(dtype)], 0
        yield f"divmod {dtype}", divmod, [x, y], 0
        yield f"clip {dtype}", tfbuf.clip, [*plain, plain[0][::-1, ::-1].copy()], 0
        mixed = np.stack(plain, -1).reshape(-1, 2)
        yield f"searches {dtype}", searches, [mixed], 0
        yield f"extremes {dtype}", extremes, [mixed], 0
    for dtype in INTEGERS:
        yield f"shifts {dtype}", lambda x, y: (x << y, x >> y), pairs(dtype), 0
        if dtype.kind == "u":
            yield f"power {dtype}", tfbuf.pow, pairs(dtype), 0
    for dtype in map(np.dtype, ("float64", "int32", "uint32", "int64", "uint64")):
        casts = lambda x: (x.astype("float16"), x.astype("bfloat16"), x.astype("bool"))  # noqa: E731
        yield f"cast {dtype}", casts, [near_ties(dtype)], 0
    yield "cast complex", lambda x: x.astype("bool"), [np.array([0, 1j, 1, -0.0])], 0
    yield "extremes bool", extremes, [np.array([[True, False], [True, True]])], 0
    yield "mean", lambda x: tfbuf.execute("TfbufMean", x, [0]), [np.zeros((0, 2), complex)], 0
    yield "wide totals", lambda x: (x.sum(0), x.mean(1, keepdims=True)), pairs(INTEGERS[0])[:1], 1
    yield "slices", slices, [np.arange(60.0).reshape(5, 3, 4)], 0
    block = np.arange(60).reshape(5, 3, 4) - 7
    yield "slice gradients", slice_gradients, [block.astype("float64")], 0
    for dtype in (*REALS, "bool", "complex64"):
        yield f"assignments {dtype}", assignments, [block.astype(dtype)], 0
    yield "recurrence gradient", tfbuf.grad(recurrence), [block.astype("float64")], 0
    spoiled = np.array([[1, 2], [np.inf, 4], [np.nan, 5]])
    yield "masked product", tfbuf.grad(chosen_scores, (0, 1)), [np.ones((3, 2)), spoiled], 0
    yield "empty gradient", tfbuf.grad(lambda x: (x[::-2] ** 2).sum()), [np.ones((3, 0))], 0
    yield "large matmul", tfbuf.matmul, [np.ones((70, 70)), np.eye(70)], 0
    yield "int8 matmul", tfbuf.matmul, pairs(np.dtype("int8")), 0
    random = np.random.default_rng(0)
    yield "training", training, [random.normal(size=(3, 4)), random.normal(size=(4, 3))], 100
    for x in ([5.0, 3.0], [5.0, -3.0], [-5.0, 3.0]):
        yield f"branches {x}", branches, [np.array(x)], 0


CASES = list(cases())


def on_tfbuf(trace, name, arrays):
    results = tfbuf.load_function(trace.export(name), trace.export_branches(name))(*arrays)
    return [result.numpy() for result in trees.leaves(results)]


def on_tensorflow(trace, name, arrays):
    import tensorflow as tf
    from tensorflow.core.framework.function_pb2 import FunctionDef
    from tensorflow.python.eager import context

    context.ensure_initialized()
    for data in (*trace.export_branches(name), trace.export(name)):
        definition = FunctionDef.FromString(data)
        context.context().add_function_def(definition)
    count = len(definition.signature.output_arg)
    results = context.context().call_function(name.encode(), list(map(tf.constant, arrays)), count)
    return [np.asarray(result.numpy()) for result in results]


@pytest.mark.parametrize("run", [on_tfbuf, pytest.param(on_tensorflow, marks=pytest.mark.peers)])
@pytest.mark.parametrize(("fn", "arrays", "ulps"), [pytest.param(*c[1:], id=c[0]) for c in CASES])
def test_an_exported_function_gives_the_eager_results(fn, arrays, ulps, run):
    name = f"exported_{next(_numbers)}"
    trace = tfbuf.function(fn).trace(*arrays)
    assert b"Tfbuf" not in b"".join([trace.export(name), *trace.export_branches(name)])
    expected = trees.leaves(fn(*map(tfbuf.asarray, arrays)))
    for got, wanted in zip(run(trace, name, arrays), expected, strict=True):
        assert_same(got, wanted.numpy(), ulps, floor=bool(ulps), signed_zeros=not ulps)


def test_every_native_op_of_ours_has_an_export_rule_and_a_case():
    ops = list(map(get_op, op_names()))
    with_rules = {op.name for op in ops if op.export_rule is not None}
    assert {op.name for op in ops if op.is_private and not op.forward} <= with_rules
    covered = set()
    for _, fn, arrays, _ in CASES:
        covered.update(tfbuf.function(fn).trace(*arrays).op_names())
    assert with_rules <= covered


def test_variables_are_exported_with_their_current_values():
    weight = tfbuf.Variable([1.0, 2.0])
    trace = tfbuf.function(lambda x: x * weight[::-1]).trace(tensor(1, 1))
    weight.assign([3.0, 4.0])
    loaded = tfbuf.load_function(trace.export("scale"))
    weight.assign(0.0)
    assert loaded(tensor(1, 10)).tolist() == [4, 30]


def test_what_cannot_be_exported_is_named():
    x, weight = tensor(2, 1), tfbuf.Variable([1.0, 2.0])
    with pytest.raises(NotImplementedError, match="TfbufNumpySort"):
        tfbuf.function(tfbuf.sort).trace(x).export("f")
    with pytest.raises(NotImplementedError, match="TfbufNumpyGather"):
        tfbuf.function(lambda x: x[[1, 1]]).trace(x).export("f")
    with pytest.raises(NotImplementedError, match="assigns to a Variable"):
        tfbuf.function(weight.assign).trace(x).export("f")
    with pytest.raises(ValueError, match="identifier"):
        tfbuf.function(abs).trace(x).export("no good")


def test_a_loaded_function_can_be_traced_and_differentiated():
    loaded = tfbuf.load_function(tfbuf.function(tfbuf.square).trace(tensor(1)).export("square"))
    f = tfbuf.function(lambda x: loaded(x + 1) * 2)
    assert [f(tensor(x)).item() for x in (1, 2)] == [8, 18]
    for fn, slope in ((loaded, 2), (f, 8)):
        assert tfbuf.grad(lambda x, fn=fn: fn(x).sum())(tensor(1)).tolist() == [slope]
    with pytest.raises(TypeError, match="input 0 must be"):
        loaded(tensor(1, dtype="int32"))
    with pytest.raises(tfbuf.errors.Error):
        tfbuf.load_function(b"\x0a\x7f")


def test_a_loaded_function_can_be_given_a_loaded_gradient():
    def cube(x):
        return (x[1:] ** 3).sum()

    x = tensor(1, 2)
    value, slope = (
        tfbuf.load_function(tfbuf.function(fn).trace(x).export("f"))
        for fn in (cube, tfbuf.grad(cube))
    )
    joined = tfbuf.custom_gradient(lambda x: (value(x), lambda g: g * slope(x)))
    assert tfbuf.grad(joined)(x).tolist() == [0, 12]


def loaded_from_tensorflow(fn, *arrays):
    import tensorflow as tf

    concrete = tf.function(fn, autograph=False).get_concrete_function(*map(tf.constant, arrays))
    library = [each.SerializeToString() for each in concrete.graph.as_graph_def().library.function]
    return tfbuf.load_function(concrete.function_def.SerializeToString(), library)


@pytest.mark.peers
def test_tensorflows_functions_run_here():
    import tensorflow as tf

    @tf.function(autograph=False)
    def layer(x, w):
        return tf.nn.relu(tf.matmul(x, w) + tf.constant([1.0, -1.0]))

    def model(x, w):
        hidden = tf.nn.softmax(layer(x, w))[::-1, :1]
        chosen = tf.cond(x[0, 0] > 0, lambda: tf.tanh(hidden), lambda: hidden * 2)
        return tf.reduce_mean(tf.concat([chosen, x], 1), 0), tf.argmax(x, 1)

    x, w = np.random.default_rng(0).normal(size=(2, 2, 2)).astype(np.float32)
    loaded = loaded_from_tensorflow(model, x, w)
    for given in (x, -x):
        for ours, theirs in zip(loaded(given, w), model(tf.constant(given), w), strict=True):
            assert_same(ours.numpy(), theirs.numpy(), ulps=8, floor=1)
    with pytest.raises(tfbuf.errors.Error, match="Lgamma"):
        loaded_from_tensorflow(tf.math.lgamma, x)


def test_a_c_program_runs_what_python_traced(tmp_path):
    examples = native.ROOT / "examples"
    printed = native.run(sys.executable, examples / "export_function.py", tmp_path / "slope.pb")
    program = native.build(
        examples / "c" / "run_function.c", tmp_path / "run", *native.DROP_IN_FLAGS
    )
    assert native.run(program, tmp_path / "slope.pb") == printed == "0 0 1 1.693\n"
