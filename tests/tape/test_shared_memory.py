"""Memory that changes after it was recorded, behind the tape's back or in front of it."""

import ctypes

import numpy as np
import pytest

import tfbuf
from tfbuf import GradientTape, Variable, asarray


def snapshot_bytes():
    return tfbuf.stats().snapshot_bytes


@pytest.mark.parametrize(("snapshot", "gradient", "cost"), [(True, 6, 8), (False, 10, 0)])
def test_a_write_through_numpy(snapshot, gradient, cost):
    array = np.array([3.0])
    x = asarray(array)
    before = snapshot_bytes()
    with GradientTape(snapshot=snapshot) as tape, tfbuf.no_copy():
        tape.watch(x)
        y = x * x
    array[0] = 5
    assert tape.gradient(y, x).item() == gradient
    assert snapshot_bytes() - before == cost


def through_c(x):
    reference = x.to_c()
    ctypes.c_double.from_address(tfbuf.from_c(reference).data_ptr()).value = 5


WRITES = {
    "numpy": lambda x: x.numpy().fill(5),
    "view": lambda x: x[::-1].numpy().fill(5),
    "buffer": lambda x: memoryview(x).__setitem__(0, 5),
    "dlpack": lambda x: np.from_dlpack(x).fill(5),
    "c": through_c,
    "item": lambda x: x.__setitem__(0, 5),
    "mask": lambda x: x.__setitem__([True], 5),
    "operator": lambda x: x.__iadd__(2),
    "out": lambda x: tfbuf.sum(asarray([[2.0, 3.0]]), axis=1, out=x),
}


@pytest.mark.parametrize("write", WRITES)
def test_memory_that_is_shared_or_written_only_afterwards(write):
    x = asarray([3.0])
    before = snapshot_bytes()
    with GradientTape() as tape:
        tape.watch(x)
        y = x * x
    assert snapshot_bytes() == before
    WRITES[write](x)
    assert (x.item(), tape.gradient(y, x).item()) == (5, 6)
    assert snapshot_bytes() - before == 8


def test_results_indices_and_closures_are_protected_too():
    @tfbuf.custom_gradient
    def square(x):
        return x * x, lambda g: 2 * g * x

    values, indices = np.array([0.0, 3.0]), np.array([1])
    x = asarray(values)
    with GradientTape() as tape:
        tape.watch(x)
        results = [tfbuf.exp(x[:1]), x[indices], square(x)]
    values[:], indices[:], results[0].numpy()[:] = 5, 0, 7
    assert tape.gradient(results, x).tolist() == [1, 7]


def test_only_what_a_rule_needs_is_kept():
    x = asarray(np.ones(100))
    spread = tfbuf.broadcast_to(asarray(np.ones(1)), (100,))
    before = snapshot_bytes()
    with GradientTape() as tape:
        tape.watch(x)
        (x + x).sum(), x.reshape(10, 10).T, x * 2, tfbuf.exp(x), x * spread
    assert snapshot_bytes() - before == 8


def test_a_training_step_on_unshared_tensors_takes_no_snapshots():
    weights, inputs = Variable(np.ones((300, 300))), tfbuf.ones((300, 300))
    before = snapshot_bytes()
    for _ in range(2):
        with GradientTape() as tape:
            loss = tfbuf.sum(tfbuf.tan(inputs @ weights @ weights) ** 2)
        repr(weights), weights.tolist(), loss.item()
        weights.assign_sub(1e-9 * tape.gradient(loss, weights))
    assert snapshot_bytes() == before


def test_a_variable_that_is_assigned_between_reads():
    x = Variable(3.0)
    with GradientTape() as tape:
        y = x * x
        x.assign(5.0)
        y = y + x * x
        x += 1
    assert (x.item(), tape.gradient(y, x).item()) == (6, 16)


def scale(y, x):
    y *= x


def add_to_item(y, x):
    y[0] += x[1] * x[2]


def add_to_nested_item(y, x):
    y[1:][0] *= x[0]


def shift(y, x):
    y[1:] += y[:-1]


def copy_item(y, x):
    y[0] = y[2]


def write_out(y, x):
    tfbuf.multiply(y, y, out=y)


def overwrite_all(y, x):
    y[...] = 1


@pytest.mark.parametrize(
    "change", [scale, add_to_item, add_to_nested_item, shift, copy_item, write_out, overwrite_all]
)
@pytest.mark.parametrize(
    "start", [tfbuf.exp, lambda x: tfbuf.ones(3)], ids=["recorded", "constant"]
)
def test_in_place_changes_are_differentiated(change, start):
    def function(x):
        y = start(x)
        earlier = y * y
        change(y, x)
        return earlier + y * x

    assert tfbuf.check_gradients(function, np.array([0.5, 1.0, 1.5])).badness <= 1


def test_the_gradient_is_for_the_value_that_was_watched():
    x = asarray([3.0])
    with GradientTape() as tape:
        tape.watch(x)
        x *= x
        y = 2 * x
    assert (x.item(), tape.gradient(y, x).item()) == (9, 12)


@pytest.mark.parametrize("view_of", [lambda y: y[:2], lambda y: y.T, tfbuf.stop_gradient])
@pytest.mark.parametrize("change", [scale, add_to_item, overwrite_all])
def test_a_live_view_forbids_the_change(change, view_of):
    x = Variable([1.0, 2.0, 3.0])
    with GradientTape():
        y = x * 2
        view = view_of(y)
        with pytest.raises(RuntimeError, match="another view"):
            change(y, x)
        assert y.tolist() == [2, 4, 6]
        del view
        change(y, x)


def test_a_write_through_an_unrecorded_view_of_a_recorded_tensor_is_refused():
    x = asarray([1.0, 2.0])
    earlier = x[:1]
    with GradientTape() as tape:
        tape.watch(x)
        with pytest.raises(RuntimeError, match="another view"):
            earlier *= 2


@pytest.mark.parametrize("view_of", [lambda x: x[:], lambda x: x.T.reshape(1), tfbuf.stop_gradient])
def test_a_closure_over_a_view_of_an_argument_is_protected(view_of):
    @tfbuf.custom_gradient
    def square(x):
        view = view_of(x)
        return x * x, lambda g: 2 * g * view

    x = Variable([3.0])
    with GradientTape() as tape:
        y = square(x)
    x.assign([5.0])
    assert tape.gradient(y, x).item() == 6


def test_a_custom_gradient_holds_no_view_of_its_argument():
    doubled = tfbuf.custom_gradient(lambda x: (x, lambda g: 2 * g))

    def function(x):
        y = x * 1
        z = doubled(y)
        y += 1
        return y + z

    assert tfbuf.grad(function)(1.0).item() == 3


@pytest.mark.parametrize("zeros", [np.zeros, tfbuf.zeros])
def test_a_gradient_function_may_reuse_its_buffer(zeros):
    buffer = zeros(())

    @tfbuf.custom_gradient
    def scaled(x, factor):
        def gradient(g):
            buffer[...] = g * factor
            return buffer

        return x * factor, gradient

    assert tfbuf.grad(lambda x: scaled(x, 2) + scaled(x, 3))(1.0).item() == 5


def test_a_gradient_function_cannot_change_a_cotangent_that_others_share():
    doubled = tfbuf.custom_gradient(lambda x: (x, lambda g: g.__imul__(2)))
    with pytest.raises(ValueError, match="read-only"):
        tfbuf.grad(lambda x: (doubled(x) + x) * 3)(1.0)


@pytest.mark.parametrize("change", [scale, overwrite_all])
def test_a_recorded_view_of_a_variable_is_not_changed_unnoticed(change):
    def function(x):
        change(x, 2)
        return x.sum()

    weights = Variable([3.0])
    with GradientTape():
        weights[0] += 1
    with pytest.raises(RuntimeError, match="another view"):
        tfbuf.grad(function)(weights)
    assert weights.item() == 4


def test_c_gets_a_copy_of_a_saved_value():
    @tfbuf.custom_gradient
    def half_square(x):
        assert x.readonly
        reference = x.to_c()
        ctypes.c_double.from_address(tfbuf.from_c(reference).data_ptr()).value = 5
        return x * x / 2, lambda g: g * x

    assert tfbuf.grad(half_square)(3.0).item() == 3


def test_an_index_object_is_read_once():
    class Cursor:
        position = -1

        def __index__(self):
            self.position += 1
            return self.position

    value, gradient = tfbuf.value_and_grad(lambda x: x[Cursor()])(np.array([5.0, 7.0]))
    assert (value.item(), gradient.tolist()) == (5, [1, 0])


@pytest.mark.parametrize("change", [scale, overwrite_all])
def test_a_result_that_changed_while_the_tape_was_paused(change):
    x = Variable([3.0])
    with GradientTape(persistent=True) as tape:
        y = x * x
        with tape.stop_recording():
            change(y, 2)
        with pytest.raises(RuntimeError, match="was not recording"):
            y * x
        z = tfbuf.stop_gradient(y) * x
    with pytest.raises(RuntimeError, match="was not recording"):
        tape.gradient(y, x)
    assert tape.gradient(z, x).item() == y.item()
    with tape:
        tape.watch(y)
        z = y * 5
    for_x, for_y = tape.gradient(z, [x, y])
    assert (for_x, for_y.item()) == (None, 5)


def test_a_watched_tensor_may_be_updated_while_the_tape_is_paused():
    x = asarray([3.0])
    with GradientTape() as tape:
        tape.watch(x)
        with tape.stop_recording():
            x -= 1
        y = x * x
    assert tape.gradient(y, x).item() == 4
