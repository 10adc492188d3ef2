"""Every gradient rule, against finite differences and against JAX."""

import importlib
import subprocess
import sys

import numpy as np
import pytest

import tfbuf
from tests.support.gradient_rows import all_rows
from tests.support.op_listing import GRAPH_ONLY_OPS
from tfbuf_ext.bindings.ops import dispatch
from tfbuf_ext.bindings.tensor import recorders, trees

ROWS = all_rows()
each_row = pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)


def is_inexact(value):
    return np.dtype(value.dtype).kind in "fc"


def floating_results(function, xp, row, values):
    """Calls the row's function with `values` in the place of its floating arguments."""
    values = iter(values)
    args = [next(values) if is_inexact(arg) else xp.asarray(arg) for arg in row.args]
    return [leaf for leaf in trees.leaves(function(xp, *args)) if is_inexact(leaf)]


def weights_like(arrays):
    random = np.random.default_rng(1)
    weights = [random.normal(size=(2, *array.shape)) for array in arrays]
    return [
        np.asarray(parts[0] + 1j * parts[1] if np.dtype(array.dtype).kind == "c" else parts[0])
        for parts, array in zip(weights, arrays, strict=True)
    ]


def weighted_sum(xp, results):
    pairs = zip(results, weights_like(results), strict=True)
    return sum(xp.sum(xp.real(result * xp.asarray(weight))) for result, weight in pairs)


def our_gradients(row, values):
    def loss(values):
        return weighted_sum(tfbuf, floating_results(row.function, tfbuf, row, values))

    return tfbuf.grad(loss)(values)


@each_row
def test_finite_differences(row):
    args = [arg if is_inexact(arg) else tfbuf.asarray(arg) for arg in row.args]
    worst = tfbuf.check_gradients(lambda *args: row.function(tfbuf, *args), *args, order=row.order)
    assert worst.badness <= 1


@each_row
def test_jvp_is_the_transpose_of_the_gradient(row):
    values = list(filter(is_inexact, row.args))
    tangents = weights_like(values)
    _, changes = tfbuf.jvp(
        lambda *values: floating_results(row.function, tfbuf, row, values), values, tangents
    )
    pairs = zip(our_gradients(row, values), tangents, strict=True)
    expected = sum(np.vdot(gradient.numpy(), tangent).real for gradient, tangent in pairs)
    assert float(weighted_sum(tfbuf, changes)) == pytest.approx(expected, rel=1e-5, abs=1e-9)


@each_row
def test_single_precision_keeps_its_dtype_and_copies_nothing(row):
    values = [
        tfbuf.asarray(arg.astype(np.complex64 if arg.dtype.kind == "c" else np.float32))
        for arg in filter(is_inexact, row.args)
    ]
    with tfbuf.GradientTape() as tape:
        tape.watch(values)
        results = floating_results(row.function, tfbuf, row, values)
    with tfbuf.no_copy():
        gradients = tape.gradient(results, values, unconnected_gradients="zero")
    assert [(g.dtype, g.shape) for g in gradients] == [(x.dtype, x.shape) for x in values]


@pytest.mark.peers
@each_row
def test_against_jax(row):
    import jax
    import jax.numpy as jnp

    def loss(values):
        return weighted_sum(jnp, floating_results(row.peer or row.function, jnp, row, values))

    values = list(filter(is_inexact, row.args))
    with jax.enable_x64(True):
        expected = jax.jit(jax.grad(loss))(values)
    for ours, theirs in zip(our_gradients(row, values), expected, strict=True):
        # JAX reports the conjugate of a complex gradient.
        np.testing.assert_allclose(ours.numpy(), np.conj(theirs), rtol=1e-6, atol=1e-9)


class Census(recorders.Recorder):
    def __init__(self):
        self.seen = set()

    def record(self, op, inputs, attrs, outputs):
        self.seen.add(op.name)


def built_in_ops():
    """From a new process, since other tests register ops of their own."""
    program = (
        "import tfbuf.linalg, tfbuf.fft, tfbuf_ext.bindings.ops.dispatch as d; print(*d.op_names())"
    )
    for lazy in ("tfbuf.linalg", "tfbuf.fft"):
        importlib.import_module(lazy)
    return subprocess.check_output([sys.executable, "-c", program], text=True).split()


def test_every_differentiable_op_has_a_row():
    census = Census()
    recorders.push_recorder(census)
    try:
        for row in ROWS:
            our_gradients(row, list(filter(is_inexact, row.args)))
    finally:
        recorders.remove_recorder(census)
    ops = [dispatch.get_op(name) for name in built_in_ops()]
    rules = {op.gradient for op in ops if op.gradient is not None and not op.gradient.is_constant}
    # Ops that differ only in dtypes or in edge cases share one rule, and one row covers it.
    covered = {dispatch.get_op(name).gradient for name in census.seen}
    assert [op.name for op in ops if op.gradient in rules - covered] == []


def test_every_op_says_whether_it_is_differentiable():
    undecided = {name for name in built_in_ops() if dispatch.get_op(name).gradient is None}
    assert undecided == GRAPH_ONLY_OPS  # which never run where a tape could see them
