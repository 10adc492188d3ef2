"""The op table and the gradient table, traced, against the same rows run eagerly."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import tfbuf
from tests.support import cases, gradient_rows, op_rows
from tests.support.tracing import assert_trees_equal, decoys, traced_on_decoys
from tfbuf_ext.bindings.tensor import trees

REFUSALS = (TypeError, ValueError, IndexError, OverflowError)
# The rows whose shapes can depend on their arrays' values.
MAY_REFUSE = ("unique", "nonzero", "repeat", "mask", "arange", "Range")
READERS = ("item", "tolist", "bool")


def check_refusal(row, error):
    if row.name in READERS:
        assert "has no data to read" in str(error)
    else:
        assert "depends on a traced value" in str(error)
        assert any(word in row.name for word in MAY_REFUSE)


def check_example(row, draw):
    arguments = row.arguments(draw)
    note(f"arguments: {arguments!r}")
    inputs = op_rows.converted(
        arguments, lambda x: draw.choice(cases.LAYOUTS)(x), cases.tfbuf_dtype
    )

    def call(*inputs):
        return row.call(tfbuf, *inputs)

    try:
        expected = call(*inputs)
    except REFUSALS:
        return
    try:
        results = traced_on_decoys(call, *inputs)(*inputs)
    except tfbuf.errors.FailedPreconditionError as error:
        check_refusal(row, error)
        return
    assert_trees_equal(results, expected, row.ulps, row.floor, row.signed_zeros)


@pytest.mark.parametrize("row", op_rows.all_rows(), ids=lambda row: row.name)
def test_op(row, request):
    @settings(max_examples=request.config.getoption("--op-examples") // 5)
    @given(st.data())
    def run(data):
        check_example(row, op_rows.Draw(data.draw))

    run()


def is_inexact(value):
    return np.dtype(value.dtype).kind in "fc"


def loss_of(row):
    """A scalar of the row's floating arguments. The others are constants."""

    def loss(values):
        values = iter(values)
        args = [next(values) if is_inexact(arg) else tfbuf.asarray(arg) for arg in row.args]
        results = filter(is_inexact, trees.leaves(row.function(tfbuf, *args)))
        return sum(tfbuf.sum(tfbuf.real(tfbuf.sin(result * 0.3))) for result in results)

    return loss


def curvature(gradient):
    return tfbuf.grad(lambda values: sum(tfbuf.sum(abs(g) ** 2) for g in gradient(values)))


@pytest.mark.parametrize("row", gradient_rows.all_rows(), ids=lambda row: row.name)
def test_gradient(row):
    values = [tfbuf.asarray(arg) for arg in row.args if is_inexact(arg)]
    loss = loss_of(row)

    def check(traced, eager):
        assert_trees_equal(traced(values), eager(values), 1e4, 1, signed_zeros=False)

    try:
        outside = traced_on_decoys(tfbuf.grad(loss), values)
    except tfbuf.errors.FailedPreconditionError as error:
        check_refusal(row, error)
        return
    check(outside, tfbuf.grad(loss))

    inside = tfbuf.grad(tfbuf.function(loss))
    with suppress(np.linalg.LinAlgError):  # the decoys are singular, but by then they are traced
        inside(decoys(values))
    check(inside, tfbuf.grad(loss))
    if row.order > 1:
        check(curvature(inside), curvature(tfbuf.grad(loss)))
