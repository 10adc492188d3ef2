"""docs/ops.md lists what is in the registry."""

import subprocess
import sys

from tests.support.op_listing import PAGE


def test_the_listing_is_current():
    # In a new process, since other tests register ops of their own.
    command = [sys.executable, "-m", "tests.support.op_listing", "--print"]
    current = subprocess.check_output(command, cwd=PAGE.parents[1], text=True)
    assert PAGE.read_text() == current, "run `python -m tests.support.op_listing`"
