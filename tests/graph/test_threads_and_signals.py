"""Updates from several threads, Ctrl-C and forks, around traced functions."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfbuf


def add_in_place(total, step):
    total += step


def add_to_a_view(total, step):
    total[:] += step


def add_in_two_steps(total, step):
    total.assign(total + step)


UPDATES = {
    "assign_add": tfbuf.Variable.assign_add,
    "operator": add_in_place,
    "view": add_to_a_view,
    "out": lambda total, step: tfbuf.add(total, step, out=total),
    "traced": tfbuf.function(add_in_two_steps),
    "traced, under a tape": lambda total, step: tfbuf.grad(
        lambda x: UPDATES["traced"](total, step) or x
    )(1.0),
}


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [4, 100_000])
@pytest.mark.parametrize("name", UPDATES)
def test_no_update_is_lost(name, size, dtype, frequent_switches):
    total, step = tfbuf.Variable(np.zeros(size, np.float32)), tfbuf.ones(size, dtype=dtype)
    traced = tfbuf.function(lambda: total.assign_add(step))

    def repeat(update):
        for _ in range(40):
            update()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(repeat, [traced, *[lambda: UPDATES[name](total, step)] * 2]))
    assert (total.min().item(), total.max().item()) == (120, 120)
    UPDATES["traced"]._cache.clear()


def test_calls_that_assign_variables_in_opposite_orders_do_not_wait_for_each_other():
    first, second = (tfbuf.Variable(np.zeros(100_000)) for _ in range(2))
    both = tfbuf.function(lambda a, b: (a.assign_add(1.0), b.assign_add(2.0)))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda pair: both(*pair), [(first, second), (second, first)] * 30))
    assert first.min().item() == second.min().item() == 90


def test_a_fork_during_another_threads_update(run_python):
    program = """
        import os, signal, threading, warnings, numpy as np, tfbuf
        warnings.simplefilter("ignore")
        total, inside, forked = tfbuf.Variable([0.0]), threading.Event(), threading.Event()
        calls = []

        @tfbuf.register_op("Wait", outputs="y: double")
        def wait():
            if calls:
                inside.set(), forked.wait(60)
            return np.ones(1)

        step = tfbuf.function(lambda: total.assign_add(tfbuf.execute("Wait")))
        calls.append(step())
        threading.Thread(target=step).start()
        assert inside.wait(60)
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(int(total.assign_add(5.0).item()))
        forked.set()
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(program) == "6\n"


def test_ctrl_c_never_leaves_a_tracer_on(run_python):
    program = """
        import random, signal, sys, numpy as np, tfbuf
        from tfbuf_ext.bindings.tensor.recorders import is_recording
        sys.unraisablehook = lambda _: None
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        total, x = tfbuf.Variable(0.0), np.ones(())

        def fn(x):
            total.assign_add(x)
            return tfbuf.cond(x > 0, tfbuf.sin, tfbuf.cos, x)

        tfbuf.grad(tfbuf.function(fn))(x)
        delays = random.Random(0)
        for _ in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, delays.uniform(1e-4, 6e-3), 0.05)
                while True:
                    tfbuf.grad(tfbuf.function(fn))(x)
            except KeyboardInterrupt:
                signal.setitimer(signal.ITIMER_REAL, 0)
            assert not is_recording() and sys.getprofile() is None
            assert total.assign(1.0).item() == 1
    """
    run_python(program)


def test_a_printed_trace_escapes_its_name():
    def fn(x):
        return x

    fn.__name__ = "a\x1b[31m\rb"
    traced = tfbuf.function(fn)
    trace = traced.trace(np.ones(1))
    assert all("a\\x1b[31m\\rb" in text for text in (repr(traced), repr(trace), str(trace)))
