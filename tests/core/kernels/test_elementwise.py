"""The elementwise ops' values against NumPy, and their errors."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import tfbuf
from tests.support.cases import (
    BOOL,
    COMPLEXES,
    FLOATS,
    INTEGERS,
    NUMBERS,
    SIGNED,
    case,
    misaligned,
    run,
    sample,
    special_values,
)

REALS = INTEGERS + FLOATS
INEXACT = FLOATS + COMPLEXES
LENGTH = 331  # more than one block of a 16-bit float, and no whole number of vectors


def clamped(distance):
    return np.clip(distance, 0, 8 * distance.itemsize - 1)


def tensorflow_clip(x, low, high):
    capped = np.where(high < x, high, x)
    return np.where(capped < low, low, capped)


def squared_difference(x, y):
    return (x - y) * np.conj(x - y)


# The op, its number of inputs, its dtypes, and NumPy's version of it.
EXACT = [
    ("AddV2", 2, NUMBERS, np.add),
    ("Sub", 2, NUMBERS, np.subtract),
    ("Mul", 2, REALS, np.multiply),
    ("RealDiv", 2, FLOATS, np.divide),
    ("DivNoNan", 2, FLOATS, lambda x, y: np.where(y == 0, 0, x / y)),
    ("FloorDiv", 2, FLOATS, lambda x, y: np.floor(x / y)),
    ("TfbufFloorDiv", 2, REALS, np.floor_divide),
    ("TfbufFloorMod", 2, REALS, np.remainder),
    ("Maximum", 2, REALS, lambda x, y: np.where((x > y) | (x != x), x, y)),
    ("Minimum", 2, REALS, lambda x, y: np.where((x < y) | (x != x), x, y)),
    ("SquaredDifference", 2, FLOATS + SIGNED[2:], squared_difference),
    ("TanhGrad", 2, FLOATS, lambda y, dy: dy * (1 - y * y)),
    ("ReluGrad", 2, REALS, lambda gradient, x: gradient * (x > 0)),
    ("Equal", 2, (BOOL, *NUMBERS), np.equal),
    ("NotEqual", 2, (BOOL, *NUMBERS), np.not_equal),
    ("Less", 2, REALS, np.less),
    ("LessEqual", 2, REALS, np.less_equal),
    ("Greater", 2, REALS, np.greater),
    ("GreaterEqual", 2, REALS, np.greater_equal),
    ("LogicalAnd", 2, [BOOL], np.logical_and),
    ("LogicalOr", 2, [BOOL], np.logical_or),
    ("LogicalNot", 1, [BOOL], np.logical_not),
    ("BitwiseAnd", 2, INTEGERS, np.bitwise_and),
    ("BitwiseOr", 2, INTEGERS, np.bitwise_or),
    ("BitwiseXor", 2, INTEGERS, np.bitwise_xor),
    ("Invert", 1, INTEGERS, np.invert),
    ("LeftShift", 2, INTEGERS, lambda x, y: x << clamped(y)),
    ("RightShift", 2, INTEGERS, lambda x, y: x >> clamped(y)),
    ("TfbufLeftShift", 2, INTEGERS, np.left_shift),
    ("TfbufRightShift", 2, INTEGERS, np.right_shift),
    ("ClipByValue", 3, REALS, tensorflow_clip),
    ("TfbufNeg", 1, NUMBERS, np.negative),
    ("TfbufAbs", 1, REALS, np.abs),
    ("TfbufSign", 1, REALS, np.sign),
    ("Square", 1, REALS, np.square),
    ("Reciprocal", 1, FLOATS, np.reciprocal),
    ("Sqrt", 1, FLOATS, np.sqrt),
    ("Rsqrt", 1, FLOATS, lambda x: 1 / np.sqrt(x)),
    ("Relu", 1, REALS, lambda x: np.where(x <= 0, 0, x)),
    ("Floor", 1, FLOATS, np.floor),
    ("Ceil", 1, FLOATS, np.ceil),
    ("Round", 1, FLOATS + SIGNED, np.round),
    ("IsNan", 1, FLOATS, np.isnan),
    ("IsInf", 1, FLOATS, np.isinf),
    ("IsFinite", 1, FLOATS, np.isfinite),
]
# Within a few units in the last place. test_ulp.py has the real transcendental functions.
CLOSE = [
    ("Mul", 2, COMPLEXES, np.multiply),
    ("RealDiv", 2, COMPLEXES, np.divide),
    ("SquaredDifference", 2, COMPLEXES, squared_difference),
    ("Pow", 2, INEXACT, np.power),
    ("Maximum", 2, FLOATS, np.maximum),
    ("Minimum", 2, FLOATS, np.minimum),
    ("TfbufClip", 3, REALS, np.clip),
    ("Sign", 1, COMPLEXES, lambda z: z / abs(z)),
    ("Square", 1, COMPLEXES, np.square),
    ("Reciprocal", 1, COMPLEXES, np.reciprocal),
    ("Sqrt", 1, COMPLEXES, np.sqrt),
    ("Rsqrt", 1, COMPLEXES, lambda z: 1 / np.sqrt(z)),
    ("Exp", 1, COMPLEXES, np.exp),
    ("Expm1", 1, COMPLEXES, np.expm1),
    ("Log", 1, COMPLEXES, np.log),
    ("Log1p", 1, COMPLEXES, np.log1p),
    ("Sin", 1, COMPLEXES, np.sin),
    ("Cos", 1, COMPLEXES, np.cos),
    ("Tanh", 1, COMPLEXES, np.tanh),
    ("Sigmoid", 1, COMPLEXES, lambda z: 1 / (1 + np.exp(-z))),
]


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def execute(op, *inputs, **attrs):
    return run(case(op, *inputs, **attrs), misaligned)[0]


def edges(dtype):
    values = special_values(dtype)
    if dtype in FLOATS:
        subnormal = float(ml_dtypes.finfo(dtype).smallest_subnormal)
        return np.append(values, np.array([subnormal, -3 * subnormal, 0.1, 1.5, 2], dtype))
    if dtype in INTEGERS:
        return np.append(values, np.array([5, 7, 8, 15, 16, 31, 32, 63, 64], dtype))
    return values


def operands(rng, arity, dtype):
    """Every combination of edge values, then random ones."""
    columns = sample(rng, dtype, arity, LENGTH)
    if dtype in COMPLEXES:
        return list(columns)
    grids = np.meshgrid(*[edges(dtype)] * arity)
    return [np.append(grid, column) for grid, column in zip(grids, columns, strict=True)]


def numpy_result(function, inputs):
    dtype = inputs[0].dtype
    if dtype not in FLOATS[:2]:
        return np.asarray(function(*inputs))
    result = np.asarray(function(*(x.astype(np.float32) for x in inputs)))
    return result if result.dtype == BOOL else result.astype(dtype)


def assert_same(got, expected, note=""):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), note
    if got.dtype in FLOATS:
        got, expected = got.astype(np.float64), expected.astype(np.float64)
        numbers = ~np.isnan(expected)
        assert (np.signbit(got) == np.signbit(expected))[numbers].all(), note
    np.testing.assert_array_equal(got, expected, err_msg=str(note))


@pytest.mark.parametrize(("op", "arity", "dtypes", "function"), EXACT, ids=[r[0] for r in EXACT])
def test_exact_results(rng, op, arity, dtypes, function):
    for dtype in dtypes:
        inputs = operands(rng, arity, dtype)
        assert_same(execute(op, *inputs), numpy_result(function, inputs), dtype)
        for index in range(op == "ClipByValue", 0 if op.endswith("Grad") else arity):
            mixed = [*inputs[:index], inputs[index][-1], *inputs[index + 1 :]]
            assert_same(execute(op, *mixed), numpy_result(function, mixed), (dtype, index))


@pytest.mark.parametrize(("op", "arity", "dtypes", "function"), CLOSE, ids=[r[0] for r in CLOSE])
def test_rounded_results(rng, op, arity, dtypes, function):
    for dtype in dtypes:
        inputs = operands(rng, arity, dtype)
        got = execute(op, *inputs)
        assert got.dtype == dtype
        if dtype in INTEGERS:
            assert_same(got, function(*inputs))
            continue
        wide = np.clongdouble if dtype in COMPLEXES else np.float64
        expected = function(*(x.astype(wide) for x in inputs)).astype(dtype)
        tolerance = float(ml_dtypes.finfo(dtype).eps) * (8 if dtype in COMPLEXES else 1)
        np.testing.assert_allclose(got.astype(wide), expected.astype(wide), tolerance)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_division_and_powers(rng, dtype):
    x, y = operands(rng, 2, dtype)
    assert_same(execute("TfbufPow", x, y & 127), x ** (y & 127))
    for op in ["Div", "FloorDiv", "FloorMod"]:
        with pytest.raises(ValueError, match=f"{op}.*integer division by zero"):
            execute(op, x, y)
    x, y = x[y != 0], y[y != 0]
    assert_same(execute("FloorDiv", x, y), x // y)
    assert_same(execute("FloorMod", x, y), x % y)
    assert_same(execute("Div", x, y), (x - np.fmod(x, y)) // y)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_square_is_a_product_whatever_the_layout(rng, dtype):
    (x,) = operands(rng, 1, dtype)
    for exponent in [np.array(2, dtype), np.full_like(x, 2)]:
        assert_same(execute("Pow", x, exponent), numpy_result(np.square, [x]))


@pytest.mark.parametrize(
    ("op", "x", "y", "tensorflow", "numpy"),
    [
        ("FloorDiv", 1.0, 0.1, 10.0, 9.0),
        ("FloorDiv", -1.0, np.inf, -0.0, -1.0),
        ("FloorMod", -0.0, 2.0, -0.0, 0.0),
        ("FloorMod", 4.0, -2.0, 0.0, -0.0),
        ("LeftShift", 1, 64, -(2**63), 0),
        ("RightShift", 8, -1, 8, 0),
    ],
)
def test_where_tensorflow_and_numpy_differ(op, x, y, tensorflow, numpy):
    assert_same(execute(op, np.array(x), np.array(y)), np.array(tensorflow))
    assert_same(execute(f"Tfbuf{op}", np.array(x), np.array(y)), np.array(numpy))


@pytest.mark.parametrize("dtype", (BOOL, *NUMBERS), ids=str)
def test_select(rng, dtype):
    x, y = operands(rng, 2, dtype)
    condition = sample(rng, BOOL, x.size)
    for inputs in itertools.product(*[(value, value[-1]) for value in (condition, x, y)]):
        assert_same(execute("SelectV2", *inputs), np.where(*inputs))


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e5m2, ml_dtypes.int4, ml_dtypes.float4_e2m1fn])
def test_select_on_narrow_types(dtype):
    got = execute("SelectV2", [True, False], np.array([1, 2], dtype), np.array(3, dtype))
    assert got.tobytes() == np.array([1, 3], dtype).tobytes()


def test_any_byte_but_zero_is_true(rng):
    raw = rng.choice(np.uint8([0, 1, 2, 128, 255]), (3, LENGTH))
    for op, arity, attrs in [
        *[(op, 2, {}) for op in ["LogicalAnd", "LogicalOr", "Equal", "NotEqual"]],
        ("LogicalNot", 1, {}),
        ("SelectV2", 3, {}),
        *[("Cast", 1, {"DstT": dtype}) for dtype in NUMBERS],
    ]:
        got = execute(op, *raw.view(bool)[:arity], **attrs)
        assert got.tobytes() == execute(op, *(raw != 0)[:arity], **attrs).tobytes(), op


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_division_overflows_only_when_the_quotient_does(dtype):
    huge = 1.5 * 2.0 ** (np.finfo(dtype).maxexp - 1)
    x = np.array([huge * (1 + 1j), huge * (1 + 1j), huge / 4], dtype)
    y = np.array([huge * (1 + 1j), 1 + 1j, huge * (1 - 1j)], dtype)
    assert run(case("RealDiv", x, y))[0].tolist() == [1, huge, 0.125 + 0.125j]


@pytest.mark.parametrize("count", [1, 2, 3, 9])
def test_add_n(rng, count):
    terms = tuple(sample(rng, np.float32, count, 5, 7))
    assert_same(execute("AddN", terms), sum(terms[1:], terms[0]))


def test_bias_add(rng):
    value, bias = sample(rng, np.float32, 2, 3, 20, 3), sample(rng, np.float32, 3)
    assert_same(execute("BiasAdd", value, bias), value + bias)
    assert_same(execute("BiasAdd", value, bias, data_format="NCHW"), value + bias[:, None, None])


@pytest.mark.parametrize("source", (BOOL, *NUMBERS), ids=str)
def test_casts(rng, source):
    (values,) = operands(rng, 1, source)
    for target in (BOOL, *NUMBERS):
        x = values
        if source in INEXACT and target in INTEGERS:
            x = (x * 40).astype(source)
            real = x.real.astype(np.float64) if source in COMPLEXES else x.astype(np.float64)
            x = x[(real > np.iinfo(target).min) & (real < np.iinfo(target).max)]
        kept = x.real if source in COMPLEXES and target in REALS else x
        assert_same(execute("TfbufCast", x, DstT=target), kept.astype(target), target)


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_every_16_bit_float_and_every_tie_converts(dtype):
    every = np.arange(2**16, dtype=np.uint16).view(dtype)
    floats = every.astype(np.float32)
    assert_same(execute("Cast", every, DstT=np.float32), floats)
    ties = floats[:-1] / 2 + floats[1:] / 2
    for x in [floats, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)]:
        assert_same(execute("Cast", x, DstT=dtype), x.astype(dtype))
        near = x.astype(np.float64) * (1 + 2**-40)
        assert_same(execute("TfbufCast", near, DstT=dtype), near.astype(dtype))


@pytest.mark.parametrize("source", [np.int32, np.uint32, np.int64, np.uint64])
def test_an_integer_just_past_a_bfloat16_tie(source):
    power = 2 ** (np.iinfo(source).bits - 2)
    x = np.array(power + power // 256 + 1, source)
    assert float(execute("TfbufCast", x, DstT=FLOATS[1])) == power + power // 128
    assert float(execute("Cast", x, DstT=FLOATS[1])) == power


@pytest.mark.parametrize("source", FLOATS[2:], ids=str)
def test_floats_out_of_an_integers_range(source):
    x = np.tile(np.array([np.nan, np.inf, -1e30, -1.5, 300, 2**32 + 1024], source), 23)
    for target in INTEGERS:
        if target.itemsize < 4 or target == np.int32:
            expected = [-(2**31)] * 3 + [-1, 300, -(2**31)]
        else:
            expected = [-(2**63)] * 3 + [-1, 300, 2**32 + 1024]
        assert_same(execute("Cast", x, DstT=target), np.tile(expected, 23).astype(target), target)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (case("AddV2", [1, 2], [1, 2, 3]), ValueError, r"AddV2.*\(2,\) and \(3,\)"),
        (case("SelectV2", [True] * 2, 1, [1, 2, 3]), ValueError, r"\(2,\), \(\) and \(3,\)"),
        (case("AddN", ([1], [1], [1, 2])), ValueError, r"AddN.*\(1,\).*input 2.*\(2,\)"),
        (case("ClipByValue", [1, 2], 0, [1]), ValueError, r"clip_value_max.*\(1,\)"),
        (case("BiasAdd", [[1, 2]], [1]), ValueError, r"channel.*\(1, 2\).*\(1,\)"),
        (case("BiasAdd", [1], [1]), ValueError, "two or more dimensions"),
        (case("ReluGrad", [1, 2], [1]), ValueError, "must match"),
        (case("Pow", [2, 2], [1, -1]), ValueError, "negative power"),
        (case("RealDiv", 1, 2), TypeError, "RealDiv.*int32"),
        (case("Neg", np.uint8(1)), TypeError, "Neg.*uint8"),
        (case("Equal", [b"a"], [b"a"]), TypeError, "Equal.*string"),
        (case("Cast", [b"1"], DstT=np.int32), TypeError, "string to int32"),
    ],
)
def test_errors_name_what_is_wrong(call, error, message):
    with pytest.raises(error, match=message) as caught:
        run(call)
    assert isinstance(caught.value, tfbuf.errors.Error)
