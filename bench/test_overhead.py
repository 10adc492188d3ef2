"""What Python pays for each op on 4x4 float32, beside NumPy."""

import re
import statistics

import numpy as np
import pytest

import tfbuf
from tfbuf.timing._cases import OPS

COMMON = [
    "xp.sum(x)",
    "x.sum(axis=0)",
    "x.mean()",
    "x.max()",
    "xp.where(mask, x, x)",
    "xp.concat([x, x])",
    "xp.stack([x, x])",
    "xp.reshape(x, (2, 8))",
    "xp.astype(x, xp.float64)",
    "xp.zeros((4, 4))",
    "xp.ones_like(x)",
    "xp.tril(x)",
    "xp.roll(x, 1)",
]

THROUGH_NUMPY = [
    "xp.atan(x)",
    "xp.hypot(x, x)",
    "xp.sort(x, stable=True)",
    "xp.argsort(x, stable=True)",
    "xp.take(x, indices, axis=0)",
    "xp.take_along_axis(x, positions, axis=0)",
    "xp.repeat(x, 2)",
    "xp.nonzero(x)",
    "xp.searchsorted(indices, positions)",
    "xp.unique_counts(x)",
    "xp.isin(x, x)",
    "xp.arange(16)",
    "xp.linspace(0, 1, 16)",
    "xp.eye(4)",
    "x[indices]",
    "x[mask]",
    "xp.linalg.inv(x)",
    "xp.fft.rfft(x)",
]
MOST_ADDED = 2e-6


def beside_numpy(compare, statement, **options):
    x = np.random.default_rng(0).random((4, 4), np.float32)
    arrays = {"x": x, "mask": x > 0.5, "indices": np.array([0, 2, 3]), "positions": x.argsort(0)}
    names = {"np": np, "tfbuf": tfbuf}
    ours = statement.replace("xp.", "tfbuf.")
    for name, array in arrays.items():
        names |= {name: array, f"our_{name}": tfbuf.asarray(array, copy=True)}
        ours = re.sub(rf"\b{name}\b", f"our_{name}", ours)
    cases = {"tfbuf": ours, "numpy": statement.replace("xp.", "np.")}
    with tfbuf.no_copy():
        return compare(cases, names=names, **options)


@pytest.fixture(scope="module")
def speedups():
    return []


@pytest.mark.parametrize("case", OPS, ids=lambda case: case.name)
def test_hot(compare, report, speedups, case):
    statements = {name: case.statements[name] for name in ("tfbuf", "numpy")}
    target = 2.5 if case.name == "add" else 1
    medians = compare(statements, names=case.names(statements), target=target)
    speedups.append(medians["numpy"] / medians["tfbuf"])
    if len(speedups) == len(OPS):
        mean = statistics.geometric_mean(speedups)
        missed = ", MISSED" if mean < 2.5 else ""
        report(f"hot ops on 4x4, geometric mean: {mean:.2f}x (target 2.5x{missed})")


@pytest.mark.parametrize("statement", COMMON)
def test_common(compare, statement):
    beside_numpy(compare, statement, rounds=5)


@pytest.mark.parametrize("statement", THROUGH_NUMPY)
def test_through_numpy(compare, report, statement):
    medians = beside_numpy(compare, statement, rounds=5)
    added = medians["tfbuf"] - medians["numpy"]
    missed = ", MISSED" if added > MOST_ADDED else ""
    report(f"    adds {added * 1e6:.2f} us (target at most {MOST_ADDED * 1e6:g} us{missed})")
