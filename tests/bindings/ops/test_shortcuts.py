"""Small cases that take a shorter way give NumPy's bits, on both sides of each limit."""

import itertools

import numpy as np
import pytest

import tfbuf
from tests.support.layouts import LAYOUTS, NUMPY_DTYPES


def assert_same(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.is_compact and actual.is_aligned and not actual.readonly
    assert actual.numpy().tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", NUMPY_DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(), 1, 7, (3, 5), (2, 0), (64, 64), (64, 65), (1,) * 9], ids=str)
def test_fills(shape, dtype):
    ours = tfbuf.empty(0, dtype=dtype).dtype
    assert_same(tfbuf.zeros(shape, dtype=ours), np.zeros(shape, dtype))
    assert_same(tfbuf.ones(shape, dtype=ours), np.ones(shape, dtype))
    for value in (0, -0.0, 3, 2.5):
        assert_same(tfbuf.full(shape, value, dtype=ours), np.full(shape, value, dtype))


@pytest.mark.parametrize("step", [1, 3, -2, 2**31 - 1, 2**31])
@pytest.mark.parametrize("start", [0, -5, -(2**31), 2**31 - 9, 2**40])
def test_arange(start, step):
    for length in (-3, 0, 1, 8, 4096, 4097, 3 * 4096 + 1):
        assert_same(
            tfbuf.arange(start, start + length, step), np.arange(start, start + length, step)
        )


def test_linspace():
    bounds = [0, 1, -0.1, 1e308, -1e308, 5e-324, 2**60 + 1, np.inf]
    for start, stop, num, endpoint in itertools.product(
        bounds, bounds, [0, 1, 2, 7], [True, False]
    ):
        with np.errstate(all="ignore"):
            expected = np.linspace(start, stop, num, endpoint)
            if {start, stop} == {1e308, -1e308}:  # whose difference overflows in NumPy
                expected = 2 * np.linspace(start / 2, stop / 2, num, endpoint)
        actual = tfbuf.linspace(start, stop, num, endpoint=endpoint)
        np.testing.assert_array_equal(actual.numpy(), expected, strict=True)


def test_diagonals():
    for rows, columns, k in itertools.product(range(5), range(5), [*range(-6, 7), 2**70]):
        near = min(k, 9)
        assert_same(tfbuf.eye(rows, columns, k=k), np.eye(rows, columns, near))
        x = np.ones((rows, columns))
        assert_same(tfbuf.tril(x, k=k), np.tril(x, near))
        assert_same(tfbuf.triu(x, k=k), np.triu(x, near))


@pytest.mark.parametrize("count", [0, 64, 65])
@pytest.mark.parametrize("invert", [False, True])
def test_isin(count, invert):
    elements = np.append(np.arange(62), [np.nan, -0.0]).reshape(8, 8)
    among = np.resize([np.nan, 0, 7, 100], count)
    expected = np.isin(elements, among, invert=invert)
    assert_same(tfbuf.isin(elements, among, invert=invert), expected)


@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"0-d"}))
def test_gather_and_concat(layout):
    array = LAYOUTS[layout]()
    x = tfbuf.asarray(array)
    for key in (array > 4, np.array([[1, -1], [0, 0]]), np.int32([1]), np.uint64([1]), np.array(1)):
        assert_same(x[tfbuf.asarray(key)], np.array(array[key]))
    for axis in (0, 1, -1):
        assert_same(tfbuf.concat([x, x, x], axis=axis), np.concat([array] * 3, axis))


def test_a_foreign_0d_mask_is_no_position():
    class Mask:
        ndim = 0

        def __index__(self):
            return 1

        def __array__(self, copy=None):
            return truth

    truth = np.array(True)
    assert tfbuf.arange(3)[Mask()].tolist() == [[0, 1, 2]]


def test_a_profile_sees_them():
    with tfbuf.profile() as profile:
        tfbuf.zeros(3)[tfbuf.arange(2)]
    names = [event.name for event in profile.events if event.kind == "op"]
    assert names == ["Fill", "Range", "TfbufNumpyGather"]
