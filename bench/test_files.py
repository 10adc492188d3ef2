"""The command line on tensor files: whole processes, and how listing scales."""

import subprocess
import sys
import time

import numpy as np
import pytest

import tfbuf
from tests.support import checkpoints
from tfbuf_ext.bindings.io.checkpoint import crc32c

TFBUF = [sys.executable, "-m", "tfbuf"]
LIST_WITH_TENSORFLOW = """
import sys, tensorflow as tf
reader = tf.train.load_checkpoint(sys.argv[1])
dtypes = reader.get_variable_to_dtype_map()
for name, shape in reader.get_variable_to_shape_map().items():
    print(name, dtypes[name].name, shape)
"""
# A child's `ru_maxrss` starts from its parent's, so a small process stands between.
PEAK_KILOBYTES = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
LARGEST = np.ones((2500, 4000), np.float32)  # 40 MB, five times over


def seconds_of(*command):
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


def peak_megabytes(*command):
    return int(subprocess.check_output([sys.executable, "-c", PEAK_KILOBYTES, *command])) * 1024e-6


def compare_memory(compare, source, target):
    interpreter = peak_megabytes(*TFBUF, "config")
    command = [*TFBUF, "convert", source, target]
    cases = {
        "tfbuf": lambda: peak_megabytes(*command) - interpreter,
        "twice the largest tensor": lambda: 2e-6 * LARGEST.nbytes,
    }
    compare(cases, measured=True, unit="MB", rounds=1, target=1)


def test_inspect_200_mb_checkpoint(compare, tmp_path):
    tfbuf.io.save(tmp_path / "model.index", {f"layer{i}": LARGEST[:250] for i in range(50)})
    prefix = tmp_path / "model"
    cases = {
        "tfbuf": lambda: seconds_of(*TFBUF, "inspect", prefix),
        "tensorflow": lambda: seconds_of(sys.executable, "-c", LIST_WITH_TENSORFLOW, prefix),
    }
    compare(cases, measured=True, rounds=3, target=20)


@pytest.mark.parametrize(
    ("source", "target"),
    [(".index", ".safetensors"), (".safetensors", ".npz"), (".npz", ".index")],
)
def test_convert_memory(compare, tmp_path, source, target):
    # Column-major, which `.npz` keeps, is the case that has to be rearranged.
    tfbuf.io.save(tmp_path / f"in{source}", dict.fromkeys("abcde", LARGEST.T))
    compare_memory(compare, tmp_path / f"in{source}", tmp_path / f"out{target}")


CONVERTED = {
    "short strings": lambda: dict.fromkeys("abc", tfbuf.asarray(np.full(1_666_667, b"text"))),
    "one long string": lambda: dict.fromkeys("abc", tfbuf.asarray(bytes(LARGEST.nbytes))),
    "many sizes": lambda: {str(rows): LARGEST[:rows] for rows in range(2500, 1000, -250)},
}


@pytest.mark.parametrize("kind", CONVERTED)
def test_convert_memory_of(compare, tmp_path, kind):
    tfbuf.io.save(tmp_path / "in.index", CONVERTED[kind]())
    compare_memory(compare, tmp_path / "in.index", tmp_path / "out.index")


@pytest.mark.parametrize("suffix", [".safetensors", ".npz", ".index"])
def test_listing_time_per_tensor(compare, tmp_path, suffix):
    def timer(count):
        path = tmp_path / f"{count}{suffix}"
        tfbuf.io.save(path, dict.fromkeys(map("layer{}/bias".format, range(count)), LARGEST[0, :4]))

        def seconds_per_tensor():
            start = time.perf_counter()
            tfbuf.io.load(path).close()
            return (time.perf_counter() - start) / count

        return seconds_per_tensor

    cases = {"of 100,000": timer(100_000), "of 1,000": timer(1000)}
    compare(cases, measured=True, rounds=3, note="1x is linear")


def test_reading_time_per_slice(compare, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "crc32c", crc32c)  # its own takes a bit at a time

    def timer(count):
        rows = [[(row, 1), (0, -1)] for row in range(count)]
        builder = checkpoints.Builder().add_sliced(b"x", np.ones((count, 4), np.float32), rows)
        file = tfbuf.io.load(builder.write(tmp_path / str(count)))

        def seconds_per_slice():
            start = time.perf_counter()
            file["x"]
            return (time.perf_counter() - start) / count

        return seconds_per_slice

    cases = {"of 20,000": timer(20_000), "of 1,000": timer(1000)}
    compare(cases, measured=True, rounds=3, note="1x is linear")
