"""Traced functions and `cond` with gradients, in every order of composition."""

import gc
import weakref

import numpy as np
import pytest

import tfbuf
from tests.support.tracing import assert_trees_equal, check_traced, tensor
from tfbuf import cond, function, grad
from tfbuf.errors import FailedPreconditionError, InvalidArgumentError


@tfbuf.custom_gradient
def odd_square(x):
    slope = tfbuf.cos(x)
    return x * x, lambda g: g * slope * x


def smooth(x):
    return tfbuf.sin(x) * tfbuf.exp(x)


def custom(x):
    return odd_square(2 * x) * x


def masked(x):
    return tfbuf.where(x > 0, tfbuf.log(x) * x, x * x)


def branching(x):
    return cond(x > 0, lambda: tfbuf.log(x) * odd_square(x), lambda: x * x * x)


def nested_branches(x):
    y = tfbuf.sin(x)
    return x * cond(x > 0, lambda: cond(x > 1, masked, smooth, y), lambda: 2.0)


def gradient_in_a_branch(x):
    return cond(x > 0, grad(smooth), tfbuf.cos, x)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(
    "fn", [smooth, custom, masked, branching, nested_branches, gradient_in_a_branch]
)
def test_tracing_at_any_depth_of_differentiation(fn, order):
    def derivative(traced_at):
        result = fn
        for level in range(order + 1):
            result = grad(result) if level else result
            result = function(result) if level in traced_at else result
        return result

    eager = derivative(())
    for traced_at in [*([level] for level in range(order + 1)), range(order + 1)]:
        traced = derivative(traced_at)
        for x in map(np.array, (0.5, 0.0, -1.5, 2.0)):
            assert np.isfinite(eager(x).item())
            assert traced(x).item() == pytest.approx(eager(x).item(), rel=1e-12), traced_at


def test_masks_cross_calls_and_branches_in_both_directions():
    root = function(tfbuf.sqrt)
    positive = function(lambda x, y: tfbuf.where(x > 0, y, 0))

    def through_a_branch(x):
        return tfbuf.where(x > 0, cond(x[1] > 0, tfbuf.sqrt, tfbuf.sin, x), 0)

    def unused_by_the_branch(x):
        y = tfbuf.sqrt(x)
        return cond(x[0] > 0, lambda: y, lambda: x * 0.25)

    x = tensor(0, 4)
    for fn in (lambda x: tfbuf.where(x > 0, root(x), 0), lambda x: positive(x, tfbuf.sqrt(x))):
        assert grad(lambda x, fn=fn: fn(x).sum())(x).tolist() == [0, 0.25]
    assert function(grad(lambda x: through_a_branch(x).sum()))(x).tolist() == [0, 0.25]
    assert function(grad(lambda x: unused_by_the_branch(x).sum()))(x).tolist() == [0.25, 0.25]


def test_under_a_tape_the_python_runs_once_and_captured_values_get_gradients():
    weight, captured, runs = tfbuf.Variable([2.0]), tensor(3), []

    @function
    def f(x, unused):
        runs.append(1)
        return x * weight * captured, x > 0, x + 1

    with tfbuf.GradientTape():
        f(tensor(1), tensor(1))
    for value in (5, 7):
        x, unused = tensor(value), tensor(1)
        with tfbuf.GradientTape() as tape:
            tape.watch([x, unused, captured])
            y = f(x, unused)[0]
        x += 100
        gradients = tape.gradient(y, [x, weight, captured, unused])
        assert [g if g is None else g.item() for g in gradients] == [6, 3 * value, 2 * value, None]
    assert len(runs) == 2

    with tfbuf.GradientTape() as tape:
        y = f(x, unused)[0]
    with tfbuf.GradientTape() as tape:
        tape.watch(captured)
        y = f(x, unused)[0]
    assert tape.gradient(y, captured).item() == 214


def test_the_backward_pass_does_not_run_a_users_op_again():
    random = np.random.default_rng(0)

    @tfbuf.register_op("TracedNoise", outputs="y: double")
    def noise():
        return np.array(random.uniform(1, 2))

    def scaled(x):
        return x * tfbuf.execute("TracedNoise")

    for fn in (scaled, lambda x: cond(x > 0, scaled, tfbuf.sin, x)):
        for traced in (tfbuf.value_and_grad(function(fn)), function(tfbuf.value_and_grad(fn))):
            values = [[part.item() for part in traced(np.array(1.0))] for _ in range(2)]
            assert values[0] != values[1] and all(value == slope for value, slope in values)


def test_jacobians_jvp_and_hessian():
    def fn(x):
        return tfbuf.sum(masked(x) @ tfbuf.reshape(tfbuf.arange(6.0), (3, 2))) ** 2

    x = tensor(0, 1.5, -2)
    for transform in (tfbuf.hessian, lambda fn: lambda x: tfbuf.jvp(fn, [x], [x + 1])):
        expected = check_traced(transform(fn), x, ulps=8)
        assert_trees_equal(transform(function(fn))(x), expected, 8, 1, False)


def test_a_call_recorded_outside_is_differentiated_inside_a_trace():
    x = tensor(3)
    with tfbuf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = function(lambda x: x * x)(x)
    pull = function(lambda weight: tape.gradient(y, x, weight))
    assert [pull(tensor(weight)).item() for weight in (1, 2)] == [6, 12]


def test_a_custom_gradient_sees_the_variables_that_a_call_reads():
    weight = tfbuf.Variable(2.0)
    scale = function(lambda x: x * weight)

    @tfbuf.custom_gradient
    def fn(x):
        return scale(x), lambda g, variables: (g, [g * 10])

    with tfbuf.GradientTape() as tape:
        y = fn(tfbuf.asarray(1.0))
    assert tape.gradient(y, weight).item() == 10


def test_an_eager_cond_runs_one_branch_and_returns_new_memory():
    x = tensor(1, 2)
    first, second = cond(x[0] > 0, lambda y: (y, y), lambda y: 1 / 0, x)
    first += 1
    assert (x.tolist(), second.tolist(), cond(0, abs, lambda y: -y, 3).item()) == (
        [1, 2],
        [1, 2],
        -3,
    )


@pytest.mark.parametrize(
    ("risky", "bad", "good"),
    [
        (lambda x: tfbuf.take(tfbuf.arange(3), x + 100), [0], [-99]),
        (lambda x: tfbuf.execute("FloorDiv", 6, x - x[::-1]), [1, 1], [2, 1]),
        (lambda x: tfbuf.arange(1)[x], [5], [0]),
        (lambda x: 2**x, [-1], [3]),
        (lambda x: tfbuf.linalg.inv(x * 1.0).astype("int64"), [[0, 0], [0, 0]], [[0, 1], [1, 0]]),
    ],
)
def test_the_branch_not_taken_may_fail_on_the_examples(risky, bad, good):
    f = function(lambda flag, x: cond(flag, risky, tfbuf.negative, x))
    bad, good = np.array(bad), np.array(good)
    assert f(np.array(False), bad).tolist() == (-bad).tolist()
    assert f(np.array(True), good).tolist() == risky(tfbuf.asarray(good)).tolist()
    with pytest.raises(InvalidArgumentError):
        f(np.array(True), bad)


def test_branches_are_matched_by_key_and_any_dtype_is_a_predicate():
    f = function(lambda x: cond(x, lambda: {"a": x, "b": -x}, lambda: {"b": x + 1, "a": x + 2}))
    for value, expected in ((3, (3, -3)), (-0.0, (2, 1))):
        result = f(tensor(value))
        assert (result["a"].item(), result["b"].item()) == expected
    assert f.trace(tensor(1)).op_names()[-4:] == ["Cond", "Neg", "AddV2", "AddV2"]


@pytest.mark.parametrize(
    ("fn", "text"),
    [
        (lambda x: cond(x, abs, abs, x), "one element"),
        (lambda x: cond(x[0], x, x), "must be functions"),
        (lambda x: cond(x[0], lambda: x, lambda: x[0]), r"float64\[2\] in one branch"),
        (lambda x: cond(x[0], lambda: x, lambda: x > 0), r"bool\[2\] in the other"),
        (lambda x: cond(x[0], lambda: x, lambda: (x, x)), "one branch returns"),
    ],
)
def test_bad_conds(fn, text):
    with pytest.raises(InvalidArgumentError, match=text):
        function(fn)(tensor(1, 2))


def assigned_into_zeros(x):
    y = tfbuf.zeros(2)
    y[1:] = x
    return (y * y).sum()


def through_a_custom_gradient(x):
    return odd_square(x).sum()


@pytest.mark.parametrize("make", [tensor, lambda value: tfbuf.Variable([float(value)])])
@pytest.mark.parametrize("first_use", [assigned_into_zeros, through_a_custom_gradient])
def test_a_captured_tensor_gets_its_gradient_whatever_uses_it_first(first_use, make):
    x, flag = make(3), tensor(1)

    def gradient(fn):
        with tfbuf.GradientTape() as tape:
            tape.watch(x)
            y = fn()
        return tape.gradient(y, x, unconnected_gradients="zero").item()

    def plain():
        return first_use(x)

    def in_a_branch():
        return cond(flag, plain, lambda: 0.0)

    expected = gradient(plain)
    assert expected != 0
    assert [gradient(function(fn)) for fn in (plain, in_a_branch)] == [expected] * 2


TAPE_USES = {
    "stop recording": lambda tape, x: tape.stop_recording().__enter__(),
    "watch": lambda tape, x: tape.watch(x),
    "be reset": lambda tape, x: tape.reset(),
    "differentiate": lambda tape, x: tape.gradient(x * x, x),
}


@pytest.mark.parametrize("action", TAPE_USES)
def test_a_tape_from_outside_cannot_be_steered_within_a_trace(action):
    use = TAPE_USES[action]

    def in_a_function(x):
        with tfbuf.GradientTape() as tape:
            function(lambda: use(tape, x))()

    @function
    def in_a_branch(x):
        with tfbuf.GradientTape() as tape:
            cond(x, lambda: use(tape, x), lambda: None)

    for fn in (in_a_function, in_a_branch):
        with pytest.raises(FailedPreconditionError, match=f"{__file__}.*cannot {action}"):
            fn(tfbuf.Variable(3.0))


def test_a_custom_gradient_that_reads_an_assigned_variable_in_a_trace():
    weight = tfbuf.Variable(3.0)

    @tfbuf.custom_gradient
    def scaled(x):
        return x * weight, lambda g, variables: (g * weight, [g * x])

    def assigning(x):
        y = scaled(x)
        weight.assign_add(1.0)
        return y

    x, traced = np.array(1.0), function(scaled)
    with tfbuf.GradientTape() as tape:
        tape.watch(source := tfbuf.asarray(x))
        y = traced(source)
    weight.assign(5.0)
    assert tape.gradient(y, source).item() == 3
    for fn in (function(grad(assigning)), grad(function(assigning))):
        with pytest.raises(FailedPreconditionError, match="has been assigned since"):
            fn(x)


def test_an_array_that_changes_within_a_branch_is_frozen_at_each_use():
    def fn(x):
        array = np.zeros(1)
        shared = tfbuf.asarray(array)

        def branch():
            y = x + shared
            array[0] = 5
            return y + shared

        return cond(x > 0, branch, lambda: x)

    check_traced(fn, tensor(2))


def test_a_model_that_holds_its_traced_function_and_its_tape_is_collected():
    class Model:
        def __init__(self):
            self.factor = tensor(2)
            self.tape = tfbuf.GradientTape()
            scaled = tfbuf.custom_gradient(lambda x: (x * self.factor, lambda g: g * self.factor))
            self.call = function(lambda x: cond(x, scaled, abs, x))

    model = Model()
    with model.tape:
        model.call(tfbuf.Variable([1.0]))
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_a_fork_while_another_thread_traces_a_gradient(run_python):
    program = """
        import os, signal, threading, time, warnings, tfbuf
        warnings.simplefilter("ignore")
        inside = threading.Event()

        @tfbuf.register_op("Slow", inputs="x: double", outputs="y: double")
        def slow(x):
            return x.copy()

        @tfbuf.register_gradient("Slow")
        def slow_gradient(op, g):
            inside.set()
            time.sleep(0.3)
            return g

        def slope(function):
            return tfbuf.grad(tfbuf.function(function))(tfbuf.asarray(3.0)).item()

        threading.Thread(target=slope, args=[lambda x: tfbuf.execute("Slow", x)]).start()
        assert inside.wait(60)
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(int(slope(tfbuf.square)))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(program) == "6\n"
