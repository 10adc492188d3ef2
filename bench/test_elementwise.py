"""Elementwise kernels against the faster of NumPy and torch."""

import os
import statistics
import subprocess
import sys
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


def candidates(statement, side, dtype):
    code = compile(statement, "<case>", "eval")
    calls = {name: partial(eval, code, operands(name, side, dtype)) for name in LIBRARIES}
    np.testing.assert_allclose(calls["tfbuf"]().numpy(), calls["numpy"](), rtol=1e-6)
    return calls


def best_peer_ratio(medians):
    return min(medians["numpy"], medians["torch"]) / medians["tfbuf"]


@pytest.fixture(scope="module")
def ratios():
    return []


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("case", CASES)
def test_float32(compare, report, ratios, case, side):
    statement, _ = CASES[case]
    medians = compare(candidates(statement, side, np.float32), target=FLOOR)
    ratios.append(best_peer_ratio(medians))
    if len(ratios) == len(CASES) * len(SIDES):
        mean = statistics.geometric_mean(ratios)
        report(f"elementwise float32, geometric mean: {mean:.2f}x (target {GEOMETRIC_MEAN}x)")


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("case", CASES)
def test_float64(compare, case, side):
    compare(candidates(CASES[case][0], side, np.float64))


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("case", STRIDED_CASES)
def test_strided(compare, case, side):
    compare(candidates(STRIDED_CASES[case], side, np.float32))


@pytest.mark.parametrize("case", CASES)
def test_share_of_copy_bandwidth(compare, report, case):
    import torch

    statement, matrices = CASES[case]
    source = torch.ones(SIDES[-1], SIDES[-1])
    target = torch.empty_like(source)
    medians = compare(
        {
            "tfbuf": candidates(statement, SIDES[-1], np.float32)["tfbuf"],
            "numpy copy": partial(np.copyto, target.numpy(), source.numpy()),
            "torch copy": partial(target.copy_, source),
        }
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
    compare(timers, measured=True)


def serve_timings():
    prepared = None
    for line in sys.stdin:
        case, side, library = line.strip().split(",")
        if prepared != (case, side):
            prepared = (case, side)
            calls = candidates(CASES[case][0], int(side), np.float32)
        number = 2 * (SIDES[-1] // int(side)) ** 2
        calls[library]()
        print(timeit.timeit(calls[library], number=number) / number, flush=True)


if __name__ == "__main__":
    serve_timings()
