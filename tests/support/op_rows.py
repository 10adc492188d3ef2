"""The rows of the op table, and the inputs that Hypothesis draws for them.

Each file in tests/ops/rows lists one family's rows as `ROWS`.
"""

import runpy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from tests.support import cases
from tests.support.cases import BOOL, COMPLEXES, INTEGERS

# The commonest come first, since Hypothesis favours the start of a list.
FLOATS = tuple(map(np.dtype, ("float32", "float64", "float16")))
INEXACT = (*FLOATS, *COMPLEXES)
REALS = (*FLOATS, *INTEGERS)
NUMBERS = (*REALS, *COMPLEXES)
NUMPY_DTYPES = (*NUMBERS, BOOL)
ALL_DTYPES = (*NUMPY_DTYPES, np.dtype("bfloat16"))


@dataclass
class Row:
    """`call(xp, *arguments)` must give the same in tfbuf, NumPy and array-api-strict.

    `arguments` takes a `Draw` and returns a tuple, whose NumPy arrays and dtypes each library gets
    as its own. Where NumPy raises, tfbuf must raise the same builtin. array-api-strict has a say
    only on what it accepts.
    """

    name: str
    call: Callable
    arguments: Callable
    numpy: Callable | None = None  # takes the arguments, if NumPy spells the call otherwise
    ulps: float = 0  # how far floats may be out, in units of eps * (abs(expected) + floor)
    floor: float = 0  # for results that come of cancellation
    signed_zeros: bool = True
    standard: bool = True  # whether to ask array-api-strict
    view: bool = False  # whether the result must share its input's memory, or must not


@cache
def all_rows():
    paths = sorted(Path(__file__).parents[1].glob("ops/rows/*.py"))
    return [row for path in paths for row in runpy.run_path(str(path))["ROWS"]]


@cache
def edge_values(dtype):
    """With subnormals, and for a complex dtype every pair of parts."""
    if dtype.kind == "c":
        parts = np.array([0, -0.0, 1, -1, 2.5, np.inf, -np.inf, np.nan])
        values = np.empty((len(parts), len(parts)), dtype)
        values.real, values.imag = parts[:, None], parts
        return values.ravel()
    values = cases.special_values(dtype)
    if dtype.kind == "f":
        tiny = np.finfo(dtype).smallest_subnormal
        values = np.append(values, np.array([tiny, -tiny, 1.5, -1.5, 2, -2, 3, -3], dtype))
    return values


_integers = cache(st.integers)


class Draw:
    """Hypothesis chooses dtypes, shapes and options, and the seed that the elements come from."""

    def __init__(self, draw):
        self.draw = draw
        self.rng = np.random.default_rng(self.integer(0, 2**16))

    def integer(self, low, high):
        return self.draw(_integers(low, high))

    def choice(self, options):
        return options[self.integer(0, len(options) - 1)]

    def flag(self):
        return self.choice((False, True))

    def shape(self, min_dims=0, max_dims=3, min_side=0):
        sides = [side for side in (3, 2, 1, 4, 5, 0, 9) if side >= min_side]
        return tuple(self.choice(sides) for _ in range(self.integer(min_dims, max_dims)))

    def part_of(self, shape):
        """A shape that broadcasts to `shape`."""
        if self.flag():
            return shape
        return tuple(self.choice((size, 1)) for size in shape[self.integer(0, len(shape)) :])

    def array(self, dtypes=NUMPY_DTYPES, shape=None, *, special=True, **limits):
        """Unless `special` is false: ties, extremes, NaNs, infinities and signed zeros too."""
        dtype = np.dtype(self.choice(dtypes))
        shape = self.shape(**limits) if shape is None else shape
        if dtype.kind in "iu":
            values = self.rng.integers(-4 * (dtype.kind == "i"), 5, shape, dtype)
        else:
            values = cases.sample(self.rng, dtype, *shape)
        values = np.asarray(values)
        if special and self.flag():
            chosen = np.asarray(self.rng.random(shape) < 0.4)
            values[chosen] = self.rng.choice(edge_values(dtype), chosen.sum())
        return values

    def indices(self, size, shape, dtypes=("int64", "int32", "uint8", "int8", "uint64")):
        """Positions on an axis of `size`, from either end. None are valid if that is zero."""
        dtype = np.dtype(self.choice(dtypes))
        lowest = -size if dtype.kind == "i" else 0
        return np.asarray(self.rng.integers(lowest, max(size, 1), shape, dtype))

    def axis(self, ndim):
        """Invalid only if there are no axes."""
        return self.integer(-ndim, max(ndim - 1, 0))

    def order(self, ndim):
        """All the axes, shuffled, and some of them counted from the end."""
        return tuple(int(axis) - ndim * self.flag() for axis in self.rng.permutation(ndim))

    def axes(self, ndim):
        """None, one axis, or a tuple of distinct ones."""
        form = self.choice(("one", "tuple", "all"))
        if form == "one" and ndim:
            return self.axis(ndim)
        return self.order(ndim)[: self.integer(0, ndim)] if form == "tuple" else None


def converted(value, make_array, make_dtype):
    """A row's arguments as one library's objects."""
    if isinstance(value, list | tuple):
        return type(value)(converted(item, make_array, make_dtype) for item in value)
    if isinstance(value, np.ndarray):
        return make_array(value)
    return make_dtype(value) if isinstance(value, np.dtype) else value


def leaves(value):
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def assert_same(actual, expected, ulps=0, floor=0, signed_zeros=True):
    """Both are NumPy arrays. NaNs are all alike, and infinities must be exact."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind not in "fcV":
        assert np.array_equal(actual, expected), f"{actual!r} is not {expected!r}"
        return
    eps = 2**-7 if expected.dtype.kind == "V" else float(np.finfo(expected.dtype).eps)
    tiny = 2**-126 if expected.dtype.kind == "V" else float(np.finfo(expected.dtype).tiny)
    ours, theirs = actual.astype(complex), expected.astype(complex)
    with np.errstate(all="ignore"):
        size = np.where(np.isfinite(theirs), abs(theirs), 0)
        slack = ulps * eps * (size + max(floor, tiny))
        for got, wanted in ((ours.real, theirs.real), (ours.imag, theirs.imag)):
            same = (
                (abs(got - wanted) <= slack) | (got == wanted) | (got != got) & (wanted != wanted)
            )
            if signed_zeros:
                same &= (wanted != 0) | (got != 0) | (np.signbit(got) == np.signbit(wanted))
            assert same.all(), f"{actual[~same]} is not {expected[~same]}, at {np.argwhere(~same)}"
