"""The cases of `tests/core/kernels/rows`, by the name of their op."""

import importlib
from collections import defaultdict

import numpy as np

from tests.support.native import ROOT

SEED = 20260101


def load_cases():
    cases = defaultdict(list)
    for path in sorted(ROOT.glob("tests/core/kernels/rows/[a-z]*.py")):
        family = importlib.import_module(f"tests.core.kernels.rows.{path.stem}")
        for call in family.rows(np.random.default_rng(SEED)):
            cases[call.op].append(call)
    return cases


CASES = load_cases()
