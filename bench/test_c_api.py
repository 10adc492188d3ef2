"""One C binary, on the drop-in and on real TensorFlow."""

import functools
import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import native


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    product = tmp_path_factory.mktemp("calls") / "calls"
    return native.build(
        Path(__file__).with_name("calls.c"), product, "-O2", *native.portable_flags()
    )


def on_each_runtime(measure):
    runtimes = {"tfbuf": native.DROP_IN, "tensorflow": native.tensorflow_dir()}
    return {name: functools.partial(measure, directory) for name, directory in runtimes.items()}


@pytest.mark.parametrize(("call", "target"), [("add", 25), ("allocate", 3)])
def test_c_call(compare, program, call, target):
    def seconds(directory):
        return float(native.run(program, call, library_path=directory))

    compare(on_each_runtime(seconds), measured=True, target=target)


def test_c_start_to_first_result(compare, program):
    def seconds(directory):
        environment = os.environ | {"LD_LIBRARY_PATH": str(directory)}
        start = time.perf_counter()
        with subprocess.Popen([program, "start"], env=environment, stdout=subprocess.PIPE) as child:
            assert child.stdout.readline()
            return time.perf_counter() - start

    compare(on_each_runtime(seconds), measured=True, target=50, rounds=5)


def test_c_memory_at_first_result(compare, program):
    def mebibytes(directory):
        return float(native.run(program, "start", library_path=directory)) / 1024

    compare(on_each_runtime(mebibytes), measured=True, unit="MiB", rounds=1, note="(limit 10 MiB)")


def test_c_library_size(compare, tmp_path):
    for library in native.DROP_IN.glob("libtensorflow_*.so.2"):
        native.run("strip", library, "-o", tmp_path / library.name)

    def megabytes(directory):
        return sum(path.stat().st_size for path in directory.glob("libtensorflow_*.so.2")) / 1e6

    sizes = on_each_runtime(megabytes) | {"tfbuf": lambda: megabytes(tmp_path)}
    compare(
        sizes, measured=True, unit="MB", rounds=1, note="(stripped, against shipped; limit 5 MB)"
    )
