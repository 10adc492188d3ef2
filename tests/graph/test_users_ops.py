"""A user's op runs as often in a traced call as in an eager one, and on the same values."""

from functools import partial

import numpy as np
import pytest

import tfbuf
from tests.support.tracing import tensor, traces_made

SEEN = []


@tfbuf.register_op("Noted", inputs="x: double", outputs="y: double")
def noted_op(x):
    SEEN.append(x.tolist())
    return x + len(SEEN)


@tfbuf.register_gradient("Noted")
def noted_gradient(op, g):
    return g * tfbuf.stop_gradient(noted(op.inputs[0] * 2))


def noted(x):
    return tfbuf.execute("Noted", x)


def chained(x, state):
    noted(x)
    return noted(noted(x * 2) + 1)


def after_writes(x, state):
    state.assign_add(x)
    y = x * 1
    y += state
    return noted(y) + noted(state)


def after_a_branch(x, state):
    return noted(tfbuf.cond(x[0] > 0, lambda: x * 3, lambda: x - 3))


def in_branches(x, state):
    y = noted(x)
    y = tfbuf.cond(x[0] > 0, lambda: noted(y * 2), lambda: noted(noted(y)))
    return noted(y)


def in_one_nested_branch(x, state):
    def inner():
        state.assign_add(1.0)
        return tfbuf.cond(x[0] > 1, lambda: noted(x + state), lambda: noted(-x))

    return noted(tfbuf.cond(x[0] > 0, inner, lambda: x))


def behind_a_bare_except(x, state):
    def careful():
        try:
            return noted(x)
        except BaseException:
            return x

    return tfbuf.cond(x[0] > 0, careful, lambda: x)


def with_its_gradient(x, state):
    return tfbuf.grad(lambda x: chained(x, state).sum())(x)


def history(fn, values):
    SEEN.clear()
    state = tfbuf.Variable([10.0])
    return [fn(tensor(value), state).tolist() for value in values], list(SEEN), state.tolist()


@pytest.mark.parametrize("values", [(1, 1, -1, 2, -1), (-1, 2, 1, 2, 1)])
@pytest.mark.parametrize(
    "fn",
    [
        chained,
        after_writes,
        after_a_branch,
        in_branches,
        in_one_nested_branch,
        behind_a_bare_except,
        with_its_gradient,
    ],
)
def test_the_same_runs_as_eagerly(fn, values):
    assert history(tfbuf.function(fn), values) == history(fn, values)


@pytest.mark.parametrize("fn", [chained, after_a_branch, in_branches])
def test_the_same_runs_under_a_tape(fn):
    def gradient(fn):
        return tfbuf.grad(lambda x, state: fn(x, state).sum())

    values = (1, 2, -1, -2, 1) if fn is not in_branches else (1, 2)
    assert history(gradient(tfbuf.function(fn)), values) == history(gradient(fn), values)


def test_a_branch_is_traced_when_it_is_first_taken_and_then_never_again():
    traced, state = tfbuf.function(in_branches), tfbuf.Variable([0.0])
    counts = []
    for value in (1, 1, -1, 1, -1):
        with traces_made() as traces:
            traced(tensor(value), state)
        counts.append(len(traces))
    assert counts == [1, 0, 1, 0, 0]


def test_a_graph_that_is_asked_for_has_both_branches():
    traced, state = tfbuf.function(in_branches), tfbuf.Variable([0.0])
    traced(tensor(1), state)
    assert traced.trace(tensor(1), state).op_names().count("Noted") == 5


def test_an_op_that_fails_is_not_tried_again():
    runs = []

    @tfbuf.register_op("Refusing", inputs="x: double", outputs="y: double")
    def refusing(x):
        runs.append(x.tolist())
        raise ValueError("no")

    with pytest.raises(ValueError, match="no"):
        tfbuf.function(lambda x: tfbuf.execute("Refusing", x))(np.array([5.0]))
    assert runs == [[5]]


def test_an_op_that_reads_a_variable_by_itself_does_not_drop_its_gradient():
    weights = [tfbuf.Variable([2.0])]
    tfbuf.register_op("Weighted", inputs="x: double", outputs="y: double")(lambda x: x * weights[0])

    def forward(x):
        return tfbuf.execute("Weighted", x)

    def slope(forward, x):
        with tfbuf.GradientTape() as tape:
            y = forward(x)
        return tape.gradient(y, weights[0])

    for call in (partial(slope, tfbuf.function(forward)), tfbuf.function(partial(slope, forward))):
        with pytest.raises(tfbuf.errors.FailedPreconditionError, match="not one of its inputs"):
            call(tensor(3))
    weights.clear()
