"""TFBUF_CPU caps the choice of inner loops."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.reruns import ALL_TARGETS, ROOT

PROGRAM = """
import tfbuf
from tests.support.reruns import CURRENT_TARGET
print(CURRENT_TARGET, tfbuf.exp(tfbuf.asarray([0.0] * 99)).tolist()[50])
"""


def best_target():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    if platform.machine() != "x86_64" or not {"avx2", "fma", "f16c"} <= flags:
        return "baseline"
    return "avx512" if {"avx512f", "avx512bw", "avx512dq", "avx512vl"} <= flags else "avx2"


@pytest.mark.parametrize(
    ("setting", "cap", "warns"),
    [("baseline", "baseline", False), ("avx512", "avx512", False), ("fastest", "avx512", True)],
)
def test_the_setting_never_exceeds_the_cpu(setting, cap, warns):
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=ROOT,
        env=os.environ | {"TFBUF_CPU": setting},
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.split() == [min(cap, best_target(), key=ALL_TARGETS.index), "1.0"]
    assert (f"TFBUF_CPU={setting}" in result.stderr) == warns
