"""GradientTape and variables."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfbuf
from tfbuf import GradientTape, Variable, asarray
from tfbuf_ext.bindings.tensor.recorders import is_recording, unrecorded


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
    with pytest.raises(tfbuf.errors.FailedPreconditionError, match="another thread"):
        bystander.gradient(elsewhere[0], x)


def test_an_exception_leaves_no_state_behind():
    x = Variable([1.0])
    with pytest.raises(ZeroDivisionError):
        tfbuf.grad(lambda x: (x * x, 1 / 0))(x)
    before = tfbuf.stats().live_storages
    tfbuf.exp(x * x)
    assert tfbuf.stats().live_storages == before


def steps(tape):
    with tape:
        yield


def on_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def unseen(function):
    with unrecorded():
        function()


@pytest.mark.parametrize("elsewhere", [on_another_thread, unseen])
def test_a_block_that_ends_out_of_its_threads_reach_leaves_nothing_there(elsewhere):
    x = Variable(1.0)
    before = tfbuf.stats().live_storages
    generator = steps(GradientTape())
    next(generator)
    tfbuf.exp(x)
    elsewhere(generator.close)
    assert tfbuf.stats().live_storages == before
    tfbuf.exp(x)
    assert tfbuf.stats().live_storages == before and not is_recording()


def test_a_tape_that_moves_to_another_thread_records_only_that_one():
    x, tape = Variable(1.0), GradientTape(persistent=True)
    first, second = steps(tape), steps(tape)
    next(first)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: (first.close(), next(second))).result()
        here, there = 2 * x, pool.submit(lambda: 3 * x).result()
        pool.submit(second.close).result()
    assert tape.gradient(there, x).item() == 3
    with pytest.raises(tfbuf.errors.FailedPreconditionError, match="another thread"):
        tape.gradient(here, x)


def test_a_reset_does_not_end_a_pause_and_forgets_earlier_blocks():
    x, tape = Variable(3.0), GradientTape()
    with tape:
        earlier = x * x
    with tape:
        tape.gradient(x * x, x)
        with tape.stop_recording():
            tape.reset()
            constant = x * x
        y = constant * x
    with pytest.raises(ValueError, match="outside the tape"):
        tape.gradient(earlier, x)
    assert tape.gradient(y, x).item() == 9


def test_a_variable_that_was_assigned_in_the_block_is_its_own_gradient():
    x = Variable(3.0)
    with GradientTape() as tape:
        x.assign(4.0)
    assert tape.gradient(x, x).item() == 1


def test_a_tape_on_another_thread_costs_this_one_no_memory():
    x = tfbuf.ones((2, 3))
    viewer = threading.Thread(target=lambda: x.T.reshape(3, 2, 1))
    with GradientTape(), tfbuf.profile() as profile:
        viewer.start()
        viewer.join()
    assert profile.events == []
