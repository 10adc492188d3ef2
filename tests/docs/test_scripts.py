"""The scripts in examples/ that no test of their subject runs."""

import re
import sys

import pytest

from tests.support.native import ROOT, run


def test_quickstart():
    output = run(sys.executable, ROOT / "examples/quickstart.py")
    in_numpy, in_c = re.findall(r"0x\w+", output)
    assert in_numpy == in_c
    assert output.endswith("deallocator ran 1 time\ncopies made by the exchange: 0\n")


@pytest.mark.peers
def test_minimize():
    assert f"minimum at {[1.0] * 8}" in run(sys.executable, ROOT / "examples/minimize.py")
