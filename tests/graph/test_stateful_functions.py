"""Functions that draw numbers, count or look outside: right at each call, or refused."""

import ctypes
import functools
import itertools
import os
import queue
import random
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfbuf
from tests.support.tracing import tensor, traces_made
from tfbuf.errors import FailedPreconditionError


def counter():
    state = types.SimpleNamespace(steps=0)

    def draw():
        state.steps += 1
        return min(state.steps // 100, 1)  # the same for a long time

    return draw


def counter_read_elsewhere():
    count = 0

    def read():
        return count

    def draw():
        nonlocal count
        count += 1
        return read()

    return draw


def logged():
    log = []
    return lambda: log.append(1) or (lambda: len(log))()


def counting_array():
    count = np.zeros(1)
    return lambda: np.add(count, 1, out=count)


def drawing(source, draw):
    return lambda: (lambda made: lambda: draw(made))(source())


SOURCES = {
    "Generator": drawing(np.random.default_rng, lambda g: g.random() < 2),
    "spawn": drawing(np.random.default_rng, lambda g: g.spawn(1)[0].random() < 2),
    "np.random": lambda: lambda: np.random.rand() < 2,
    "random": lambda: lambda: random.random() < 2,
    "Random": drawing(random.Random, lambda g: g.uniform(0, 1) < 2),
    "fresh Generator": lambda: lambda: np.random.default_rng().random(),
    "fresh Random": lambda: lambda: random.Random().random(),
    "entropy": lambda: lambda: int.from_bytes(os.urandom(6)),
    "clock": lambda: time.perf_counter_ns,
    "C function": drawing(lambda: ctypes.CDLL(None).rand, lambda rand: rand()),
    "iterator": drawing(lambda: iter([1] * 9), next),
    "zip": drawing(lambda: zip([1] * 9, [2] * 9, strict=True), lambda pairs: next(pairs)[0]),
    "count": drawing(itertools.count, next),
    "cycle": drawing(lambda: itertools.cycle([1, 2]), next),
    "generator": drawing(lambda: (1 for _ in range(9)), next),
    "pop": drawing(lambda: list(range(9)), lambda items: items.pop()),
    "counter": counter,
    "counter read elsewhere": counter_read_elsewhere,
    "length of a log": logged,
    "array that counts": counting_array,
}


@pytest.mark.parametrize("how", ["call", "trace", "under a tape", "gradient"])
@pytest.mark.parametrize("name", SOURCES)
def test_refused_by_the_second_call(name, how):
    draw = SOURCES[name]()
    traced = tfbuf.function(lambda x: (x * draw()).sum())
    if how == "gradient":
        noisy = tfbuf.custom_gradient(lambda x: (x, lambda g: g * draw()))
        traced = tfbuf.function(tfbuf.grad(lambda x: noisy(x).sum()))
    call = {"trace": traced.trace, "under a tape": tfbuf.grad(traced)}.get(how, traced)
    with pytest.raises(FailedPreconditionError, match=f"{__file__}.*pass the result as an array"):
        for _ in range(1 if how == "trace" else 2):
            call(tensor(1))


@pytest.mark.peers
def test_torch_draws_are_refused():
    import torch

    with pytest.raises(FailedPreconditionError, match=r"advances torch|other values"):
        tfbuf.function(lambda x: x * (torch.rand(1) < 2))(tensor(1))


def test_noise_in_a_gradient_that_is_traced_later_is_refused():
    generator = np.random.default_rng(0)
    noisy = tfbuf.custom_gradient(lambda x: (x, lambda g: g * generator.random()))
    with pytest.raises(FailedPreconditionError, match="advances generator"):
        tfbuf.grad(tfbuf.function(noisy))(1.0)


def test_a_gradient_that_is_traced_later_calls_foreign_code_each_time():
    libc = ctypes.CDLL(None)
    noisy = tfbuf.custom_gradient(lambda x: (x, lambda g: g * float(libc.rand() % 1000)))

    def slopes(fn):
        libc.srand(1)
        return [float(tfbuf.grad(fn)(1.0)) for _ in range(6)]

    assert slopes(tfbuf.function(noisy)) == slopes(noisy)


def test_what_may_change_outside_is_read_at_each_call(tmp_path, monkeypatch):
    path, scale, deadline = tmp_path / "scale", tensor(1), time.time() + 1e6
    inbox = queue.Queue()
    with ThreadPoolExecutor(1) as pool:
        functions = [
            tfbuf.function(lambda x: x * inbox.get()),
            tfbuf.function(lambda x: x * float(path.read_text())),
            tfbuf.function(lambda x: x * pool.submit(lambda: scale * 1).result()),
        ]
        for value in (1, 2, 2, 2, 3):
            inbox.put(value)
            path.write_text(str(value))
            scale[...] = value
            assert [traced(tensor(1)).item() for traced in functions] == [value] * 3
    timed = tfbuf.function(lambda x: x * (time.time() < deadline))
    with pytest.warns(RuntimeWarning, match=r"calls time\(\)"), traces_made() as traces:
        assert [timed(tensor(1)).item() for _ in range(12)] == [1] * 12
    assert len(traces) == 12


class Lazy:
    def __init__(self):
        self.generator, self.weights, self.seeds = np.random.default_rng(0), None, iter(range(9))
        self.table = functools.cache(lambda size: self.generator.random(size))

    def checked(self, x):
        if self.weights is None:
            self.weights = tfbuf.asarray(self.generator.random(2) + next(self.seeds))
        return x * self.weights

    def asked(self, x):
        if not hasattr(self, "bias"):
            self.bias = self.generator.random(2)
        return x + self.bias

    @functools.cached_property
    def scale(self):
        return self.generator.random()

    def by_property(self, x):
        return x * self.scale

    def by_cache(self, x):
        return x * self.table(2)

    def seeded(self, x):
        np.random.seed(0)
        return x * np.random.rand()

    def first_is_special(self, x):
        is_first, self.weights = self.weights is None, 1
        return x * 0 if is_first else x


@pytest.mark.parametrize(
    "method", ["checked", "asked", "by_property", "by_cache", "seeded", "first_is_special"]
)
def test_a_function_may_set_itself_up(method):
    eager, traced, x = (
        getattr(Lazy(), method),
        tfbuf.function(getattr(Lazy(), method)),
        tensor(1, 2),
    )
    with traces_made() as traces:
        assert [traced(x).tolist() for _ in range(5)] == [eager(x).tolist() for _ in range(5)]
    assert len(traces) == 2


def test_state_that_is_reset_between_calls_is_no_counter():
    lazy = Lazy()
    traced = tfbuf.function(lazy.checked)
    for _ in range(4):
        lazy.weights = None
        assert traced(tensor(1, 1)).tolist() == lazy.weights.tolist()


def test_a_traced_value_kept_as_state_is_refused_when_it_is_read():
    state = types.SimpleNamespace(hidden=tensor(0))

    @tfbuf.function
    def step(x):
        state.hidden = state.hidden + x
        return state.hidden

    assert step(tensor(1)).item() == 1
    with pytest.raises(FailedPreconditionError, match="has escaped"):
        step(tensor(1))
