"""Interrupts, and inputs that hold themselves or cannot be encoded."""

import sys
from itertools import count

import numpy as np
import pytest

import tfbuf
from tfbuf import GradientTape, Variable, errors
from tfbuf_ext.bindings.tensor.recorders import any_thread_records, is_recording

SQUARE = tfbuf.custom_gradient(lambda x: (x * x, lambda g: g * 2 * x))


def interrupted_at(position, work):
    """Raises KeyboardInterrupt at that bytecode. Returns False if the work ends first."""
    steps = count()

    def trace(frame, event, argument):
        frame.f_trace_opcodes = True
        if event == "opcode" and next(steps) == position:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    try:
        sys.settrace(trace)
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


def record(x):
    with GradientTape() as tape:
        x * x
        with tape.stop_recording():
            x.assign(1.0)


def forbid_copies(x):
    with tfbuf.no_copy():
        x * x


def call_custom(x):
    with GradientTape():
        SQUARE(x)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(("work", "stride"), [(record, 1), (forbid_copies, 1), (call_custom, 5)])
def test_an_interrupt_at_any_bytecode_leaves_nothing_on(work, stride):
    x = Variable(1.0)
    work(x)
    position = 0
    while interrupted_at(position, lambda: work(x)):
        assert not any_thread_records(), position
        tfbuf.asarray(np.ones(1), copy=True)
        position += stride
    assert position > 10


def test_an_interrupt_does_not_leave_a_tape_paused_or_hidden():
    x = Variable(1.0)

    def pause():
        with tape.stop_recording():
            x.assign(1.0)

    with GradientTape() as tape:
        position = 0
        while interrupted_at(position, pause):
            assert is_recording(), position
            position += 1
    assert position > 10


def test_a_dropped_no_copy_leaves_the_outer_one_in_force():
    @tfbuf.no_copy()
    def copy():
        tfbuf.no_copy().__enter__()
        return tfbuf.asarray(np.ones(1), copy=True)

    for _ in range(2):
        with pytest.raises(errors.CopyError):
            copy()
    tfbuf.asarray(np.ones(1), copy=True)


def endless():
    loop = []
    loop += [loop, loop]
    return loop


def vast():
    shared = [0.0, 0.0]
    for _ in range(50):
        shared = [shared, shared]
    return shared


ONE = np.ones(1)


def gradient_with(**arguments):
    x = Variable(1.0)
    with GradientTape() as tape:
        y = x * x
    return tape.gradient(**{"target": y, "sources": x, **arguments})


@pytest.mark.parametrize(
    "call",
    [
        lambda tree: tfbuf.grad(lambda x: 1.0)(tree),
        lambda tree: tfbuf.grad(lambda x: tree)(1.0),
        lambda tree: tfbuf.grad(lambda x: x, argnums=tree)(1.0),
        lambda tree: tfbuf.jvp(lambda x: x, (1.0,), (tree,)),
        lambda tree: GradientTape().watch(tree),
        lambda tree: gradient_with(output_gradients=tree),
        lambda tree: gradient_with(unconnected_gradients=tree),
        lambda tree: tfbuf.check_gradients(lambda x: x, tree),
        SQUARE,
        lambda tree: tfbuf.grad(tfbuf.custom_gradient(lambda x: (x, lambda g: tree)))(1.0),
    ],
)
def test_a_list_that_holds_itself_is_our_error(call):
    with pytest.raises(errors.Error):
        call(endless())


@pytest.mark.parametrize("make", [endless, vast])
@pytest.mark.parametrize("function", [np.dot, np.add, lambda x, axes: np.transpose(x, axes=axes)])
def test_numpys_functions_refuse_a_list_without_end(function, make):
    with pytest.raises(errors.Error, match="nested"):
        function(tfbuf.ones(1), make())


@pytest.mark.parametrize("make", [endless, vast])
def test_a_gradient_function_may_close_over_a_list_without_end(make):
    tree = make()
    same = tfbuf.custom_gradient(lambda x: (x, lambda g: g * len(tree)))
    assert tfbuf.grad(same)(1.0).item() == 2


@pytest.mark.parametrize(
    "call",
    [
        lambda: tfbuf.grad(abs, argnums=0.5)(1.0),
        lambda: tfbuf.grad(abs, argnums=range(10**13))(1.0),
        lambda: tfbuf.check_gradients(abs, 1.0, order=2**40),
        lambda: tfbuf.check_gradients(abs, 1.0, order=[1]),
        lambda: tfbuf.register_gradient(abs),
    ],
)
def test_an_absurd_option_is_our_error(call):
    with pytest.raises(errors.Error):
        call()


def test_the_jacobian_of_an_empty_target_with_a_long_axis():
    x = Variable(1.0)
    with GradientTape() as tape:
        y = tfbuf.empty((0, 2**40)) * x
    assert tape.jacobian(y, x).shape == (0, 2**40)


@pytest.mark.parametrize("name", ["\udc80", "Exp\0"])
def test_a_name_that_c_cannot_hold_is_unknown(name):
    with pytest.raises(errors.NotFoundError, match="no op is named"):
        tfbuf.execute(name, ONE)
    with pytest.raises(errors.NotFoundError, match="no op is named"):
        tfbuf.register_gradient(name)
    with pytest.raises(errors.InvalidArgumentError, match="no attr named"):
        tfbuf.execute("Exp", ONE, **{name.replace("Exp", "T"): "float64"})
