import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_digits.py"


@pytest.mark.peers
def test_the_network_learns_the_digits(capsys):
    names = runpy.run_path(str(EXAMPLE))
    assert not set(names["held_out"]) & set(names["training"])
    assert float(capsys.readouterr().out.split()[-1]) > 0.95
