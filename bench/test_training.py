"""A training step of a two-layer network: forward pass, gradients and update."""

import runpy
import subprocess
import sys
import time
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("training_steps.py")
STEPS = runpy.run_path(str(SCRIPT))
LARGE = (512, 1024)
# Longer than the idle threads of any of the frameworks spin, which would slow the next one.
SETTLE_SECONDS = 0.15


def agreeing_steps(batch, width):
    problem = STEPS["problem"](batch, width)
    steps = {name: make(*problem) for name, make in STEPS["FRAMEWORKS"].items()}
    losses = [[float(step()) for _ in range(3)] for step in steps.values()]
    assert losses[1:] == [pytest.approx(losses[0], rel=1e-4)] * (len(losses) - 1)
    return steps


def test_training_step_small(compare):
    compare(agreeing_steps(32, 32), against="torch", target=4)


def test_training_step_large(compare):
    def timer(step, calls=5):
        def measure():
            time.sleep(SETTLE_SECONDS)
            step()
            start = time.perf_counter()
            for _ in range(calls):
                step()
            return (time.perf_counter() - start) / calls

        return measure

    timers = {name: timer(step) for name, step in agreeing_steps(*LARGE).items()}
    compare(timers, measured=True, rounds=5, against="torch", target=0.9)


def test_training_step_large_peak_memory(compare):
    def meter(name):
        command = [sys.executable, "-m", "bench.training_steps", name, *map(str, LARGE)]
        return lambda: float(subprocess.check_output(command, cwd=SCRIPT.parents[1]))

    meters = {name: meter(name) for name in STEPS["FRAMEWORKS"]}
    compare(meters, measured=True, unit="MiB", rounds=1, against="torch", target=1)
