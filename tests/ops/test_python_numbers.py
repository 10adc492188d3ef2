"""Python's numbers keep their values on the way into a tensor, or beside one."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tfbuf

BINARY = """
    add subtract multiply divide pow remainder floor_divide atan2 hypot logaddexp copysign maximum
    minimum less less_equal equal greater
""".split()  # noqa: SIM905
# For each dtype: elements, and numbers that overflow or underflow it.
OUTSIZED = {
    "float16": ([0, 0.5, -3, 6e-8, 1000, -60000, math.inf], [65536.0, 100_000, -7e4, 1e-9, 1e60]),
    "bfloat16": ([0, 0.5, -3, 1e-30, -3e38, math.inf], [4e38, 10**40, -1e-50, 1e300]),
    "float32": ([0, 0.5, -3, 1e-30, -3e38, math.inf], [4e38, 10**40, -1e-50, 1e300]),
}


def wide(x):
    return tfbuf.astype(x, tfbuf.float64).numpy()


@pytest.mark.parametrize("dtype", OUTSIZED)
@pytest.mark.parametrize("name", BINARY)
def test_a_number_out_of_range_is_not_rounded_first(name, dtype):
    elements, numbers = OUTSIZED[dtype]
    x = tfbuf.astype(elements, dtype)
    for number, order in itertools.product(numbers, (1, -1)):
        if name == "logaddexp" and abs(number) < 1:
            continue
        with np.errstate(all="ignore"):
            exact = getattr(np, name)(*[wide(x), float(number)][::order])
        got = getattr(tfbuf, name)(*[x, number][::order])
        assert got.dtype is (tfbuf.bool if exact.dtype == bool else x.dtype)
        expected = wide(tfbuf.astype(exact, got.dtype))
        assert_allclose(wide(got), expected, rtol=tfbuf.finfo(dtype).eps, err_msg=str(number))


def half(*values):
    return tfbuf.asarray(np.float16(values))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: half(32768) * 2.0**-25 * 1024, [1]),
        (lambda: half(1000) * 1e-7, np.float16([1e-4])),
        (lambda: half(-1) ** 2049, [-1]),
        (lambda: half(4096) % 2049, [2047]),
        (lambda: tfbuf.multiply(half(0.5), 65536, out=half(0)), [32768]),
        (lambda: tfbuf.asarray(np.complex64([2.0**-100])) * (2.0**130 * 1j), [2**30 * 1j]),
        (lambda: tfbuf.nextafter(half(0, 2**-24), 1e-10), [2**-24, 0]),
        (lambda: tfbuf.grad(lambda x: tfbuf.sum(x * 65536.0) / 4)(half(0.25)), [16384]),
        (lambda: tfbuf.function(lambda x: x * 65536.0)(half(0.5)), [32768]),
        (lambda: half(0.1, 1e-5) == 1e-5, [False, True]),
        (lambda: tfbuf.asarray(np.float32([3.4028235e38])) == 3.4028235e38, [True]),
        (lambda: tfbuf.isin(half(0, 0.1, math.inf), 0.1), [False, True, False]),
        (lambda: tfbuf.isin(half(0, math.inf), 1e-10), [False, False]),
        (lambda: tfbuf.isin(1e6, half(0, math.inf)), False),
        (lambda: tfbuf.searchsorted(half(0, math.inf), 1e6, side="right"), 1),
        (lambda: tfbuf.searchsorted(half(0, math.inf), 1e-10), 1),
        (lambda: tfbuf.searchsorted([0.0, math.inf], 10**30), 1),
    ],
)
def test_values(call, expected):
    assert_array_equal(call().numpy(), expected)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int64", "uint64", "float16"])
def test_clip_takes_a_missing_bound_from_the_promoted_dtype(dtype):
    x = np.array([0, 1, 100]).astype(dtype)
    bounds = [None, 2, 300.0, -300.0, np.int16([500] * 3), np.int16(-500), 1e30 * np.ones(3)]
    for low, high in itertools.product(bounds, repeat=2):
        expected = x if low is None else np.maximum(x, low)
        expected = expected if high is None else np.minimum(expected, high)
        assert_array_equal(tfbuf.clip(x, low, high).numpy(), expected)


BIG = 2**63 + 12345


@pytest.mark.parametrize(
    ("given", "dtype"),
    [
        ([BIG, 2**62 + 1], "uint64"),
        ([[0], [BIG]], "uint64"),
        ([True, 1, BIG], "uint64"),
        ([np.uint64(2**62 + 1), -1], "int64"),
        ([np.int8(1), BIG], "uint64"),
        (range(2**63 - 1, 2**63 + 1), "uint64"),
        ([np.array(BIG), 2**62 + 1], "uint64"),
        ([0.5, 2**70], "float64"),
        ([[2**70], [1j]], "complex128"),
    ],
    ids=repr,
)
def test_integers_in_a_sequence_stay_exact(given, dtype):
    tensor = tfbuf.asarray(given)
    assert tensor.dtype.name == dtype and tensor.tolist() == list(given)


@pytest.mark.parametrize("given", [[BIG, -1], [2**64, 1], [np.int8(-1), BIG]], ids=repr)
def test_integers_that_no_dtype_holds_are_refused(given):
    with pytest.raises(OverflowError, match="ask for a floating dtype"):
        tfbuf.asarray(given)


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("extra", [0, -1])
def test_signed_and_unsigned_hashes_are_searched_exactly(count, extra):
    hashes = [2**62 + 2**40 * index for index in range(count)]
    sought = [value + offset for value in hashes for offset in (0, 1)] + [extra]
    table = np.uint64(hashes)
    assert tfbuf.isin(sought, table).tolist() == [True, False] * count + [False]
    places = [index + offset for index in range(count) for offset in (0, 1)] + [0]
    assert tfbuf.searchsorted(table, sought).tolist() == places


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64"])
@pytest.mark.parametrize(
    "bounds",
    [
        (2049, 2040, -1),
        (-2001, 2001, 2049),
        (1000, 1100, 0.3),
        (2**24 + 1, 2**24 + 99, 1),
        (1e9, 1e9 + 99.95, 0.1),
        (-1e308, 1e308, 6e307),
    ],
    ids=repr,
)
def test_arange_rounds_each_element_once(bounds, dtype):
    start, stop, step = map(Fraction, bounds)
    exact = [float(start + index * step) for index in range(math.ceil((stop - start) / step))]
    got, expected = tfbuf.arange(*bounds, dtype=dtype), tfbuf.astype(exact, dtype)
    assert_allclose(got.tolist(), expected.tolist(), rtol=1e-15)


@pytest.mark.parametrize(
    "bounds",
    [
        (0, 2**62 + 1, 2**61),
        (2**63 - 2, 2**63 + 2, 1),
        (2**63 - 1, -(2**63), -(2**62)),
        (2**53, 2**53 + 3, 1),
        (0, 1, 10**30),
        (10**30, 0, 1),
    ],
    ids=repr,
)
def test_arange_of_large_integers_is_exact(bounds):
    assert tfbuf.arange(*bounds).tolist() == list(range(*bounds))


def test_evenly_spaced_integers():
    assert tfbuf.arange(0, 2, 0.5, dtype="int8").tolist() == [0, 0, 1, 1]
    for start, stop, num in [(0, 2**63 - 1, 7), (5, -4, 5), (0, 2, 99), (-(2**62), 2**62 + 1, 3)]:
        exact = [start + index * (stop - start) // (num - 1) for index in range(num)]
        assert tfbuf.linspace(start, stop, num, dtype="int64").tolist() == exact
    with pytest.raises(OverflowError):
        tfbuf.linspace(0, 300, 3, dtype="int8")


@pytest.mark.parametrize(
    ("bounds", "dtype"), [((257,), "uint8"), ((120, 140), "int8"), ((5, -5, -1), "uint32")]
)
def test_arange_does_not_wrap(bounds, dtype):
    with pytest.raises(OverflowError, match=f"out of bounds for {dtype}"):
        tfbuf.arange(*bounds, dtype=dtype)
    assert tfbuf.arange(256, dtype="uint8").tolist() == list(range(256))


def test_a_row_of_integers_adapts_to_an_unsigned_array_beside_it():
    assert tfbuf.asarray([np.array([BIG], np.uint64), [1]]).tolist() == [[BIG], [1]]
