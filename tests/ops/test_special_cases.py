"""The standard's special cases, written out, so that they hold whatever NumPy does."""

from math import inf, nan, pi

import numpy as np
import pytest

import tfbuf
from tests.support.op_rows import assert_same

# Each case is the operands, and then the result.
ODD = [(nan, nan), (0.0, 0.0), (-0.0, -0.0)]
WHOLE = [*ODD, (inf, inf), (-inf, -inf), (3, 3)]
LOGARITHM = [(nan, nan), (-1, nan), (0.0, -inf), (-0.0, -inf), (1, 0.0), (inf, inf)]

REAL_CASES = {
    "abs": [(nan, nan), (-0.0, 0.0), (-inf, inf)],
    "acos": [(nan, nan), (2, nan), (-2, nan), (1, 0.0)],
    "acosh": [(nan, nan), (0.5, nan), (1, 0.0), (inf, inf)],
    "asin": [*ODD, (2, nan), (-2, nan)],
    "asinh": [*ODD, (inf, inf), (-inf, -inf)],
    "atan": [*ODD, (inf, pi / 2), (-inf, -pi / 2)],
    "atanh": [*ODD, (2, nan), (-2, nan), (1, inf), (-1, -inf)],
    "ceil": [*WHOLE, (-0.5, -0.0)],
    "cos": [(nan, nan), (0.0, 1), (-0.0, 1), (inf, nan), (-inf, nan)],
    "cosh": [(nan, nan), (0.0, 1), (-0.0, 1), (inf, inf), (-inf, inf)],
    "exp": [(nan, nan), (0.0, 1), (-0.0, 1), (inf, inf), (-inf, 0.0)],
    "expm1": [*ODD, (inf, inf), (-inf, -1)],
    "floor": WHOLE,
    "log": LOGARITHM,
    "log10": LOGARITHM,
    "log1p": [*ODD, (-2, nan), (-1, -inf), (inf, inf)],
    "log2": LOGARITHM,
    "round": [*WHOLE, (0.5, 0.0), (1.5, 2), (2.5, 2), (-0.5, -0.0)],
    "sign": [(nan, nan), (-2, -1), (0.0, 0), (inf, 1)],
    "sin": [*ODD, (inf, nan), (-inf, nan)],
    "sinh": [*ODD, (inf, inf), (-inf, -inf)],
    "sqrt": [*ODD, (-1, nan), (inf, inf)],
    "tan": [*ODD, (inf, nan), (-inf, nan)],
    "tanh": [*ODD, (inf, 1), (-inf, -1)],
    "trunc": [*WHOLE, (-0.5, -0.0)],
    "add": [(inf, -inf, nan), (-0.0, -0.0, -0.0), (-0.0, 0.0, 0.0), (2, -2, 0.0), (inf, 1, inf)],
    "atan2": [
        *[(nan, 1, nan), (1, 0.0, pi / 2), (0.0, 0.0, 0.0), (0.0, -0.0, pi), (-0.0, 1, -0.0)],
        *[(-0.0, -1, -pi), (1, inf, 0.0), (-1, -inf, -pi), (inf, inf, pi / 4)],
    ],
    "copysign": [(2, -0.0, -2), (-2, 0.0, 2), (2, -nan, -2), (0.0, -1, -0.0)],
    "divide": [
        *[(inf, inf, nan), (0.0, -0.0, nan), (-0.0, 1, -0.0), (1, -0.0, -inf), (-inf, -1, inf)],
        *[(1, -inf, -0.0), (-1, -inf, 0.0)],
    ],
    "floor_divide": [
        *[(nan, 1, nan), (inf, inf, nan), (0.0, 0.0, nan), (0.0, -1, -0.0), (-0.0, -1, 0.0)],
        *[(1, 0.0, inf), (1, -0.0, -inf), (-1, 0.0, -inf), (1, inf, 0.0), (-1, -inf, 0.0)],
    ],
    "hypot": [(inf, nan, inf), (nan, -inf, inf), (-0.0, -3, 3), (1, nan, nan)],
    "logaddexp": [(nan, 1, nan), (inf, 1, inf), (inf, inf, inf), (-inf, -inf, -inf)],
    "maximum": [(nan, 1, nan), (1, nan, nan)],
    "minimum": [(nan, 1, nan), (1, nan, nan)],
    "multiply": [(inf, 0.0, nan), (-0.0, inf, nan), (-0.0, 1, -0.0), (inf, -inf, -inf)],
    "nextafter": [(nan, 1, nan), (-0.0, 0.0, 0.0), (0.0, -0.0, -0.0)],
    "pow": [
        *[(2, nan, nan), (nan, 0.0, 1), (nan, -0.0, 1), (nan, 1, nan), (1, nan, 1), (-2, inf, inf)],
        *[(-2, -inf, 0.0), (-1, inf, 1), (0.5, inf, 0.0), (0.5, -inf, inf), (inf, -1, 0.0)],
        *[(-inf, 3, -inf), (-inf, 0.5, inf), (-inf, -3, -0.0), (-inf, -2, 0.0), (0.0, -1, inf)],
        *[(-0.0, 3, -0.0), (-0.0, 0.5, 0.0), (-0.0, -3, -inf), (-0.0, -2, inf), (-2, 0.5, nan)],
    ],
    "remainder": [
        *[(inf, inf, nan), (0.0, 0.0, nan), (-0.0, 2, 0.0), (0.0, -2, -0.0), (1, 0.0, nan)],
        *[(inf, 2, nan), (1, inf, 1), (1, -inf, -inf), (-1, inf, inf), (-1, -inf, -1)],
    ],
    "clip": [(nan, 0, 1, nan), (2, nan, 1, nan), (2, 0, nan, nan)],
}

# The real and imaginary parts of the operand, and then of the result.
COMPLEX_CASES = {
    "acos": [
        (0, 0, pi / 2, -0.0),
        (1, inf, pi / 2, -inf),
        (-inf, 1, pi, -inf),
        (nan, inf, nan, -inf),
    ],
    "acosh": [(0, 0, 0, pi / 2), (1, inf, inf, pi / 2), (-inf, 1, inf, pi), (inf, nan, inf, nan)],
    "asinh": [(0, 0, 0, 0), (1, inf, inf, pi / 2), (inf, 1, inf, 0), (nan, 0, nan, 0)],
    "atanh": [(0, nan, 0, nan), (1, 0, inf, 0), (1, inf, 0, pi / 2), (inf, 1, 0, pi / 2)],
    "cosh": [(0, 0, 1, 0), (1, inf, nan, nan), (inf, 0, inf, 0), (inf, nan, inf, nan)],
    "exp": [
        (-0.0, 0, 1, 0),
        (1, inf, nan, nan),
        (inf, 0, inf, 0),
        (-inf, 1, 0, 0),
        (nan, 0, nan, 0),
    ],
    "expm1": [
        *[(0, 0, 0, 0), (1, inf, nan, nan), (inf, 0, inf, 0), (-inf, 1, -1, 0), (inf, 1, inf, inf)],
        *[(-inf, inf, -1, 0), (inf, nan, inf, nan), (nan, 0, nan, 0), (nan, 1, nan, nan)],
    ],
    "log": [(-0.0, 0, -inf, pi), (1, inf, inf, pi / 2), (-inf, 1, inf, pi), (nan, inf, inf, nan)],
    "log1p": [(-1, 0, -inf, 0), (1, inf, inf, pi / 2), (-inf, 1, inf, pi), (inf, nan, inf, nan)],
    "sign": [(0, 0, 0, 0), (nan, 1, nan, nan), (0, -2, 0, -1)],
    "sinh": [(0, 0, 0, 0), (1, inf, nan, nan), (inf, 0, inf, 0), (nan, 0, nan, 0)],
    "sqrt": [(-0.0, 0, 0, 0), (nan, inf, inf, inf), (-inf, 1, 0, inf), (inf, nan, inf, nan)],
    "tanh": [
        *[(0, 0, 0, 0), (1, inf, nan, nan), (inf, 1, 1, 0), (nan, 0, nan, 0), (inf, inf, 1, 0)],
        *[(inf, 2, 1, 0), (-inf, 2, -1, 0), (inf, -2, 1, -0.0), (inf, 0, 1, 0)],
    ],
}


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
@pytest.mark.parametrize("name", REAL_CASES)
def test_real(name, dtype):
    if (name, dtype) == ("nextafter", "float16"):
        dtype = "float32"  # the standard has no float16, and NumPy's keeps the first zero
    *operands, expected = np.array(REAL_CASES[name], dtype).T
    function = getattr(tfbuf, name)
    assert_same(function(*operands).numpy(), expected, ulps=1)
    one_by_one = [function(*case).numpy() for case in zip(*operands, strict=True)]
    assert_same(np.array(one_by_one), expected, ulps=1)


@pytest.mark.parametrize(("part", "dtype"), [("float32", "complex64"), ("float64", "complex128")])
@pytest.mark.parametrize("name", COMPLEX_CASES)
def test_complex(name, part, dtype):
    operand, expected = np.array(COMPLEX_CASES[name], part).view(dtype).T
    function = getattr(tfbuf, name)
    assert_same(function(operand).numpy(), expected, ulps=1)
    assert_same(function(operand.conj()).numpy(), expected.conj(), ulps=1, signed_zeros=False)
