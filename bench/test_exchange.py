"""The cost of handing a tensor over, and of the smallest op."""

import resource
import subprocess
import sys

import numpy as np
import pytest

import tfbuf


@pytest.fixture
def names():
    import tvm_ffi

    array = np.ones((4, 4), np.float32)
    return {
        "np": np,
        "tfbuf": tfbuf,
        "tvm_ffi": tvm_ffi,
        "array": array,
        "tensor": tfbuf.asarray(array),
        "peer": tvm_ffi.from_dlpack(array),
    }


def test_asarray_of_ndarray(compare, names):
    cases = {"tfbuf": "tfbuf.asarray(array)", "tvm-ffi": "tvm_ffi.from_dlpack(array)"}
    compare(cases, names=names, target=3)


def test_to_numpy(compare, names):
    compare({"tfbuf": "tensor.numpy()", "tvm-ffi": "np.from_dlpack(peer)"}, names=names, target=3)


def test_add_4x4(compare, names):
    compare({"tfbuf": "tensor + tensor", "numpy": "array + array"}, names=names, target=2.5)


def test_round_trip_by_size(compare):
    names = {"asarray": tfbuf.asarray, "small": np.ones(16, "u1"), "large": np.empty(2**30, "u1")}
    compare({"1 GB": "asarray(large).numpy()", "16 bytes": "asarray(small).numpy()"}, names=names)


def resident_kib():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * resource.getpagesize() // 1024


def test_memory_over_ten_million_round_trips(report):
    array = np.ones(4, np.float32)
    readings = []
    for count in (1000, 10_000_000):
        for _ in range(count):
            array = tfbuf.asarray(array).numpy()
        readings.append(resident_kib())
    report(f"ten million chained round trips: resident memory grew {readings[1] - readings[0]} KiB")


def test_import(compare):
    def seconds_to_import(module):
        program = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        return float(subprocess.check_output([sys.executable, "-c", program]))

    cases = {name: lambda name=name: seconds_to_import(name) for name in ("tfbuf", "numpy")}
    compare(cases, measured=True, target=round(1 / 1.3, 2))
