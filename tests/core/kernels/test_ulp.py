"""The vector maths keeps the error bounds that docs/kernels.md gives."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

import tfbuf
from tests.support.cases import FLOATS, special_values

MANUAL = Path(__file__).parents[3] / "docs" / "kernels.md"
SAMPLES = 20000


def from_math(function):
    return lambda x: np.array([function(value) for value in x.astype(np.float64)], x.dtype)


REFERENCES = {
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tanh": np.tanh,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Erf": from_math(math.erf),
    "Erfc": from_math(math.erfc),
}


def documented_bound(op, dtype):
    row = re.search(rf"^\| {op} \| ([\d.]+) \| ([\d.]+) \|$", MANUAL.read_text(), re.MULTILINE)
    return float(row[1 if dtype == np.float32 else 2])


def arguments(dtype, count):
    rng = np.random.default_rng(7)
    limits = np.finfo(dtype)
    ends = np.log([limits.max, limits.tiny, limits.smallest_subnormal])
    parts = [
        np.frombuffer(rng.bytes(count * limits.bits // 8), dtype),
        rng.uniform(-1, 1, count) * limits.tiny,
        rng.uniform(-2, 2, count),
        rng.uniform(-1, 1, count) * 2 ** rng.uniform(-10, 10, count),
        rng.choice([-1, 1], count) + rng.uniform(-1, 1, count) * 2 ** rng.uniform(-30, 0, count),
        rng.choice(ends, count) + rng.uniform(-3, 3, count),
        np.floor(2 ** rng.uniform(0, 32, count)) * (np.pi / 2),
        special_values(dtype),
    ]
    return np.concatenate([part.astype(dtype) for part in parts])


def worst_error(op, x):
    """In units of the last place, with the argument that gives it."""
    got = tfbuf.execute(op, tfbuf.asarray(x)).numpy()
    exact = REFERENCES[op](x.astype(np.float64 if x.dtype == np.float32 else np.longdouble))
    nearest = exact.astype(x.dtype)
    finite = np.isfinite(nearest)
    np.testing.assert_array_equal(got[~finite], nearest[~finite])
    assert (np.signbit(got) == np.signbit(nearest))[finite].all()
    errors = abs(got - exact)[finite] / np.spacing(abs(nearest[finite]))
    return float(errors.max()), x[finite][errors.argmax()]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("op", REFERENCES)
def test_error_is_within_the_documented_bound(op, dtype):
    with np.errstate(all="ignore"):
        error, argument = worst_error(op, arguments(dtype, SAMPLES))
    assert error <= documented_bound(op, dtype), f"at {argument!r}"


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
@pytest.mark.parametrize("op", REFERENCES)
def test_16_bit_floats_round_the_float32_result(op, dtype):
    every = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        got = tfbuf.execute(op, tfbuf.asarray(every)).numpy().astype(np.float32)
        wide = tfbuf.execute(op, tfbuf.asarray(every.astype(np.float32))).numpy()
        np.testing.assert_array_equal(got, wide.astype(dtype).astype(np.float32))
