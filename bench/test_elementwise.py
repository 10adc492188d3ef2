"""Elementwise kernels against the faster of NumPy and torch."""

import os
import statistics
import subprocess
import sys
import time
import timeit
from functools import partial

import numpy as np
import pytest

import tfbuf

LIBRARIES = ["tfbuf", "numpy", "torch"]
SIDES = [256, 2048]
# Each statement, and how many matrices it reads and writes.
CASES = {
    "add": ("x + y", 3),
    "broadcast add": ("x + row", 2),
    "exp": ("library.exp(x)", 2),
    "tanh": ("library.tanh(x)", 2),
}
STRIDED_CASES = {
    "add transposed": "x + transposed",
    "add every other": "x + spaced",
    "exp every other": "library.exp(spaced)",
}
FLOOR = 0.8
GEOMETRIC_MEAN = 1.2
SETTLE_SECONDS = 0.02
FEW_ROUNDS = 5  # for the cases that have no target


def operands(name, side, dtype):
    """Each library computes on memory that it allocated."""
    import torch

    library, make = {
        "tfbuf": (tfbuf, partial(tfbuf.asarray, copy=True)),
        "numpy": (np, np.array),
        "torch": (torch, torch.tensor),
    }[name]
    rng = np.random.default_rng(0)
    shapes = [(side, side), (side, side), side, (side, 2 * side)]
    x, y, row, wide = (make(rng.standard_normal(shape).astype(dtype)) for shape in shapes)
    views = {"transposed": y.T, "spaced": wide[:, ::2]}
    return {"library": library, "x": x, "y": y, "row": row, **views}


def timer(call, side):
    """A library's idle threads spin for a while, and would take a core from the next library."""
    number = 3 * (SIDES[-1] // side) ** 2

    def measure():
        time.sleep(SETTLE_SECONDS)
        call()
        return timeit.timeit(call, number=number) / number

    return measure


def candidates(statement, side, dtype):
    code = compile(statement, "<case>", "eval")
    calls = {name: partial(eval, code, operands(name, side, dtype)) for name in LIBRARIES}
    np.testing.assert_allclose(calls["tfbuf"]().numpy(), calls["numpy"](), rtol=1e-6)
    return {name: timer(call, side) for name, call in calls.items()}


def best_peer_ratio(medians):
    return min(medians["numpy"], medians["torch"]) / medians["tfbuf"]


@pytest.fixture(scope="module")
def ratios():
    return []


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("case", CASES)
def test_float32(compare, report, ratios, case, side):
    statement, _ = CASES[case]
    medians = compare(candidates(statement, side, np.float32), measured=True, target=FLOOR)
    ratios.append(best_peer_ratio(medians))
    if len(ratios) == len(CASES) * len(SIDES):
        mean = statistics.geometric_mean(ratios)
        report(f"elementwise float32, geometric mean: {mean:.2f}x (target {GEOMETRIC_MEAN}x)")


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("case", CASES)
def test_float64(compare, case, side):
    compare(candidates(CASES[case][0], side, np.float64), measured=True, rounds=FEW_ROUNDS)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("case", STRIDED_CASES)
def test_strided(compare, case, side):
    compare(candidates(STRIDED_CASES[case], side, np.float32), measured=True, rounds=FEW_ROUNDS)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("layout", ["y", "transposed", "spaced", "row"])
def test_the_shortest_fused_chain(compare, layout, side):
    """Two ops have the least to gain from fusion."""
    names = operands("tfbuf", side, np.float32)
    traced = partial(tfbuf.function, lambda x, y: y * 2 + x)
    functions = {"fused": traced(), "unfused": traced(skip_passes=["fusion"])}
    compare({name: partial(f, names["x"], names[layout]) for name, f in functions.items()})


@pytest.mark.parametrize("case", CASES)
def test_share_of_copy_bandwidth(compare, report, case):
    import torch

    statement, matrices = CASES[case]
    source = torch.ones(SIDES[-1], SIDES[-1])
    target = torch.empty_like(source)
    medians = compare(
        {
            "tfbuf": candidates(statement, SIDES[-1], np.float32)["tfbuf"],
            "numpy copy": timer(partial(np.copyto, target.numpy(), source.numpy()), SIDES[-1]),
            "torch copy": timer(partial(target.copy_, source), SIDES[-1]),
        },
        measured=True,
    )
    copy = min(medians["numpy copy"], medians["torch copy"])
    share = (matrices / medians["tfbuf"]) / (2 / copy)
    report(f"{case} moves bytes at {share:.0%} of the rate of the faster copy")


@pytest.fixture(scope="module")
def time_on_one_thread():
    """The number of threads is fixed for a process, so a child does the timing."""
    settings = {"TFBUF_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    settings["PYTHONPATH"] = os.pathsep.join(sys.path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, __file__], env=os.environ | settings, **pipes) as child:

        def measure(case, side, library):
            print(case, side, library, sep=",", file=child.stdin, flush=True)
            return float(child.stdout.readline())

        yield measure


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("case", CASES)
def test_one_thread(compare, time_on_one_thread, case, side):
    timers = {name: partial(time_on_one_thread, case, side, name) for name in LIBRARIES}
    compare(timers, measured=True, rounds=FEW_ROUNDS)


def serve_timings():
    prepared = None
    for line in sys.stdin:
        case, side, library = line.strip().split(",")
        if prepared != (case, side):
            prepared = (case, side)
            timers = candidates(CASES[case][0], int(side), np.float32)
        print(timers[library](), flush=True)


if __name__ == "__main__":
    serve_timings()
