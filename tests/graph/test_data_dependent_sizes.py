"""Ops whose results are sized by the data give, when traced, what they give eagerly."""

import re

import numpy as np
import pytest

import tfbuf
from tests.support.tracing import PASS_NAMES, assert_trees_equal, tensor, traces_made

pytestmark = pytest.mark.filterwarnings("ignore:.*keeps being traced again:RuntimeWarning")

# Three, one, none, all and again three of the elements are positive.
INPUTS = [
    (1, -2, 3, 3, -1, 0),
    (-1, -2, 3, -3, -1, -1),
    (0, 0, -1, -2, -2, -5),
    (2, 2, 2, 2, 1, 2),
    (4, -2, 0, 5, 6, -6),
]
TABLE = np.arange(12.0).reshape(6, 2)


def count(x):
    return tfbuf.sum(x > 0)


def assigned(x):
    y = x.copy()
    y[x > 0] = 7
    return y


def assigned_from_a_mask(x):
    y = x.copy()
    y[x > 0] = x[x > 0] * 2
    return y


def added_through_a_mask(x):
    y = x.copy()
    y[x > 0] += 1
    return y


def changed_in_place(x):
    y = x[x > 0]
    view = y[::-1]
    y *= 2
    return view


def written_through_a_chosen_view(x):
    y = x.copy()
    tail = tfbuf.execute("Slice", y, count(x)[None], tfbuf.asarray([-1]))
    y += 1
    return tail


# One trace serves these, whatever the sizes.
ANY_SIZE = {
    "mask": lambda x: x[x > 0],
    "mask of rows": lambda x: tfbuf.asarray(TABLE)[x > 0],
    "mask of a matrix": lambda x: x.reshape(2, 3)[x.reshape(2, 3) > 0],
    "mask of a mask": lambda x: (y := x[x > 0])[y > 2],
    "arithmetic": lambda x: tfbuf.tanh(x[x > 0] * 2 + 1) - x[x > 0],
    "NumPy's elementwise": lambda x: tfbuf.atan(x[x > 0]),
    "sum": lambda x: tfbuf.sum(x[x > 0] ** 2),
    "sum method": lambda x: x[x > 0].sum() / count(x),
    "sum of rows": lambda x: tfbuf.asarray(TABLE)[x > 0].sum(axis=0),
    "mean": lambda x: tfbuf.mean(x[x > 0]),
    "prod": lambda x: tfbuf.prod(x[x > 0]),
    "max": lambda x: tfbuf.max(x[x > -3]),
    "any": lambda x: tfbuf.any(x[x > 0] > 2),
    "where": lambda x: tfbuf.where(x[x > 0] > 2, x[x > 0], 0),
    "cast": lambda x: x[x > 0].astype("int32"),
    "slice": lambda x: x[x > 0][:2],
    "transpose": lambda x: tfbuf.asarray(TABLE)[x > 0].T,
    "concat": lambda x: tfbuf.concat([x[x > 0], x[x < 0]]),
    "sort": lambda x: tfbuf.sort(x[x > 0]),
    "argmax": lambda x: tfbuf.argmax(x[x > -3]),
    "softmax": lambda x: tfbuf.nn.softmax(x[x > 0]),
    "rows times a matrix": lambda x: tfbuf.asarray(TABLE)[x > 0] @ TABLE.T,
    "nonzero": lambda x: tfbuf.nonzero(x.reshape(2, 3) > 0),
    "index by nonzero": lambda x: x[tfbuf.nonzero(x > 0)[0]],
    "take by nonzero": lambda x: tfbuf.take(x, tfbuf.nonzero(x > 0)[0]),
    "unique_values": tfbuf.unique_values,
    "unique_counts": tfbuf.unique_counts,
    "unique_inverse": tfbuf.unique_inverse,
    "unique_all": tfbuf.unique_all,
    "repeat": lambda x: tfbuf.repeat(x, (x > 0).astype("int64")),
    "arange": lambda x: tfbuf.arange(count(x)),
    "Range": lambda x: tfbuf.execute("Range", 0, count(x), 1),
    "Fill": lambda x: tfbuf.execute("Fill", count(x)[None], 1.0),
    "Tile": lambda x: tfbuf.execute("Tile", x, count(x)[None]),
    "Sum": lambda x: tfbuf.execute("Sum", x.reshape(2, 3), count(x) % 2),
    "ConcatV2": lambda x: tfbuf.execute("ConcatV2", [x[None]] * 2, count(x) % 2),
    "Shape": lambda x: tfbuf.execute("Shape", x[x > 0]),
    "assignment": assigned,
}
# These read a size, in Python's code or ours.
FIXED_SIZE = {
    "len": lambda x: tfbuf.ones(len(x[x > 0])),
    "only the size": lambda x: x * x[x > 0].size,
    "a Python result": lambda x: (x, x[x > 0].shape),
    "branching on it": lambda x: x + 1 if x[x > 0].shape[0] else x - 1,
    "iteration": lambda x: [element * 2 for element in x[x > 0]],
    "reshape": lambda x: x[x > 0].reshape(-1, 1),
    "zeros_like": lambda x: tfbuf.zeros_like(x[x > 0]),
    "broadcast": lambda x: tfbuf.broadcast_arrays(x[x > 0], x[:1])[1],
    "var": lambda x: tfbuf.var(x[x > 0]),
    "matmul": lambda x: x[x > 0] @ tfbuf.asarray(TABLE)[x > 0],
    "cumulative_sum": lambda x: tfbuf.cumulative_sum(x[x > 0]),
    "stack": lambda x: tfbuf.stack([x[x > 0], -x[x > 0]]),
    "Squeeze": lambda x: tfbuf.execute("Squeeze", x[x > 0]),
    "Reshape": lambda x: tfbuf.execute(
        "Reshape", x, tfbuf.stack([count(x) % 2 + 1, count(x) * 0 - 1])
    ),
    "assignment from a mask": assigned_from_a_mask,
    "addition through a mask": added_through_a_mask,
    "change in place": changed_in_place,
    "a chosen view": written_through_a_chosen_view,
    "captured by a branch": lambda x: tfbuf.cond(x[0] > 0, tfbuf.exp, tfbuf.sin, x[x > 0]),
    "within a branch": lambda x: tfbuf.cond(
        x[0] > 0, lambda: x[x > 0].sum(), lambda: x[x < 0].sum()
    ),
    "result of a branch": lambda x: tfbuf.cond(x[0] > 0, lambda: x[x > 0], lambda: -x[x > 0]),
    "after a branch": lambda x: tfbuf.ones(
        x[tfbuf.cond(x[0] > 0, tfbuf.abs, tfbuf.negative, x) > 0].size
    ),
}


@pytest.mark.parametrize("skipped", [(), PASS_NAMES], ids=["optimised", "plain"])
@pytest.mark.parametrize("name", [*ANY_SIZE, *FIXED_SIZE])
@pytest.mark.parametrize("first", range(3))
def test_results(name, skipped, first):
    fn = (ANY_SIZE | FIXED_SIZE)[name]
    traced = tfbuf.function(fn, skip_passes=skipped)
    with traces_made() as traces:
        for values in INPUTS[first:] + INPUTS:
            assert_trees_equal(traced(tensor(*values)), fn(tensor(*values)), ulps=2)
    if name in ANY_SIZE:
        assert len(traces) == 1


@pytest.mark.parametrize("name", [*ANY_SIZE, *FIXED_SIZE])
def test_a_trace_that_was_asked_for_serves_other_sizes(name):
    fn = (ANY_SIZE | FIXED_SIZE)[name]
    traced = tfbuf.function(fn)
    assert str(traced.trace(tensor(*INPUTS[0])))
    assert_trees_equal(traced(tensor(*INPUTS[1])), fn(tensor(*INPUTS[1])), ulps=2)


LOSSES = {
    "sum": lambda x: tfbuf.sum(x[x > 0] ** 3),
    "mean": lambda x: tfbuf.mean(tfbuf.exp(x[x > -3])),
    "nonzero": lambda x: tfbuf.sum(x[tfbuf.nonzero(x)[0]] ** 2),
    "unique": lambda x: tfbuf.sum(tfbuf.unique_values(x) ** 2),
    "repeat": lambda x: tfbuf.sum(tfbuf.repeat(x, (x > 0).astype("int64") * 2) ** 2),
    "assignment": lambda x: tfbuf.sum(assigned(x) * x),
    "assignment from a mask": lambda x: tfbuf.sum(assigned_from_a_mask(x) ** 2),
    "within a branch": FIXED_SIZE["within a branch"],
    "powers within a branch": lambda x: tfbuf.cond(
        x[0] > 0, lambda: tfbuf.sum(x[x > 0] ** 3), lambda: tfbuf.sum(x[x < 0] ** 4)
    ),
    "assignment within a branch": lambda x: tfbuf.cond(
        x[0] > 0, lambda: tfbuf.sum(assigned_from_a_mask(x) ** 3), lambda: tfbuf.sum(x[x < 0] ** 4)
    ),
}


def second(fn):
    return tfbuf.grad(lambda x: tfbuf.sum(tfbuf.grad(fn)(x) * x))


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("transform", [tfbuf.grad, second])
def test_gradients(name, transform):
    loss = LOSSES[name]
    for traced in (tfbuf.function(transform(loss)), transform(tfbuf.function(loss))):
        for values in INPUTS:
            assert_trees_equal(traced(tensor(*values)), transform(loss)(tensor(*values)), ulps=4)


@pytest.mark.parametrize("transform", [tfbuf.grad, second])
def test_the_gradient_of_a_branch_that_a_later_call_takes_with_the_same_sizes(transform):
    loss = LOSSES["assignment within a branch"]
    traced = transform(tfbuf.function(loss))
    with traces_made() as traces:
        for values in [(-1, 2, 3, -4), (1, 2, -3, -4)] * 2:
            assert_trees_equal(traced(tensor(*values)), transform(loss)(tensor(*values)), ulps=4)
    assert len(traces) == 1


def test_a_fixed_size_is_traced_again_only_when_it_changes():
    traced = tfbuf.function(FIXED_SIZE["len"])
    with traces_made() as traces:
        sizes = [traced(tensor(*INPUTS[index])).size for index in (0, 4, 0, 1, 1, 0)]
    assert (sizes, len(traces)) == ([3, 3, 3, 1, 1, 3], 3)


def test_the_warning_names_the_cause():
    traced = tfbuf.function(FIXED_SIZE["len"])
    with pytest.warns(RuntimeWarning, match="a size that depends on the data changes"):
        for values in INPUTS[:2] * 6:
            traced(tensor(*values))


def test_a_call_that_is_traced_again_has_its_effects_once():
    seen, total = [], tfbuf.Variable(0.0)

    @tfbuf.register_op("SizedWitness", inputs="x: double", outputs="y: double")
    def witness(x):
        seen.append(x.tolist())
        return x

    @tfbuf.function
    def fn(x):
        total.assign_add(1.0)
        x = tfbuf.execute("SizedWitness", x)
        return tfbuf.execute("SizedWitness", x[x > 0]) * len(x[x > 0])

    assert [fn(tensor(*x)).tolist() for x in ((1, 2), (3, -1), (-1, 4))] == [[2, 4], [3], [4]]
    assert seen == [[1, 2], [1, 2], [3, -1], [3], [-1, 4], [4]]
    assert total.item() == 3


def test_a_mask_sees_the_assignments_before_it():
    state = tfbuf.Variable([1.0, -1.0, -1.0])

    @tfbuf.function
    def flip():
        state.assign(-state)
        return len(state[state > 0])

    assert [flip() for _ in range(3)] == [2, 1, 2]


def test_a_sum_of_any_size_can_be_assigned():
    total = tfbuf.Variable(0.0)
    traced = tfbuf.function(lambda x: total.assign_add(x[x > 0].sum()))
    with traces_made() as traces:
        for values in INPUTS:
            traced(tensor(*values))
    assert (total.item(), len(traces)) == (36, 1)


def test_errors_that_depend_on_the_size_come_from_the_call():
    traced = tfbuf.function(lambda x: x[x > 0][1] + x[x > 0].max())
    assert traced(tensor(1, 2)).item() == 4
    with pytest.raises(IndexError, match=r"index 1 is out of range"):
        traced(tensor(1, -2))


# Each fails when no element is positive, and not when three are.
NEEDS_THREE = {
    "max": lambda y: y.max(),
    "element": lambda y: y[2],
    "sum with a vector": lambda y: (y + TABLE[:3, 0]).sum(),
    "matmul": lambda y: (y @ TABLE[:3]).sum(),
    "reshape": lambda y: y.reshape(3, 1).sum(),
    "broadcast": lambda y: tfbuf.broadcast_to(y, (2, 3)).sum(),
    "division by the length": lambda y: y.sum() * (1 / len(y)),
}


@pytest.mark.parametrize("name", NEEDS_THREE)
def test_an_error_that_is_caught_is_not_taken_for_granted(name):
    def fn(x):
        try:
            return NEEDS_THREE[name](x[x > 0])
        except (ValueError, IndexError, ZeroDivisionError):
            return x.sum()

    traced = tfbuf.function(fn)
    for index in (2, 0):
        assert_trees_equal(traced(tensor(*INPUTS[index])), fn(tensor(*INPUTS[index])), ulps=2)


def assert_agrees_at_every_size(fn):
    for first in (0, 2):
        pairs = [
            (tfbuf.function(fn), fn),
            (tfbuf.function(tfbuf.grad(fn)), tfbuf.grad(fn)),
            (tfbuf.grad(tfbuf.function(fn)), tfbuf.grad(fn)),
        ]
        for traced, eager in pairs:
            for values in INPUTS[first:] + INPUTS:
                assert_trees_equal(traced(tensor(*values)), eager(tensor(*values)), ulps=4)


@pytest.mark.parametrize("name", NEEDS_THREE)
@pytest.mark.parametrize("is_captured", [False, True])
def test_a_branch_can_guard_against_a_size(name, is_captured):
    def fn(x):
        if is_captured:
            return tfbuf.cond(count(x) == 3, NEEDS_THREE[name], tfbuf.sum, x[x > 0])
        return tfbuf.cond(count(x) == 3, lambda: NEEDS_THREE[name](x[x > 0]), x.sum)

    assert_agrees_at_every_size(fn)


def test_only_the_branch_that_is_taken_decides_a_size():
    def either(x):
        return tfbuf.cond(x[0] > 0, lambda: x[x > 0], lambda: x[x < 0])

    assert_agrees_at_every_size(lambda x: tfbuf.sum(either(x) ** 2))
    assert_agrees_at_every_size(lambda x: tfbuf.cond(x[3] > 0, lambda: either(x).sum(), x.max))


def test_a_branch_that_is_taken_still_fails():
    traced = tfbuf.function(lambda x: tfbuf.cond(x[0] < 0, lambda: x[x > 0].max(), x.sum))
    assert traced(tensor(0, -1)).item() == -1
    with pytest.raises(ValueError, match="is empty"):
        traced(tensor(-1, -1))


def test_unknown_sizes_are_printed_and_fused():
    text = str(tfbuf.function(lambda x: tfbuf.exp(x[x > 0]) + 1).trace(tensor(1, 2)))
    assert re.search(r"fused:\n +%\d: float64\[\?\] = Exp", text)


@pytest.mark.parametrize("is_read", [False, True])
def test_an_export_never_takes_a_size_for_granted(is_read):
    def fn(limit):
        numbers = tfbuf.execute("Range", 0.0, limit, 1.0)
        return numbers.sum() / len(numbers) if is_read else numbers.sum()

    loaded = tfbuf.load_function(tfbuf.function(fn).trace(np.array(3.0)).export("f"))
    assert loaded(np.array(3.0)).item() == (1 if is_read else 3)
    if is_read:
        with pytest.raises(ValueError, match=r"must have shape \(3,\)"):
            loaded(np.array(5.0))
    else:
        assert loaded(np.array(5.0)).item() == 10
