"""Comparing a kernel's result with one that NumPy computed in higher precision."""

import ml_dtypes
import numpy as np

import tfbuf
from tests.support.cases import COMPLEXES, FLOATS, SIGNED, UNSIGNED, misaligned


def unchanged(array):
    """A layout for `run` that keeps the array's own."""
    return tfbuf.asarray(array)


def column_major(array):
    return array.copy(order="F")


def backwards_with_gaps(array):
    view = np.flip(np.zeros((*array.shape, 2), array.dtype))[..., 0]
    view[...] = array
    return view


def off_by_a_byte(array):
    return misaligned(array).numpy()


def first_row_repeated(array):
    return np.broadcast_to(array[:1], array.shape) if array.ndim else array


# All but the last keep the values.
VIEWS = (np.asarray, column_major, backwards_with_gaps, off_by_a_byte, first_row_repeated)


def widen(array):
    kinds = {FLOATS: np.float64, COMPLEXES: np.complex128, SIGNED: np.int64, UNSIGNED: np.uint64}
    for dtypes, widest in kinds.items():
        if array.dtype in dtypes:
            return array.astype(widest)
    return array


def assert_close(got, exact, dtype, scale):
    """Equal to `exact` as `dtype`, but for a few roundings of intermediates as large as `scale`."""
    dtype, exact = np.dtype(dtype), np.asarray(exact)
    assert (got.dtype, got.shape) == (dtype, exact.shape)
    with np.errstate(all="ignore"):
        expected = exact.astype(dtype)
        if dtype not in FLOATS + COMPLEXES or not np.any(scale):
            np.testing.assert_array_equal(widen(got), widen(expected))
            return
        limits = ml_dtypes.finfo(dtype)
        # 16-bit floats compute as float32, and round once. NumPy has no better than float64.
        accumulator = 1e-13 if limits.bits == 64 else 8 * 2.0**-23
        bound = accumulator * scale + float(limits.eps) * np.abs(exact)
        bound += float(limits.smallest_subnormal)
        error = np.abs(widen(got) - exact)
        right = (error <= bound) | (got == expected) | (np.isnan(got) & np.isnan(expected))
    assert np.all(right), f"wrong at {np.argwhere(~right)[:4].tolist()}, by up to {error.max()}"
