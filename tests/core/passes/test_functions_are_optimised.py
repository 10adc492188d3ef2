"""A FunctionDef goes through the same passes as a trace, also where its sizes are unknown."""

import random

import numpy as np
import pytest

import tfbuf
from tests.support.function_defs import build_function_def
from tfbuf_ext.bindings.graph.function_def import load_function_def

F32 = tfbuf.float32


def constant(name, value, dtype="float32"):
    tensor = tfbuf.asarray(value, dtype=dtype)
    return name, "Const", [], {"value": tensor, "dtype": tensor.dtype}


def load(shapes, nodes, *outputs, effects=()):
    """A node's inputs are the parameters' names, or those of nodes with one output."""
    parameters = [(name, F32, shape) for name, shape in shapes.items()]

    def value(name):
        return name if name in shapes else (name, 0)

    nodes = [(name, op, list(map(value, inputs)), attrs) for name, op, inputs, attrs in nodes]
    data = build_function_def("f", parameters, nodes, map(value, outputs), effects)
    return load_function_def(data)[0]


def steps(plan):
    return [
        "+".join(member.op.name for member in node.members or [node]) for node in plan.graph.nodes()
    ]


def run(plan, *arrays):
    return plan.run([tfbuf.asarray(array, dtype="float32") for array in arrays])[0].numpy()


@pytest.mark.parametrize("shape", [(2, 3), (None, 3), (None, None), None])
def test_each_pass(shape):
    nodes = [
        constant("one", 1),
        constant("zero", 0),
        ("also_one", "Exp", ["zero"], None),
        ("same", "Mul", ["x", "also_one"], None),
        ("first", "Tanh", ["same"], None),
        ("passed", "Identity", ["x"], None),
        ("second", "Tanh", ["passed"], None),
        ("sum", "AddV2", ["first", "second"], None),
        ("more", "AddV2", ["sum", "one"], None),
    ]
    plan, x = load({"x": shape}, nodes, "more"), np.arange(6.0).reshape(2, 3)
    assert steps(plan) == ["Tanh+AddV2+AddV2"]
    np.testing.assert_allclose(run(plan, x), 2 * np.tanh(x) + 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "expected"), [((2, 3), ["Neg"]), ((None, 3), ["Shape", "Reshape", "Neg"])]
)
def test_a_known_shape_is_a_constant(shape, expected):
    nodes = [
        ("shape", "Shape", ["x"], None),
        ("reshaped", "Reshape", ["x", "shape"], None),
        ("negated", "Neg", ["reshaped"], None),
    ]
    plan = load({"x": shape}, nodes, "negated")
    assert steps(plan) == expected
    assert run(plan, np.ones((2, 3))).tolist() == [[-1] * 3] * 2


def test_an_operand_that_may_widen_the_result_is_kept_and_not_fused():
    nodes = [
        constant("ones", [1, 1, 1]),
        ("e", "Exp", ["x"], None),
        ("wide", "Mul", ["e", "ones"], None),
        ("sum", "AddV2", ["wide", "y"], None),
    ]
    plan = load({"x": (None,), "y": (None, None)}, nodes, "sum")
    assert steps(plan) == ["Exp", "Mul", "AddV2"]
    assert run(plan, [0], [[1], [2]]).tolist() == [[2] * 3, [3] * 3]


def test_shapes_that_do_not_fit_still_fail_at_their_node():
    nodes = [("sum", "AddV2", ["x", "y"], None), ("e", "Exp", ["sum"], None)]
    for shapes in ({"x": None, "y": None}, {"x": (2,), "y": (3,)}):
        with pytest.raises(ValueError, match=r"node 'sum': AddV2: shapes \(2,\) and \(3,\) do not"):
            run(load(shapes, nodes, "e"), np.ones(2), np.ones(3))
    nodes = [("slope", "ReluGrad", ["x", "y"], None), ("e", "Exp", ["slope"], None)]
    for shapes in ({"x": None, "y": None}, {"x": (2,), "y": (1,)}):
        with pytest.raises(ValueError, match="node 'slope': ReluGrad: the shapes must match"):
            run(load(shapes, nodes, "e"), np.ones(2), np.ones(1))


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("ReluGrad", ["x", "late"]),
        ("ClipByValue", ["x", "late", "late"]),
        ("Transpose", ["scalar", "first_axis"]),
        ("BroadcastTo", ["x", "three"]),
    ],
)
def test_a_node_still_refuses_what_only_folding_has_found(op, inputs):
    nodes = [
        constant("one", [1], "int32"),
        constant("axes", [0], "int32"),
        constant("three", 3, "int32"),
        ("dims", "Identity", ["one"], None),
        ("first_axis", "Identity", ["axes"], None),
        ("late", "Reshape", ["scalar", "dims"], None),
        ("refusing", op, inputs, None),
        ("negated", "Neg", ["refusing"], None),
    ]
    with pytest.raises(ValueError, match=f"node 'refusing': {op}: "):
        run(load({"x": (3,), "scalar": ()}, nodes, "negated"), np.ones(3), 1)


def test_a_check_is_dropped_only_if_it_cannot_fail():
    nodes = [("checked", "EnsureShape", ["x"], {"shape": (2,)}), ("y", "Neg", ["x"], None)]
    assert steps(load({"x": (2,)}, nodes, "y", effects={"checked"})) == ["Neg"]
    with pytest.raises(ValueError, match=r"must have shape \(2,\)"):
        run(load({"x": (None,)}, nodes, "y", effects={"checked"}), np.ones(3))


def test_folding_neither_grows_nor_works_without_bound():
    nodes = [
        constant("dims", [2**19, 2**19], "int32"),
        constant("axes", [0, 1], "int32"),
        constant("one", 1),
        ("huge", "Fill", ["dims", "one"], None),
        ("total", "Sum", ["huge", "axes"], None),
        ("grown", "Neg", ["huge"], None),
    ]
    assert steps(load({}, nodes, "total", "grown")) == ["Sum", "Neg"]


def test_a_long_chain_is_folded_one_link_at_a_time():
    nodes = [constant("n0", np.arange(2**16))]
    nodes += [(f"n{index + 1}", "Neg", [f"n{index}"], None) for index in range(400)]
    before = tfbuf.stats()
    plan = load({}, nodes, "n400")
    assert steps(plan) == []
    assert tfbuf.stats().live_bytes - before.live_bytes == 4 * 2**16
    assert (run(plan) == np.arange(2**16)).all()


BINARY = {"AddV2": np.add, "Mul": np.multiply, "Sub": np.subtract, "Maximum": np.maximum}
SHAPES = [(), (1,), (3,), (2, 1), (2, 3), (1, 1, 3)]


@pytest.mark.parametrize("seed", range(200))
def test_random_functions_over_partly_known_shapes(seed):
    chooser, rng = random.Random(seed), np.random.default_rng(seed)
    values = {name: np.float32(rng.normal(size=chooser.choice(SHAPES))) for name in "xyz"}
    shapes = {
        name: chooser.choice([None, *[tuple(chooser.choice([n, None]) for n in x.shape)] * 3])
        for name, x in values.items()
    }
    arguments, nodes = list(values.values()), []
    for index in range(3):
        filler = chooser.choice([1, 0, -0.0, 2])
        values[f"c{index}"] = np.full(chooser.choice(SHAPES), filler, np.float32)
        nodes.append(constant(f"c{index}", values[f"c{index}"]))
    for index in range(12):
        op = chooser.choice([*BINARY, "Neg", "Neg"])
        inputs = [chooser.choice(list(values)[-chooser.choice([3, 99]) :]) for _ in range(2)]
        inputs = inputs if op in BINARY else inputs[:1]
        values[f"n{index}"] = BINARY.get(op, np.negative)(*(values[name] for name in inputs))
        nodes.append((f"n{index}", op, inputs, None))
    wanted = chooser.sample(list(values), 4)
    results = load(shapes, nodes, *wanted).run([tfbuf.asarray(x) for x in arguments])
    for name, result in zip(wanted, results, strict=True):
        np.testing.assert_array_equal(result.numpy(), values[name], strict=True)
