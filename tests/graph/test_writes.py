"""In-place changes in traced code, and variables."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfbuf
from tests.support.tracing import PASS_NAMES, assert_trees_equal, check_traced, tensor
from tfbuf.errors import FailedPreconditionError


def matrix():
    return tfbuf.asarray(np.arange(6.0).reshape(2, 3) - 2)


def views_follow_their_base(x):
    y = x * 2
    row, flat, turned, before = y[1], y.reshape(-1), y.T, y.copy()
    y += 1
    return y, row * 1, flat[::2], turned, before


def bases_follow_their_views(x):
    y = x + 1
    row = y[1]
    y[0, 1:] = 7
    row *= x[0]
    y.reshape(-1)[2] = x[1, 1]
    y.T[1] -= 3
    y[:, ::-1][0][:2] += row[1:]
    tfbuf.stop_gradient(y)[1, 2] = -1
    return y, row


def overlapping(x):
    y = x.copy()
    y[:, 1:] = y[:, :-1]
    y[...] = y[::-1]
    y[0] += y[1]
    return y


def constants_become_traced(x):
    y = tfbuf.zeros((2, 3))
    row = y[0]
    row += 1
    known, before = y.tolist(), y + x
    y[0, 1] = x[1, 2]
    return known, before, row, y


def with_index_arrays(x):
    y = x.copy()
    y[[0, 0], [2, 1]] = x[1, :2]
    y[np.array([False, True])] *= 5
    y[:, tfbuf.argmax(x[0])] = 9
    return y


def with_out(x):
    y, total = tfbuf.empty((2, 3)), tfbuf.empty(3, dtype="float32")
    tfbuf.exp(x, out=y)
    tfbuf.where(x > 0, y, x, out=y)
    tfbuf.sum(y, axis=0, out=total)
    return y, total


def after_a_tape_has_saved_it(x):
    y = x * 3
    with tfbuf.GradientTape() as tape:
        tape.watch(y)
        z = y * y
    y += 100
    return tape.gradient(z, y), y


def under_a_tape(x):
    def loss(x):
        y = x * x
        y[0] += y[1]
        y *= x
        return y.sum()

    return tfbuf.grad(loss)(x)


@pytest.mark.parametrize("skipped", [(), PASS_NAMES])
@pytest.mark.parametrize(
    "fn",
    [
        views_follow_their_base,
        bases_follow_their_views,
        overlapping,
        constants_become_traced,
        with_index_arrays,
        with_out,
        after_a_tape_has_saved_it,
        under_a_tape,
    ],
)
def test_writes_have_their_eager_effect(fn, skipped):
    check_traced(fn, matrix(), skip_passes=skipped)


def test_what_is_not_the_functions_own_cannot_be_changed():
    captured, array = matrix(), np.zeros((2, 3))

    def in_a_branch(x):
        y = x * 2
        tfbuf.cond(x[0, 0] > 0, lambda: y.__iadd__(1), lambda: y)

    for fn, text in [
        (lambda x: x.__iadd__(1), "an argument"),
        (lambda x: x.reshape(-1).__setitem__(0, 1), "an argument"),
        (lambda x: captured.__imul__(x), "made outside"),
        (lambda x: captured[0].__setitem__([0], 1), "made outside"),
        (in_a_branch, "made outside"),
        (lambda x: tfbuf.exp(x, out=array), "another library"),
        (lambda x: array.__iadd__(x), "another library"),
        (lambda x: (x * 2).bitcast("int64").__iadd__(1), "a view that Bitcast made"),
    ]:
        x = matrix()
        with pytest.raises(FailedPreconditionError, match=f"{__file__}.*{text}"):
            tfbuf.function(fn)(x)
        assert x.tolist() == captured.tolist() == matrix().tolist() and not array.any()


def in_program_order(a, b, x):
    row, before = a[0], a * 1
    a.assign(x)
    middle = row + b[1]
    a.assign_add(b)
    b[0] = row
    a[1, 1:] *= 2
    b.assign_sub(1.0)
    return before, middle, row, a


def swap(a, b, x):
    old = a.copy()
    a.assign(b)
    b.assign(old)
    return old


def training_step(a, b, x):
    with tfbuf.GradientTape() as tape:
        loss = tfbuf.sum(tfbuf.tanh(a * x) * b)
    for variable, gradient in zip((a, b), tape.gradient(loss, [a, b]), strict=True):
        variable.assign_sub(0.1 * gradient)
    return loss


def assigned_while_recorded(a, b, x):
    with tfbuf.GradientTape() as tape:
        y = a * a
        a.assign(x)
        y = y + a * a * b
    return tape.gradient(y, [a, b])


def in_branches(a, b, x):
    def first():
        a.assign_add(x)
        return tfbuf.cond(a[0, 1] > 0, lambda: b.assign(a), lambda: b * 2)

    def second():
        b[0] = 5.0
        return a

    row = b[0]
    a.assign_add(1.0)
    return tfbuf.cond(a[0, 0] > 0, second, first), row, a + b


@pytest.mark.parametrize("under_tape", [False, True])
@pytest.mark.parametrize(
    "fn", [in_program_order, swap, training_step, assigned_while_recorded, in_branches]
)
def test_variables_change_as_they_do_eagerly(fn, under_tape):
    def call(fn, variables, x):
        if not under_tape:
            return fn(*variables, x)
        with tfbuf.GradientTape() as tape:
            result = fn(*variables, x)
            total = sum(
                tfbuf.sum(part) for part in ([result] if hasattr(result, "ndim") else result)
            )
        return result, tape.gradient(total, variables, unconnected_gradients="zero")

    ours, theirs = ([tfbuf.Variable(matrix()), tfbuf.Variable(matrix() / 4)] for _ in range(2))
    traced = tfbuf.function(fn)
    traced.trace(*ours, matrix())
    assert_trees_equal(ours, theirs)
    for step in range(6):
        x = matrix() * (0.3 - step / 5)
        assert_trees_equal(call(traced, ours, x), call(fn, theirs, x), 8, 1, False)
        assert_trees_equal(ours, theirs, 8, 1)


def test_an_assignment_is_seen_by_views_arrays_and_tapes_outside():
    variable = tfbuf.Variable([3.0])
    with tfbuf.GradientTape() as tape:
        y = variable * variable
    view = variable[:]
    tfbuf.function(lambda: variable.assign([5.0]))()
    assert (tape.gradient(y, variable).item(), view.item()) == (6, 5)


@pytest.mark.parametrize(
    "view_of",
    [lambda v: v[:1], lambda v: tfbuf.from_pointer(v.numpy().ctypes.data, (1,), "float64")],
    ids=["same storage", "foreign"],
)
def test_a_view_from_outside_of_an_assigned_variable_is_refused(view_of):
    variable = tfbuf.Variable([1.0, 2.0])
    view = view_of(variable)
    f = tfbuf.function(lambda x: variable.assign_add(1.0) + x)
    assert f(tensor(0)).tolist() == [2, 3]
    for call in (lambda: f(view), tfbuf.function(lambda: f(view))):
        with pytest.raises(FailedPreconditionError, match="a view of it comes from outside"):
            call()
    assert variable.tolist() == [2, 3]


def test_a_change_behind_a_tapes_back_is_refused_as_it_is_eagerly():
    def fn(x):
        with tfbuf.GradientTape() as tape:
            tape.watch(x)
            y = x * x
            with tape.stop_recording():
                y *= 3
            return tape.gradient(y + 1, x)

    with pytest.raises(FailedPreconditionError, match="while the tape was not recording"):
        tfbuf.function(fn)(tensor(1))


def test_a_tensor_that_another_thread_writes_during_the_trace_is_still_captured():
    scale = tfbuf.ones(2)

    @tfbuf.function
    def scaled(x):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(scale.__iadd__, 1).result()
        return x * scale

    assert scaled(tensor(1, 2)).tolist() == [2, 4]
    scale[...] = 5
    assert scaled(tensor(1, 2)).tolist() == [6, 12]


@pytest.mark.parametrize("wrap", [lambda fn: fn, tfbuf.function], ids=["eager", "traced"])
def test_cond_copies_an_outer_tensor_that_its_branch_has_written(wrap):
    def counted():
        count = tfbuf.zeros(())
        result = tfbuf.cond(True, lambda: count.__iadd__(1), lambda: count)
        count += 10
        return result

    assert wrap(counted)().item() == 1
