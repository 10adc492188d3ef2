"""Reductions, searches and running sums against NumPy."""

import itertools

import numpy as np
import pytest

import tfbuf
from tests.support.cases import BOOL, COMPLEXES, FLOATS, INTEGERS, NUMBERS, case, run, sample
from tests.support.oracles import VIEWS, assert_close, unchanged, widen

REALS = INTEGERS + FLOATS
# Short and long lines, along and across, in one pass and in several.
SHAPES_AND_AXES = [
    ((), ()),
    ((1, 1), (1,)),
    ((5, 3), ()),
    ((4, 4), (0, 1)),
    ((1031,), (0,)),
    ((40001,), (0,)),
    ((70, 131), (0,)),
    ((70, 131), (1,)),
    ((9, 8300), (0,)),
    ((4200, 9), (0,)),
    ((17000, 3), (0,)),
    ((6000, 3), (-1,)),
    ((5, 67, 66), (1,)),
    ((5, 33, 4, 35), (0, 2)),
    ((5, 33, 4, 35), (3, 0)),
    ((2,) * 10, (0, 2, 4, 6, 8)),
]
SHAPES_AND_AXIS = [(shape, axes[0]) for shape, axes in SHAPES_AND_AXES if len(axes) == 1]


def each(rng, dtype, table):
    for shape, axes in table:
        values = sample(rng, dtype, *shape)
        for view in VIEWS:
            yield view(values), axes


def fold(op, x, axes, **attrs):
    return run(case(op, x, np.int32(axes), **attrs), unchanged)[0]


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_sums_and_means(rng, dtype):
    for x, axes in each(rng, dtype, SHAPES_AND_AXES):
        total = np.asarray(widen(x).sum(axes))
        length = x.size // total.size
        scale = np.abs(widen(x)).sum(axes)
        assert_close(fold("Sum", x, axes), total, dtype, scale)
        mean = (total - np.fmod(total, length)) // length if dtype in INTEGERS else total / length
        assert_close(fold("Mean", x, axes), mean, dtype, scale / length)


@pytest.mark.parametrize("dtype", [BOOL, *INTEGERS, *FLOATS[:2]], ids=str)
def test_wide_sums_and_means(rng, dtype):
    total_type, mean_type = (np.float32,) * 2 if dtype in FLOATS else (np.int64, np.float64)
    for x, axes in each(rng, dtype, SHAPES_AND_AXES):
        exact = x.astype(np.float64)
        total = (exact if dtype in FLOATS else x.astype(np.int64)).sum(axes)
        scale = np.abs(exact).mean(axes)
        got = fold("TfbufWideSum", x, axes, out_type=total_type)
        assert_close(got, total, total_type, scale * (x.size // total.size))
        got = fold("TfbufWideMean", x, axes, out_type=mean_type)
        assert_close(got, exact.mean(axes), mean_type, scale)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_wide_totals_of_the_extreme_integers(dtype):
    for value in (np.iinfo(dtype).min, np.iinfo(dtype).max):
        x = np.full((70, 64), value, dtype)
        for axes, length in [(0, 70), (1, 64), ((0, 1), x.size)]:
            total = fold("TfbufWideSum", x, axes, out_type=np.uint64)
            assert (total == value * length % 2**64).all()
            assert (fold("TfbufWideMean", x, axes, out_type=np.float64) == float(value)).all()


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_products(rng, dtype):
    for shape, axes in SHAPES_AND_AXES:
        # Factors whose product is exact in any order, and never zero.
        if dtype in INTEGERS:
            values = np.asarray(sample(rng, dtype, *shape) | 1)
        else:
            units = [1, -1, 1j, -1j] if dtype in COMPLEXES else [1, -1]
            values = np.asarray(rng.choice(units, shape)).astype(dtype)
            values.flat[rng.integers(values.size, size=3)] = 3
        for view in VIEWS[:-1]:
            x = view(values)
            assert_close(fold("Prod", x, axes), widen(x).prod(axes), dtype, 0)


@pytest.mark.parametrize("dtype", [BOOL, *REALS], ids=str)
def test_extremes(rng, dtype):
    for x, axes in each(rng, dtype, SHAPES_AND_AXES):
        assert_close(fold("TfbufMax", x, axes), widen(x).max(axes), dtype, 0)
        assert_close(fold("TfbufMin", x, axes), widen(x).min(axes), dtype, 0)


@pytest.mark.parametrize("dtype", [BOOL, *REALS], ids=str)
@pytest.mark.parametrize("name", ["Max", "Min"])
def test_searches_find_the_first_extreme(rng, name, dtype):
    for x, axis in each(rng, dtype, SHAPES_AND_AXIS):
        expected = getattr(np, f"arg{name.lower()}")(widen(x), axis)
        assert_close(fold(f"Arg{name}", x, axis), expected, np.int64, 0)
        assert_close(fold(f"TfbufArg{name}", x, axis, output_type=np.int32), expected, np.int32, 0)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", ["max", "min"])
@pytest.mark.parametrize("axis", [0, 1])
def test_nan_wins_except_in_tensorflows_searches(rng, axis, name, dtype):
    values = sample(rng, dtype, 37, 1100)
    values[rng.random(values.shape) < 0.5 / values.shape[axis]] = np.nan
    op = name.title()
    for x in (values, values[::-1, ::-1]):
        wide = widen(x)
        assert_close(fold(op, x, axis), getattr(np, name)(wide, axis), dtype, 0)
        for prefix, oracle in [("TfbufArg", "arg"), ("Arg", "nanarg")]:
            expected = getattr(np, oracle + name)(wide, axis)
            assert_close(fold(prefix + op, x, axis), expected, np.int64, 0)


def test_a_short_axis_is_read_as_one():
    """TensorFlow reads four bytes of it."""
    assert run(case("ArgMax", [[1, 3, 2]], np.int16(-1)))[0].tolist() == [1]


def test_numpys_search_sees_past_an_infinity():
    x = np.float32([-np.inf, np.finfo(np.float32).min])
    assert fold("TfbufArgMax", x, 0) == fold("TfbufArgMin", -x, 0) == 1


@pytest.mark.parametrize(("shape", "axes"), SHAPES_AND_AXES, ids=str)
def test_any_nonzero_byte_is_true(rng, shape, axes):
    length = np.prod([shape[axis] for axis in axes])
    rare = np.asarray(rng.random(shape) < 0.5 / length)
    for op, truth, oracle in [("Any", rare, np.any), ("All", np.asarray(~rare), np.all)]:
        x = np.asarray(truth * rng.integers(1, 256, shape, np.uint8)).view(bool)
        assert fold(op, x, axes).tobytes() == oracle(truth, axes).tobytes()
        counts = fold("TfbufWideSum", x, axes, out_type=np.int64)
        np.testing.assert_array_equal(counts, truth.sum(axes))
        if len(axes) == 1:
            np.testing.assert_array_equal(fold("ArgMax", x, axes[0]), truth.argmax(axes[0]))


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_running_sums(rng, dtype):
    options = itertools.cycle(itertools.product((False, True), repeat=2))
    for (x, axis), (exclusive, reverse) in zip(
        each(rng, dtype, SHAPES_AND_AXIS), options, strict=False
    ):
        order = slice(None, None, -1 if reverse else 1)
        lines = np.moveaxis(widen(x), axis, 0)[order]
        sums = lines.cumsum(0)
        if exclusive:
            sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
        expected = np.moveaxis(sums[order], 0, axis)
        got = fold("Cumsum", x, axis, exclusive=exclusive, reverse=reverse)
        assert_close(got, expected, dtype, np.abs(expected))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((1 << 21,), 0), ((1 << 18, 8), 0), ((1 << 20, 2), 0), ((1 << 15, 8, 8), (0, 2))],
)
def test_error_does_not_grow_with_length(shape, axes):
    """Added one by one, these would be wrong in the third digit."""
    x = np.full(shape, 0.1, np.float32)
    for view in VIEWS:
        np.testing.assert_allclose(fold("Sum", view(x), axes), widen(x).sum(axes), rtol=1e-6)


def test_subnormals_are_kept():
    tiny = np.full(40000, 1, np.uint32).view(np.float32)
    assert fold("Sum", tiny, 0).view(np.uint32) == tiny.size


def test_keep_dims_at_the_highest_rank():
    shape = tfbuf.asarray(np.int32([2] + [1] * 252 + [3]))
    x = tfbuf.execute("Reshape", tfbuf.asarray(np.arange(6.0)), shape)
    total = tfbuf.execute("Sum", x, tfbuf.asarray(np.int32([100, 253])), keep_dims=True)
    assert total.shape == (2,) + (1,) * 253
    flat = tfbuf.execute("Reshape", total, tfbuf.asarray(np.int32([2])))
    assert flat.tolist() == [3, 12]


@pytest.mark.parametrize(
    ("op", "dtype", "expected"),
    [
        ("Sum", "float32", 0),
        ("Prod", "complex64", 1),
        ("Mean", "float16", np.nan),
        ("Mean", "int8", 0),
        ("Mean", "complex64", 0),
        ("TfbufMean", "complex64", complex(np.nan, np.nan)),
        ("Max", "float64", -np.inf),
        ("Min", "int16", 32767),
        ("All", "bool", True),
        ("Any", "bool", False),
    ],
)
def test_reducing_nothing(op, dtype, expected):
    assert_close(fold(op, np.zeros((3, 0), dtype), 1), np.full(3, expected), dtype, 0)
    assert fold(op, np.zeros((3, 0), dtype), 0).shape == (0,)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (case("Sum", np.ones((2, 3)), 2), ValueError, r"Sum.*axis 2.*\(2, 3\)"),
        (case("Sum", np.ones((2, 3)), [1, -1]), ValueError, "axis 1 is repeated"),
        (case("TfbufMax", np.ones((0, 0)), 0), ValueError, r"axis 0 of shape \(0, 0\) is empty"),
        (case("TfbufMin", np.ones((2, 0)), [0, 1]), ValueError, "axis 1 .* is empty"),
        (case("ArgMin", np.ones((2, 0)), 1), ValueError, "ArgMin.*is empty"),
        (case("ArgMax", np.ones(32769), 0, output_type=np.int16), ValueError, "fit in int16"),
        (case("TfbufWideSum", np.int8([1]), 0, out_type=np.float32), TypeError, "to int64, not"),
        (case("TfbufWideMean", np.float16([1]), 0, out_type=np.int64), TypeError, "to float32"),
        (case("Cumsum", np.ones(2), [0]), ValueError, "axis must have rank 0"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        run(call)
