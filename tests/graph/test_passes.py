"""Each pass does its job, and none changes a result."""

import gc
import random

import numpy as np
import pytest

import tfbuf
from tests.support.tracing import PASS_NAMES, assert_trees_equal, check_traced, tensor
from tfbuf_ext.bindings.graph import plans

EDGES = [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 2.5]


def test_every_pass_is_listed():
    assert set(PASS_NAMES) == set(plans.PASS_NAMES)


@pytest.mark.parametrize(
    ("name", "fn", "with_it", "without_it"),
    [
        ("dead_code", lambda x: (tfbuf.exp(x), tfbuf.sin(x))[1], "Sin", "Exp Sin"),
        ("constant_folding", lambda x: x * tfbuf.exp(2.0), "Mul", "Exp Mul"),
        ("common_subexpressions", lambda x: (x + 2) * (x + 2), "AddV2 Mul", "AddV2 AddV2 Mul"),
        ("simplification", lambda x: tfbuf.exp(tfbuf.negative(-x) * 1), "Exp", "Neg Neg Mul Exp"),
    ],
)
def test_a_pass_can_be_switched_off(name, fn, with_it, without_it):
    for skipped, expected in (((), with_it), ([name], without_it)):
        traced = tfbuf.function(fn, skip_passes=skipped)
        assert traced.trace(tensor(1)).op_names() == expected.split()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex128", "int32"])
def test_simplification_keeps_nans_infinities_and_signed_zeros(dtype):
    def fn(x):
        results = [x - x, x / x, tfbuf.negative(-x), tfbuf.where(x == 1, x, x)]
        for number in (0, 0.0, -0.0, 1, 1.0, -1, tfbuf.ones((2, 1), dtype=dtype)):
            results += [x + number, number + x, x - number, number - x]
            results += [x * number, number * x, x / number, number / x]
        return results

    check_traced(fn, tensor(*([0, 1, -7] if dtype == "int32" else EDGES), dtype=dtype))


@pytest.mark.parametrize(
    ("skipped", "buffers"),
    [((), 1), (["fusion"], 1), (["memory_plan"], 1), (["fusion", "memory_plan"], 8)],
)
def test_temporaries(skipped, buffers):
    name = f"LiveBytes{len(skipped)}{''.join(skipped).title().replace('_', '')}"
    tfbuf.register_op(name, inputs="x: double", outputs="y: int64")(
        lambda x: np.array(tfbuf.stats().live_bytes)
    )

    def fn(x):
        for _ in range(4):
            x = tfbuf.tanh(x * 2)
        return tfbuf.execute(name, x)

    x = tfbuf.ones(100_000)
    f = tfbuf.function(fn, skip_passes=skipped)
    f.trace(x)
    before = tfbuf.stats().live_bytes
    assert (f(x).item() - before) // x.nbytes == buffers
    assert ("fused:" in str(f.trace(x))) == ("fusion" not in skipped)


def test_a_long_graph_needs_no_recursion():
    def fn(x):
        y = view = x * 1
        for _ in range(3000):
            view = view[:]
            x = tfbuf.sin(x)
        y += x
        return view

    check_traced(fn, tensor(1, 2))


def changed(x, y):
    x = x + y
    view = x[..., :1]
    view *= 2
    return x


def branch(x, y):
    return tfbuf.cond(x.max() > y.max(), lambda: x * 1 + y, lambda: tfbuf.sin(x - y))


# Each takes two values whose shapes broadcast with (n, n), and keeps to that. None adds along an
# axis, where the last bit could depend on the layout.
STEPS = [
    tfbuf.add,
    tfbuf.subtract,
    tfbuf.multiply,
    tfbuf.divide,
    tfbuf.remainder,
    changed,
    branch,
    lambda x, y: tfbuf.where(x > y, x, y * 2),
    lambda x, y: tfbuf.where(True, x, y),
    lambda x, y: tfbuf.tanh(x),
    lambda x, y: tfbuf.sqrt(abs(x)),
    lambda x, y: tfbuf.tan(x),
    lambda x, y: -x,
    lambda x, y: x * 1,
    lambda x, y: x + 0,
    lambda x, y: x - 0.0,
    lambda x, y: x + -0.0,
    lambda x, y: x.T,
    lambda x, y: x[::-1],
    lambda x, y: x[:1],
    lambda x, y: x.copy(),
    lambda x, y: x.reshape(-1).reshape(x.shape[::-1]),
    lambda x, y: x.astype("float32"),
    lambda x, y: (x < y).astype(x.dtype),
    lambda x, y: tfbuf.sum(x > y, axis=0, keepdims=True) * 0.5,
    lambda x, y: tfbuf.broadcast_arrays(x, y)[0],
    lambda x, y: tfbuf.full(x.shape, 1.0) * 3,
    lambda x, y: tfbuf.ones_like(x),
]


def random_program(seed):
    def program(*values):
        chooser = random.Random(seed)
        values = list(values)
        for _ in range(40):
            step = chooser.choice(STEPS)
            operands = [chooser.choice(chooser.choice([values, values[-3:]])) for _ in range(2)]
            values += [step(*operands) for _ in range(chooser.choice([1, 1, 2]))]
        return [values[-1], *chooser.sample(values, 5)]

    return program


@pytest.mark.parametrize("seed", range(24))
def test_random_programs_with_each_pass_on_and_off(seed):
    generator = np.random.default_rng(seed)
    size = 150 if seed % 12 == 0 else 3
    arrays = [generator.normal(size=shape) for shape in ((size, size), (1, size), (1, 1))]
    arrays[0].flat[: 4 * (seed % 2)] = generator.choice(EDGES, 4 * (seed % 2))
    inputs = [tfbuf.asarray(array.copy()) for array in arrays]
    program = random_program(seed)
    alone = [set(PASS_NAMES) - {name} for name in PASS_NAMES]
    for skipped in [(), PASS_NAMES, *([name] for name in PASS_NAMES), *alone]:
        check_traced(program, *inputs, skip_passes=skipped)
    assert_trees_equal(inputs, list(map(tfbuf.asarray, arrays)))

    def loss(*inputs):
        return sum(result.sum(dtype="float64") for result in program(*inputs))

    gradient = tfbuf.grad(loss, (0, 1, 2))
    if seed % 2 == 0:
        expected = gradient(*inputs)
        for traced in (tfbuf.function(gradient), tfbuf.grad(tfbuf.function(loss), (0, 1, 2))):
            for ours, theirs in zip(traced(*inputs), expected, strict=True):
                np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("transform", [lambda fn: fn, tfbuf.grad], ids=["plain", "gradient"])
def test_a_long_graph_gives_the_collector_little_to_walk(transform):
    def fn(x):
        for _ in range(1000):
            x = tfbuf.sin(x[::-1] * 2 + 0.5)
        return x.sum()

    def tracked():
        gc.collect()
        return len(gc.get_objects())

    tfbuf.function(abs)(tensor(1))
    before = tracked()
    traced = tfbuf.function(transform(fn))
    traced(tensor(1, 2))
    assert tracked() - before < 200
