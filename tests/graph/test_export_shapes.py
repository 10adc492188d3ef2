"""A FunctionDef refuses the shapes that it was not made for, and an export keeps its effects."""

import numpy as np
import pytest

import tfbuf
from tests.support.protos import field, function_def, node


def shapes(*listed):
    """An AttrValue. None is an unknown rank."""
    protos = [
        field(3, 1) if shape is None else b"".join(field(2, field(1, size)) for size in shape)
        for shape in listed
    ]
    return field(1, *(field(7, proto) for proto in protos))


def of_argument(value, index=0):
    entry = field(1, field(1, "_output_shapes"), field(2, value))
    return field(7, field(1, index), field(2, entry))


def of_function(value):
    return field(5, field(1, "_input_shapes"), field(2, value))


SHAPES = [(), (0,), (2,), (2, 3), (4, 3), (2, 2)]
ACCEPTED = {
    "nothing": (b"", SHAPES),
    "a scalar": (of_argument(shapes(())), [()]),
    "empty": (of_argument(shapes((0,))), [(0,)]),
    "any rank": (of_argument(shapes(None)), SHAPES),
    "any rows": (of_argument(shapes((-1, 3))), [(2, 3), (4, 3)]),
    "listed": (of_function(shapes((2, -1))), [(2, 3), (2, 2)]),
    "both": (of_function(shapes((2, -1))) + of_argument(shapes((-1, 3))), [(2, 3)]),
    "both, one unknown": (of_function(shapes(None)) + of_argument(shapes((2,))), [(2,)]),
    "the list wins": (of_function(shapes((2,))) + of_argument(shapes((2, 3))), [(2,)]),
    "no such parameter": (of_argument(shapes(()), 2**32), SHAPES),
    "not one for each": (of_function(shapes((), ())) + of_argument(shapes()), SHAPES),
    "not shapes": (of_argument(field(1, field(3, 1))), SHAPES),
}


def accepted_by(function):
    def accepts(shape):
        try:
            return function(np.zeros(shape, np.float32)).shape == shape
        except tfbuf.errors.InvalidArgumentError:
            return False

    return list(filter(accepts, SHAPES))


@pytest.mark.parametrize("case", ACCEPTED)
def test_parameters_rule_shapes_out(case):
    attrs, expected = ACCEPTED[case]
    inner = function_def("inner", "x") + attrs
    callee, dtypes = field(10, field(1, "inner")), field(1, field(6, 1))
    branch = node("n", "StatelessIf", "x", "x", Tout=dtypes, then_branch=callee, else_branch=callee)
    for outer in (
        inner,
        function_def("outer", "n:y:0", node("n", "inner", "x")),
        function_def("outer", "n:output:0", branch),
    ):
        assert accepted_by(tfbuf.load_function(outer, [inner])) == expected


def test_ensure_shape_checks_more_than_its_parameter_does():
    check = node("n", "EnsureShape", "x", shape=field(7, field(2, field(1, 2)), field(2, b"\b\3")))
    data = function_def("f", "n:output:0", check) + of_argument(shapes((-1, 3)))
    assert accepted_by(tfbuf.load_function(data)) == [(2, 3)]


DEPENDS_ON_THE_SHAPE = {
    "std": tfbuf.std,
    "middle": lambda x: x[len(x) // 2],
    "unread": lambda x: tfbuf.asarray(x.size),
}


@pytest.mark.parametrize("case", DEPENDS_ON_THE_SHAPE)
def test_an_export_refuses_another_shape(case):
    fn, x = DEPENDS_ON_THE_SHAPE[case], np.arange(3.0)
    loaded = tfbuf.load_function(tfbuf.function(fn).trace(x).export(case))
    assert loaded(x).item() == pytest.approx(fn(tfbuf.asarray(x)).item())
    with pytest.raises(ValueError, match=r"'arg0' must have shape \(3,\), but got \(5,\).*again"):
        loaded(np.arange(5.0))


def test_an_export_runs_a_users_ops_in_order_and_checks_their_shapes():
    seen = []

    @tfbuf.register_op("ExportedNonzero", inputs="x: double", outputs="y: double")
    def nonzero(x):
        seen.append(x.tolist())
        return x.numpy()[x.numpy() != 0]

    def fn(x):
        tfbuf.execute("ExportedNonzero", -x)
        return tfbuf.execute("ExportedNonzero", x)[-1]

    loaded = tfbuf.load_function(tfbuf.function(fn).trace(np.array([1.0, 0])).export("f"))
    seen.clear()
    assert loaded(np.array([0, 2.0])).item() == 2
    assert seen == [[0, -2], [0, 2]]
    with pytest.raises(ValueError, match=r"must have shape \(1,\), but has \(2,\)"):
        loaded(np.array([3.0, 4]))


@pytest.mark.peers
@pytest.mark.parametrize("case", DEPENDS_ON_THE_SHAPE)
def test_tensorflow_refuses_another_shape_too(case):
    import tensorflow as tf
    from tensorflow.core.framework.function_pb2 import FunctionDef
    from tensorflow.python.eager import context

    fn, x, name = DEPENDS_ON_THE_SHAPE[case], np.arange(3.0), f"shaped_{case}"
    context.ensure_initialized()
    runtime = context.context()
    runtime.add_function_def(FunctionDef.FromString(tfbuf.function(fn).trace(x).export(name)))
    (result,) = runtime.call_function(name.encode(), [tf.constant(x)], 1)
    assert result.numpy() == pytest.approx(fn(tfbuf.asarray(x)).item())
    with pytest.raises(tf.errors.InvalidArgumentError, match="not compatible"):
        runtime.call_function(name.encode(), [tf.range(5, dtype=tf.float64)], 1)


@pytest.mark.peers
def test_tensorflows_unknown_dimensions_take_any_size():
    import tensorflow as tf

    inner = tf.function(lambda y: y * y, autograph=False)

    def fn(x):
        return tf.cond(tf.reduce_sum(x) > 0, lambda: inner(x), lambda: -x)

    for spec, expected in ([None, 3], [(2, 3), (4, 3)]), (None, SHAPES), ([2], [(2,)]):
        concrete = tf.function(fn, autograph=False).get_concrete_function(tf.TensorSpec(spec))
        library = [f.SerializeToString() for f in concrete.graph.as_graph_def().library.function]
        loaded = tfbuf.load_function(concrete.function_def.SerializeToString(), library)
        assert accepted_by(loaded) == expected


@pytest.mark.parametrize(
    "call",
    [
        lambda data: tfbuf.load_function("f"),
        lambda data: tfbuf.load_function(data, data),
        lambda data: tfbuf.load_function(data, [None]),
        lambda data: tfbuf.function(abs).trace(np.ones(1)).export(b"f"),
    ],
)
def test_arguments_of_the_wrong_type_raise_our_error(call):
    with pytest.raises(tfbuf.errors.InvalidArgumentError, match="must be") as caught:
        call(function_def("f", "x"))
    assert isinstance(caught.value, TypeError)
