"""Sums, softmax and matrix products beside NumPy and torch.

Each of the three has a pool whose idle threads spin for a while. So every batch follows a pause,
or it would share the CPUs with the previous candidate's threads.
"""

import os
import statistics
import subprocess
import sys
import time
import timeit

import numpy as np
import pytest
import torch

import tfbuf
from tfbuf_ext.bindings.ops.dispatch import get_op

MATMUL = get_op("MatMul")  # a large `@` would go to NumPy instead
SOFTMAX = get_op("Softmax")
AXES = {"all": None, "by_row": 1, "by_column": 0}
PAUSE_SECONDS = 0.02
BLAS_PAUSE_SECONDS = 0.15
ROUNDS = 7


def after_a_pause(function, pause):
    timer = timeit.Timer(function)
    calls = 1
    while timer.timeit(calls) < 0.005:
        calls *= 2

    def measure():
        time.sleep(pause)
        timer.timeit(calls)  # wakes its pool, and fills the caches
        return timer.timeit(calls) / calls

    return measure


@pytest.fixture
def race(compare):
    """Compares the candidates, and returns their medians."""

    def run(candidates, pause=PAUSE_SECONDS, **options):
        timers = {name: after_a_pause(function, pause) for name, function in candidates.items()}
        return compare(timers, measured=True, rounds=ROUNDS, **options)

    return run


def operands(*shape, dtype="float32"):
    """One block of memory as each library's tensor."""
    tensor = tfbuf.asarray(np.random.default_rng(0).standard_normal(shape, dtype), copy=True)
    return tensor, tensor.numpy(), torch.from_numpy(tensor.numpy())


def sums(size, axes, dtype="float32", step=1):
    ours, array, theirs = (x[:, ::step] for x in operands(size, size * step, dtype=dtype))
    return {
        "tfbuf": lambda: ours.sum(AXES[axes]),
        "numpy": lambda: array.sum(AXES[axes]),
        "torch": lambda: theirs.sum(AXES[axes]),
    }


def products(size, dtype="float32", flip_left=False, flip_right=False):
    (a, left, _), (b, right, _) = (operands(size, size, dtype=dtype) for _ in range(2))
    a, left = (tfbuf.asarray(left.T), left.T) if flip_left else (a, left)
    b, right = (tfbuf.asarray(right.T), right.T) if flip_right else (b, right)
    return {"tfbuf": lambda: MATMUL(a, b), "numpy": lambda: left @ right}


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize("size", [256, 2048])
def test_sum(race, size, axes):
    race(sums(size, axes), target=0.8)


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize("size", [256, 2048])
def test_sum_float64(race, size, axes):
    race(sums(size, axes, "float64"))


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize("size", [256, 2048])
def test_sum_strided(race, size, axes):
    race(sums(size, axes, step=2))


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32"])
def test_sum_widening(race, dtype, axes):
    array = np.ones((2048, 2048), dtype)
    ours = tfbuf.asarray(array)
    race({"tfbuf": lambda: ours.sum(AXES[axes]), "numpy": lambda: array.sum(AXES[axes])})


@pytest.mark.parametrize("axes", AXES)
def test_sum_share_of_copy_bandwidth(race, report, axes):
    source, target = (operands(2048, 2048)[2] for _ in range(2))
    times = race({"tfbuf": sums(2048, axes)["tfbuf"], "torch copy": lambda: target.copy_(source)})
    share = times["torch copy"] / (2 * times["tfbuf"])  # a copy moves each byte twice
    report(f"sum {axes} at 2048x2048 reaches {share:.0%} of the bandwidth of a threaded copy")


@pytest.mark.parametrize("shape", [(512, 10), (512, 1024)], ids=str)
def test_softmax(race, shape):
    ours, _, theirs = operands(*shape)
    race({"tfbuf": lambda: SOFTMAX(ours), "torch": lambda: theirs.softmax(-1)})


@pytest.mark.parametrize(("dtype", "target"), [("float32", 0.6), ("float64", None)])
def test_native_matmul_512(race, dtype, target):
    race(products(512, dtype), BLAS_PAUSE_SECONDS, target=target)


@pytest.mark.parametrize("flips", ["NN", "TN", "NT"])
def test_native_matmul_32(compare, flips):
    compare(products(32, flip_left=flips[0] == "T", flip_right=flips[1] == "T"))


def test_reductions_on_one_thread(report):
    """Thread counts are read at start-up, so this file runs as a program."""
    names = ("TFBUF_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
    settings = os.environ | dict.fromkeys(names, "1")
    output = subprocess.check_output([sys.executable, __file__], env=settings, text=True)
    for line in output.splitlines():
        report(line)


def print_ratio(label, candidates):
    ours, *peers = (after_a_pause(function, 0) for function in candidates.values())
    ratio = statistics.median(min(peer() for peer in peers) / ours() for _ in range(ROUNDS))
    print(f"{label + ', one thread':<44} {ratio:.2f}x")


if __name__ == "__main__":
    for size in (256, 2048):
        for axes in AXES:
            print_ratio(f"sum[{size}-{axes}]", sums(size, axes))
    print_ratio("native_matmul_512", products(512))
