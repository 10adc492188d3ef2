"""Runs tests again in a process with another CPU target or thread count, or in a forked child.

The library reads those settings once, so each needs a process of its own. This file is also that
process's main program.
"""

import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest

import tfbuf
from tests.support.native import ROOT, load_library

LIBRARY = load_library()
LIBRARY.tfbuf_cpu_target_name.restype = ctypes.c_char_p
ALL_TARGETS = ["baseline", "avx2", "avx512"]
CURRENT_TARGET = LIBRARY.tfbuf_cpu_target_name().decode()
TARGETS = ALL_TARGETS[: ALL_TARGETS.index(CURRENT_TARGET) + 1]


def rerun(*arguments, target, threads, fork=False):
    """Runs pytest with these arguments, and fails with its output unless every test passes."""
    command = [sys.executable, "-m", __name__, "fork" if fork else "direct", *map(str, arguments)]
    settings = {"TFBUF_CPU": target, "TFBUF_NUM_THREADS": str(threads)}
    result = subprocess.run(
        command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True, timeout=900
    )
    if result.returncode != 0:
        pytest.fail(f"exit {result.returncode}\n{result.stdout}{result.stderr}", pytrace=False)


def start_the_pool():
    before = len(os.listdir("/proc/self/task"))
    tfbuf.asarray(np.zeros((1024, 1024)).T).compact()
    assert len(os.listdir("/proc/self/task")) > before


def main(mode, *arguments):
    assert os.environ["TFBUF_CPU"] == CURRENT_TARGET
    assert int(os.environ["TFBUF_NUM_THREADS"]) == LIBRARY.tfbuf_thread_count()
    if mode == "fork":
        start_the_pool()
        if child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return pytest.main(["-q", "-x", "-p", "no:cacheprovider", *arguments])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
