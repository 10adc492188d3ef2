"""The cost of handing a tensor over, and of importing the package."""

import resource
import subprocess
import sys
import time

import numpy as np
import pytest

import tfbuf
from tfbuf.timing._cases import EXCHANGES

# The peer that each target is set against, and the ratio to reach.
TARGETS = {
    "from-numpy": ("tvm_ffi", 3),
    "to-numpy": ("tvm_ffi", 3),
    "from-torch": ("numpy", 2),
    "numpy-to-torch": ("torch", 1),
}


@pytest.mark.parametrize("case", EXCHANGES, ids=lambda case: case.name)
def test_exchange(compare, case):
    peer, target = TARGETS[case.name]
    compare(case.statements, names=case.names(case.statements), against=peer, target=target)


def test_asarray_against_a_numpy_view(compare):
    """A view is the least that NumPy itself pays for a second array over the same memory."""
    names = {"asarray": tfbuf.asarray, "array": np.ones((4, 4), np.float32)}
    compare({"tfbuf": "asarray(array)", "numpy": "array.view()"}, names=names, target=0.8)


def test_import_of_a_fresh_torch_storage(compare):
    torch = pytest.importorskip("torch")

    def seconds_for_each(take):
        sources = [torch.empty(4) for _ in range(1000)]
        start = time.perf_counter()
        for source in sources:
            take(source)
        return (time.perf_counter() - start) / len(sources)

    takers = {"tfbuf": tfbuf.asarray, "numpy": np.from_dlpack}
    cases = {name: lambda take=take: seconds_for_each(take) for name, take in takers.items()}
    compare(cases, measured=True, target=2)


def test_identical_callables_are_within_the_noise(report):
    array = np.ones(4)
    verdicts = [
        tfbuf.timing.compare(
            {"one": lambda: array + array, "two": lambda: array + array}, seconds=0.05
        )["two"].within_noise
        for _ in range(20)
    ]
    report(f"timing.compare found identical callables no different in {sum(verdicts)} of 20 runs")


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
