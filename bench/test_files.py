"""The command line on tensor files: whole processes, and how listing scales."""

import subprocess
import sys
import time

import numpy as np
import pytest

import tfbuf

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
    interpreter = peak_megabytes(*TFBUF, "config")
    command = [*TFBUF, "convert", tmp_path / f"in{source}", tmp_path / f"out{target}"]
    cases = {
        "tfbuf": lambda: peak_megabytes(*command) - interpreter,
        "twice the largest tensor": lambda: 2e-6 * LARGEST.nbytes,
    }
    compare(cases, measured=True, unit="MB", rounds=1, target=1)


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

    cases = {"of 100,000": timer(100_000), "of 10,000": timer(10_000)}
    compare(cases, measured=True, rounds=3, note="1x is linear")
