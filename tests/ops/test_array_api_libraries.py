"""SciPy and scikit-learn, given tensors, return tensors with the values that they give NumPy."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "scipy_and_sklearn.py"

# SciPy's mode is fixed when it is imported, so this needs a process of its own.
PROGRAM = """
import runpy, sys
import numpy as np
import tfbuf

results = runpy.run_path(sys.argv[1], run_name="__main__")["results"]
ours, expected = results(tfbuf), results(np)
for name, result in ours.items():
    assert type(result) is tfbuf.Tensor, name
    np.testing.assert_allclose(result, expected[name], atol=1e-12, err_msg=name, strict=True)
assert ours["accuracy"] > 0.9
"""


@pytest.mark.peers
def test_the_example():
    command = [sys.executable, "-W", "error", "-c", PROGRAM, EXAMPLE]
    assert "strongest frequency: Tensor(5," in subprocess.check_output(command, text=True)
