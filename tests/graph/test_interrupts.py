"""Signals reach Python's handlers while a traced or loaded function runs."""

import contextlib
import os
import signal

import numpy as np
import pytest

import tfbuf

# On a busy machine a wait for the GIL can put the next check off until a call has ended.
ATTEMPTS = 50
SIZE = 50_000 * int(os.environ.get("TFBUF_NUM_THREADS") or os.cpu_count())


@contextlib.contextmanager
def signals(handler):
    """A stream of signals. Those that arrive while Python cannot handle them merge into one."""
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 5e-4, 5e-4)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def steps(x):
    for _ in range(30):
        x = tfbuf.flip((x + 0.5) ** 0.7)
    return x


def fused(x):
    for _ in range(300):
        x = tfbuf.tanh(x + 0.5)
    return x


def branch(x):
    return tfbuf.cond(x[0] > 0, steps, tfbuf.negative, x)


def loaded(fn, x):
    trace = tfbuf.function(fn).trace(x)
    return tfbuf.load_function(trace.export("f"), trace.export_branches("f"))


def is_within_a_run(baseline):
    """Only a run that has not ended holds memory for values that are neither inputs nor results."""
    return tfbuf.stats().live_storages > baseline


@pytest.mark.parametrize("fn", [steps, fused, branch])
def test_a_handler_that_raises_stops_the_call_and_nothing_is_assigned(fn):
    x, calls = tfbuf.ones(SIZE), tfbuf.Variable(0.0)

    @tfbuf.function
    def traced(x):
        calls.assign_add(1)
        return fn(x)

    expected = traced(x).numpy()
    baseline, heard = tfbuf.stats().live_storages, []

    def handler(*_):
        if is_within_a_run(baseline):
            heard.append(calls.item())
            if len(heard) == 3:  # more than can come once the run has ended
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        for _ in range(ATTEMPTS):
            heard.clear()
            calls.assign(0)
            with signals(handler):
                traced(x)
    assert heard[:3] == [0, 0, 0]
    assert calls.item() == 0
    np.testing.assert_array_equal(traced(x).numpy(), expected)


def test_a_handler_that_returns_lets_the_call_go_on():
    x = tfbuf.ones(SIZE)
    function = loaded(branch, x)
    expected = function(x).numpy()
    heard = []
    for _ in range(ATTEMPTS):
        heard.clear()
        with signals(lambda *_: heard.append((x[:2] + 1).tolist())):
            result = function(x)
        np.testing.assert_array_equal(result.numpy(), expected)
        if len(heard) > 5:
            break
    assert len(heard) > 5
