"""NumPy arrays in every layout that a tensor can describe."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from tests.support.cases import sample

NUMPY_DTYPES = [np.dtype(code) for code in "?bhilBHILefdFD"]


def counting(shape, dtype="float32", offset=0):
    """Distinct values, starting `offset` bytes past a 64-byte boundary."""
    dtype = np.dtype(dtype)
    count = int(np.prod(shape))
    raw = np.zeros(count * dtype.itemsize + 128, np.uint8)
    start = -raw.ctypes.data % 64 + offset
    array = raw[start : start + count * dtype.itemsize].view(dtype).reshape(shape)
    array[...] = (np.arange(count) % (2 if dtype.kind == "b" else 120)).reshape(shape)
    return array


def read_only(array):
    array.flags.writeable = False
    return array


LAYOUTS = {
    "compact": lambda: counting((3, 4)),
    "transposed": lambda: counting((3, 4)).T,
    "stepped": lambda: counting((4, 6))[::2, 1::3],
    "negative": lambda: counting((3, 4))[::-1, ::-2],
    "broadcast": lambda: np.broadcast_to(counting((4,)), (3, 4)),
    "0-d": lambda: counting(()),
    "empty": lambda: counting((2, 0, 3)),
    "read-only": lambda: read_only(counting((3, 4))),
    "unaligned": lambda: counting((3, 4), offset=4),
    "misaligned": lambda: counting((3, 4), offset=1),
}


@st.composite
def strided_arrays(draw):
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5))
    array = counting(shape, draw(st.sampled_from(NUMPY_DTYPES)), draw(st.sampled_from([0, 1, 16])))
    array = array[(*(draw(st.slices(size)) for size in shape), ...)]
    array = array.transpose(draw(st.permutations(range(array.ndim))))
    if draw(st.integers(0, 4)) == 0:
        array = np.broadcast_to(array, (2, *array.shape))
    return read_only(array) if draw(st.booleans()) else array


def random_layout(rng, dtype, shape):
    """Its axes lie in any order, and each may have gaps or run backwards."""
    order = rng.permutation(len(shape)) if rng.random() < 0.5 else np.arange(len(shape))
    steps = rng.choice([1, 1, 1, 1, 2, -1], len(shape))
    base = sample(rng, dtype, *(shape[axis] * abs(steps[axis]) for axis in order))
    return base.transpose(np.argsort(order))[(*(slice(None, None, step) for step in steps), ...)]


def address_of(array):
    return array.__array_interface__["data"][0]


def assert_same_view(actual, expected):
    """The same values at the same addresses."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)
    if expected.size:
        assert address_of(actual) == address_of(expected)
        followed = [axis for axis, size in enumerate(expected.shape) if size > 1]
        assert [actual.strides[a] for a in followed] == [expected.strides[a] for a in followed]
