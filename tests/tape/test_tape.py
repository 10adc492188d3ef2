"""GradientTape, variables and the gradient registry."""

import threading

import numpy as np
import pytest

import tfbuf
from tfbuf import GradientTape, Variable, asarray
from tfbuf_ext.dispatch import get_op


def test_nested_sources_keep_their_structure():
    x, w, unused = asarray([1.0, 2.0]), Variable([3.0, 4.0]), Variable(1.0)
    with GradientTape() as tape:
        tape.watch({"x": [x]})
        y = x * w
    gradients = tape.gradient(y, {"inputs": (x, unused), "w": w})
    assert gradients["inputs"][0].tolist() == [3, 4]
    assert gradients["inputs"][1] is None
    assert gradients["w"].tolist() == [1, 2]


def test_output_gradients_weight_several_targets():
    x = Variable([1.0, 2.0])
    with GradientTape(persistent=True) as tape:
        a, b = x * x, 3 * x
    assert tape.gradient([a, b], x, [np.array([1.0, 0.0]), None]).tolist() == [5, 3]
    assert tape.gradient(a, x, output_gradients=[10.0, 1.0]).tolist() == [20, 4]
    assert tape.gradient(a, x, output_gradients=[asarray([10.0, 1.0])]).tolist() == [20, 4]
    with pytest.raises(ValueError, match=r"shape \(3,\), but the target has \(2,\)"):
        tape.gradient(a, x, np.ones(3))


def test_an_unconnected_source_gets_none_and_no_zeros_are_built():
    first, second = Variable(np.ones(10**6)), Variable(2.0)
    with GradientTape(persistent=True) as tape:
        _, output = tfbuf.execute("IdentityN", [first, second])
        constant = tfbuf.stop_gradient(second) * 2
    before = tfbuf.stats().live_bytes
    missing, one = tape.gradient(output, [first, second])
    assert (missing, one.item()) == (None, 1)
    assert tfbuf.stats().live_bytes - before == 8
    assert tape.gradient(constant, second) is None
    assert tape.gradient(constant, second, unconnected_gradients="zero").item() == 0


def test_gradients_have_memory_of_their_own():
    x, y, seed = Variable([1.0]), Variable([2.0]), asarray([1.0])
    with GradientTape() as tape:
        total = x + y
    dx, dy, dx_again = tape.gradient(total, [x, y, x], seed)
    dx *= 5
    assert [dy.item(), dx_again.item(), seed.item()] == [1, 1, 1]


def test_jacobian():
    x = Variable([0.0, 4.0])
    with GradientTape() as tape:
        y = tfbuf.sqrt(x)[:, None] * asarray([1.0, 2.0, 3.0])
    jacobian = tape.jacobian(y, x)
    assert jacobian.shape == (2, 3, 2)
    assert jacobian[1].tolist() == [[0, 0.25], [0, 0.5], [0, 0.75]]


def test_nested_tapes_and_a_persistent_tape_over_itself():
    x = Variable(2.0)
    with GradientTape() as outer:
        with GradientTape() as inner:
            y = x**4
        first = inner.gradient(y, x)
    assert (first.item(), outer.gradient(first, x).item()) == (32, 48)
    with GradientTape(persistent=True) as tape:
        first = tape.gradient(x**4, x)
    assert tape.gradient(first, x).item() == 48


def test_stop_recording_and_reset():
    x = Variable(3.0)
    with GradientTape(persistent=True) as tape:
        forgotten = x * x
        tape.reset()
        with tape.stop_recording():
            constant = x * x
        y = constant * x + forgotten
    assert tape.gradient(y, x).item() == 9
    assert tape.gradient(constant, x) is None


def test_misuse_says_what_is_wrong():
    x = Variable(1.0)
    with GradientTape() as tape:
        with pytest.raises(TypeError, match="floating or complex dtype, not int64"):
            tape.watch(asarray([1]))
        with pytest.raises(TypeError, match=r"tfbuf\.asarray"):
            tape.watch(np.ones(1))
        with pytest.raises(RuntimeError, match="already recording"), tape:
            pass
        y, changed = x * x, x * x
    changed *= 2
    for target in (y * 2, changed):
        with pytest.raises(ValueError, match="outside the tape"):
            tape.gradient(target, x)
    with pytest.raises(ValueError, match="unconnected_gradients"):
        tape.gradient(y, x, unconnected_gradients="zeros")
    assert tape.gradient(y, x).item() == 2
    with pytest.raises(RuntimeError, match="persistent=True"):
        tape.gradient(y, x)


def test_a_variable_copies_and_is_assigned_in_place():
    array = np.array([1, 2], "f")
    variable = Variable(array)
    array[0] = 9
    address = variable.data_ptr()
    assert variable.tolist() == [1, 2]
    assert variable.assign([3, 4]).assign_add(np.ones(2)).assign_sub(0.5) is variable
    assert (variable.tolist(), variable.dtype) == ([3.5, 4.5], tfbuf.float32)
    assert variable.data_ptr() == address
    with pytest.raises(ValueError, match=r"\(1,\) does not match \(2,\)"):
        variable.assign([1])
    with pytest.raises(TypeError, match="float64 in a variable of int64"):
        Variable([1]).assign([0.5])


def test_an_op_with_no_rule_is_an_error_until_it_has_one(monkeypatch):
    op = without_rule("Exp", monkeypatch)
    x, other = Variable([0.0, 1.0]), Variable(1.0)
    with GradientTape(persistent=True) as tape:
        y = tfbuf.exp(x) * other
    assert tape.gradient(y, other) is not None
    with pytest.raises(LookupError, match="op Exp has no gradient rule"):
        tape.gradient(y, x)

    @tfbuf.register_gradient(op.name)
    def doubled(op, upstream):
        assert op.get_attr("T") is tfbuf.float64
        return 2 * upstream * op.outputs[0] + op.inputs[0]

    assert tfbuf.grad(lambda x: tfbuf.exp(x))(0.0).item() == 2
    with pytest.raises(ValueError, match="already has a gradient"):
        tfbuf.register_gradient("Exp")(doubled)


def without_rule(name, monkeypatch):
    """A built-in op, stripped of its rule for one test."""
    monkeypatch.setattr(get_op(name), "gradient", None)
    return get_op(name)


@tfbuf.custom_gradient
def log1pexp(x):
    e = tfbuf.exp(x)
    return tfbuf.log(1 + e), lambda upstream: upstream * (1 - 1 / (1 + e))


def test_custom_gradient_at_first_and_second_order():
    assert tfbuf.grad(log1pexp)(1000.0).item() == 1
    assert tfbuf.grad(tfbuf.grad(log1pexp))(0.0).item() == 0.25
    assert log1pexp(np.zeros(1)).item() == np.log(2)


def test_custom_gradient_with_several_arguments_results_and_variables():
    weight = Variable(3.0)

    @tfbuf.custom_gradient
    def function(x, scale, y):
        def gradient(first, second, variables):
            assert variables[0] is weight
            return (first * 10, None, second * 20), [first * 30]

        return (x * weight * scale, y + 0), gradient

    x, y = Variable(1.0), Variable(1.0)
    with GradientTape() as tape:
        first, _ = function(x, 2, y)
    assert [g.item() for g in tape.gradient(first, [x, y, weight])] == [10, 0, 30]


def test_custom_gradient_never_drops_or_broadcasts_silently():
    def run(body):
        return tfbuf.grad(lambda x: tfbuf.custom_gradient(lambda y: body(x, y))(x).sum())(
            np.ones(2)
        )

    weight = Variable(1.0)
    with pytest.raises(ValueError, match="pass it as a positional argument"):
        run(lambda x, y: (x * y, lambda g: g))
    with pytest.raises(TypeError, match="variables="):
        run(lambda x, y: (weight * y, lambda g: g))
    with pytest.raises(ValueError, match=r"shape \(\) for input 0"):
        run(lambda x, y: (y, lambda g: g.sum()))
    with pytest.raises(ValueError, match="2 values for 1 inputs"):
        run(lambda x, y: (y, lambda g: (g, g)))
    with pytest.raises(TypeError, match="must return"):
        run(lambda x, y: y)


def test_a_long_recording_and_its_release():
    x = Variable(1.0)
    with GradientTape() as tape:
        y = x
        for _ in range(100_000):
            y = y * x
    assert tape.gradient(y, x).item() == 100_001


def test_saved_values_go_as_the_backward_pass_does():
    live = []

    @tfbuf.custom_gradient
    def probe(x):
        return x, lambda g: live.append(tfbuf.stats().live_bytes) or g

    x = Variable(np.ones(1000))
    with GradientTape() as tape:
        y = probe(x)
        for _ in range(50):
            y = tfbuf.tanh(y)
    recorded = tfbuf.stats().live_bytes
    tape.gradient(y, x)
    assert recorded - live[0] >= 45 * x.nbytes


def test_tapes_on_different_threads_are_independent():
    x = Variable(2.0)
    barrier = threading.Barrier(4)
    results = {}

    def work(power):
        with GradientTape() as tape:
            barrier.wait()
            y = x**power
            barrier.wait()
        results[power] = tape.gradient(y, x).item()

    threads = [threading.Thread(target=work, args=(power,)) for power in range(1, 5)]
    with GradientTape() as bystander:
        for thread in threads:
            thread.start()
        elsewhere = []
        threads.append(threading.Thread(target=lambda: elsewhere.append(x * x)))
        threads[-1].start()
        for thread in threads:
            thread.join()
    assert results == {1: 1, 2: 4, 3: 12, 4: 32}
    assert bystander.gradient(elsewhere[0], x) is None


def test_an_exception_leaves_no_state_behind():
    x = Variable([1.0])
    with pytest.raises(ZeroDivisionError):
        tfbuf.grad(lambda x: (x * x, 1 / 0))(x)
    before = tfbuf.stats().live_storages
    tfbuf.exp(x * x)
    assert tfbuf.stats().live_storages == before


def test_custom_gradient_refuses_to_return_a_recorded_tensor_that_it_was_not_given():
    def function(x):
        return tfbuf.custom_gradient(lambda y: (x, lambda g: None))(asarray(1.0))

    with pytest.raises(ValueError, match="pass it as a positional argument"):
        tfbuf.grad(function)(1.0)


@pytest.mark.parametrize("convert", [np.asarray, asarray])
def test_a_gradient_that_numpy_computes_is_first_order_only(convert):
    @tfbuf.custom_gradient
    def square(x):
        return x * x, lambda g: convert(2 * x.numpy() * g.numpy())

    point = np.array([3.0])
    assert tfbuf.grad(lambda x: square(x).sum())(point).item() == 6
    with pytest.raises(LookupError, match="square was computed outside tfbuf"):
        tfbuf.hessian(square)(point)
    with pytest.raises(LookupError, match="square was computed outside tfbuf"):
        tfbuf.jvp(square, (point,), (point,))


def test_a_shared_upstream_gradient_may_be_passed_on_at_any_order():
    same = tfbuf.custom_gradient(lambda x: (x, lambda g: g))
    x = Variable([3.0])
    with GradientTape() as outer:
        with GradientTape() as inner:
            y = same(x)
        z = x * inner.gradient(y, x, np.array([2.0]))
    assert outer.gradient(z, x).item() == 2


def test_a_block_that_ends_on_another_thread_stops_recording():
    def steps(tape):
        with tape:
            yield

    def run():
        x, generator = Variable(1.0), steps(GradientTape())
        next(generator)
        closer = threading.Thread(target=generator.close)
        closer.start()
        closer.join()
        before = tfbuf.stats().live_storages
        tfbuf.exp(x)
        kept.append(tfbuf.stats().live_storages - before)

    kept = []
    thread = threading.Thread(target=run)
    thread.start()
    thread.join()
    assert kept == [0]


def test_a_tape_on_another_thread_costs_this_one_no_memory():
    x = tfbuf.ones((2, 3))
    viewer = threading.Thread(target=lambda: x.T.reshape(3, 2, 1))
    with GradientTape(), tfbuf.profile() as profile:
        viewer.start()
        viewer.join()
    assert profile.events == []
