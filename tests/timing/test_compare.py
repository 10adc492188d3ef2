"""The statistics run on a clock that only the candidates advance, so nothing here is timed."""

import json
import random
import sys

import numpy as np
import pytest

import tfbuf
from tests.support.native import run
from tfbuf.timing import _measuring


class Clock:
    def __init__(self):
        self.now = 0.0
        self.random = random.Random(1)

    def read(self):
        self.now += 1e-6  # reading the clock is the loop's own cost
        return self.now

    def taking(self, seconds, jitter=0.0):
        def call():
            # The whole machine slows down as time goes on.
            self.now += seconds * (1 + self.now) * (1 + self.random.uniform(-jitter, jitter))

        return call


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(_measuring, "perf_counter", clock.read)
    return clock


def test_ratios_survive_a_drifting_machine(clock):
    results = tfbuf.timing.compare(
        {
            "base": clock.taking(1e-3, 0.2),
            "same": clock.taking(1e-3, 0.2),
            "slow": clock.taking(2e-3, 0.2),
        }
    )
    low, high = results["slow"].interval
    assert 1.8 < low < 2 < high < 2.2
    assert (results["same"].within_noise, results["slow"].within_noise) == (True, False)
    rows = str(results).splitlines()
    assert ["within the noise" in row for row in rows[1:]] == [False, True, False]


def test_the_loop_and_the_first_call_are_left_out(clock):
    first = iter([5.0])

    def candidate():
        clock.now += next(first, 3e-6)

    timing = tfbuf.timing.compare({"only": candidate}, seconds=1e-4)["only"]
    assert timing.samples == pytest.approx([3e-6] * 31)


@pytest.mark.parametrize(("count", "expected"), [(8, (0, 7)), (20, (3, 16)), (31, (7, 23))])
def test_the_interval_matches_the_sign_tests_table(count, expected):
    assert _measuring.median_interval(list(range(count))[::-1]) == expected


def test_allocations_and_copies_per_call():
    x = tfbuf.ones((2, 3))
    results = tfbuf.timing.compare(
        {"view": lambda: x.T, "ops": lambda: x + x + x, "copy": lambda: x.T.compact()}, seconds=1e-3
    )
    counts = [(timing.allocations, timing.copies) for timing in results.values()]
    assert counts == [(0, 0), (2, 0), (1, 1)]


def test_a_sweep_saves_shows_and_plots(clock, tmp_path):
    sweep = tfbuf.timing.compare(
        {"<linear>": lambda n: clock.taking(n * 1e-6), "fixed": lambda n: clock.taking(1e-5)},
        sizes=np.array([10, 100]),
        seconds=1e-3,
    )
    assert [round(sweep[size]["fixed"].ratio, 2) for size in sweep] == [1, 0.1]
    assert "<td>100</td><td>&lt;linear&gt;</td>" in sweep._repr_html_()
    sweep.save(tmp_path / "sweep.json")
    saved = json.loads((tmp_path / "sweep.json").read_text())
    assert saved["results"]["100"]["fixed"]["median"] == sweep[100]["fixed"].median
    assert (saved["versions"]["numpy"], saved["machine"]["cpus"] > 0) == (np.__version__, True)
    figure = sweep.plot(tmp_path / "sweep.png")
    assert [list(line.get_xdata()) for line in figure.axes[0].lines] == [[10, 100]] * 2
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("candidates", "options", "error", "message"),
    [
        ([print], {}, TypeError, "map names to callables"),
        ({}, {}, ValueError, "no candidates"),
        ({"a": 1}, {}, TypeError, "'a' must be a callable, not int"),
        ({"a": int}, {"rounds": 3}, ValueError, "at least 8"),
        ({"a": int}, {"seconds": 0}, ValueError, "positive"),
        ({"a": int}, {"rounds": 9.5}, TypeError, "must be an integer"),
        ({"a": int}, {"sizes": [1]}, TypeError, "must return the callable"),
        ({"a": int}, {"sizes": []}, ValueError, "no sizes"),
    ],
)
def test_bad_input(candidates, options, error, message):
    with pytest.raises(error, match=message):
        tfbuf.timing.compare(candidates, **options)


def bench(*arguments):
    return run(sys.executable, "-m", "tfbuf", "bench", "--seconds", "0.001", *arguments)


def test_the_command():
    assert list(json.loads(bench("--json", "-k", "MatMul"))["results"]) == ["matmul"]
    assert bench("--filter", "add").startswith("add: tensor + tensor\n")
    with pytest.raises(AssertionError, match="no case matches 'nothing'"):
        bench("-k", "nothing")


@pytest.mark.peers
def test_the_command_finds_every_framework():
    results = json.loads(bench("--json"))["results"]
    assert list(results["sum"]) == ["tfbuf", "numpy", "torch", "jax", "tensorflow"]
    assert list(results["from-torch"]) == ["tfbuf", "tvm_ffi", "numpy"]
