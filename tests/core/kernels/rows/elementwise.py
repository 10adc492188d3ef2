"""Cases for the elementwise ops."""

import itertools

import ml_dtypes
import numpy as np

from tests.support.cases import (
    BOOL,
    COMPLEXES,
    FLOATS,
    INTEGERS,
    NUMBERS,
    STRING,
    case,
    sample,
    special_values,
)

DTYPES = (BOOL, *NUMBERS)
REALS = INTEGERS + FLOATS
SHAPE_PAIRS = [
    ((), ()),
    ((67,), ()),
    ((), (3, 5)),
    ((4, 1, 3), (5, 1)),
    ((0, 3), (1, 3)),
    ((2,), (3,)),
    ((0,), (2,)),
]

EXACT_BINARY = [
    *("Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum", "Equal", "NotEqual"),
    *("Less", "LessEqual", "Greater", "GreaterEqual", "LogicalAnd", "LogicalOr"),
    *("BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"),
]
DIVISIONS = ["Div", "RealDiv", "DivNoNan", "FloorDiv", "FloorMod"]
EXACT_UNARY = [
    *("Neg", "Abs", "Sign", "Square", "Floor", "Ceil", "Round", "Relu"),
    *("IsNan", "IsInf", "IsFinite", "Invert", "LogicalNot"),
]
ROUNDED_UNARY = [
    *("Sqrt", "Rsqrt", "Reciprocal", "Exp", "Expm1", "Log", "Log1p"),
    *("Sin", "Cos", "Tanh", "Sigmoid", "Erf", "Erfc"),
]
# TensorFlow's own choice between 0.0 and -0.0 depends on the element's position.
LOOSE_ZEROS = {"Maximum", "Minimum", "Relu"}


def rounded(call, dtype):
    """Allows a few units in the last place, and TensorFlow's flushing of subnormal results."""
    if dtype not in FLOATS + COMPLEXES:
        return call
    limits = ml_dtypes.finfo(dtype)
    units = 2 if dtype.itemsize == 2 else 16
    near_zero = limits.eps if dtype in COMPLEXES else limits.tiny  # complex parts cancel
    return call.within(units * float(limits.eps), float(near_zero))


def exact(call, dtype):
    if dtype in COMPLEXES:
        return rounded(call, dtype)
    if dtype in FLOATS and call.op in LOOSE_ZEROS:
        return call.within()
    return call


def edges(dtype):
    """Without the smallest normal numbers, whose results TensorFlow may flush."""
    values = special_values(dtype)
    if dtype in FLOATS:
        values = values[abs(values) != ml_dtypes.finfo(dtype).tiny]
    return values


def edge_pairs(dtype):
    return [grid.ravel() for grid in np.meshgrid(edges(dtype), edges(dtype))]


def binary_rows(rng):
    for op, dtype in itertools.product(EXACT_BINARY, DTYPES):
        if op.startswith("Logical") and dtype != BOOL:
            continue  # TensorFlow's Python wrapper refuses these before the op sees them
        for first, second in SHAPE_PAIRS if dtype in (BOOL, np.int32) else SHAPE_PAIRS[3:4]:
            yield exact(case(op, sample(rng, dtype, *first), sample(rng, dtype, *second)), dtype)
        if dtype not in COMPLEXES:
            yield exact(case(op, *edge_pairs(dtype)), dtype)
    for op, dtype in itertools.product(["LeftShift", "RightShift"], INTEGERS):
        yield case(op, sample(rng, dtype, 70), np.arange(70).astype(dtype))
    for op, second in itertools.product(["Equal", "NotEqual"], [[1, 3], [1, 2, 3]]):
        yield case(op, [1, 2], second, incompatible_shape_error=False)
    for dtype in DTYPES:
        x, y = sample(rng, dtype, 2, 67)
        yield rounded(case("SquaredDifference", x, y), dtype)
        yield case("ReluGrad", x, y)
        yield rounded(case("TanhGrad", x, y), dtype)
    for dtype in FLOATS:
        yield case("ReluGrad", *edge_pairs(dtype))
    yield case("ReluGrad", [1.0, 2.0], [1.0])
    yield case("TanhGrad", [1.0, 2.0], [1.0])
    yield case("AddV2", [1], [1.0])


def division_rows(rng):
    for op, dtype in itertools.product(DIVISIONS, DTYPES):
        x, y = sample(rng, dtype, 2, 67)
        if dtype in INTEGERS:
            yield case(op, x, y // 100 | 1)
            yield case(op, x, np.zeros((), dtype))
            yield case(op, x[:0], np.zeros((), dtype))
            continue
        # TensorFlow rounds a 16-bit quotient before it takes the floor.
        if op != "FloorDiv" or dtype.itemsize > 2:
            yield rounded(case(op, x, y), dtype)
        if dtype in FLOATS[2:]:
            x, y = edge_pairs(dtype)
            kept = abs(y) != np.finfo(dtype).max  # which gives subnormal quotients
            call = case(op, x[kept], y[kept])
            yield call if op == "FloorMod" else rounded(call, dtype)
    yield case("FloorDiv", [1.0, -1.0], [0.1, np.inf])
    yield case("DivNoNan", np.complex64([1, 1j]), np.complex64([0, 2]))


def power_rows(rng):
    for dtype in DTYPES:
        x, y = sample(rng, dtype, 2, 67)
        if dtype in INTEGERS:
            yield case("Pow", x, y & 63)
            yield case("Pow", x, np.array(-1).astype(dtype))
        else:
            yield rounded(case("Pow", x, y), dtype)
            yield rounded(case("Pow", x, np.array(2, dtype)), dtype)
        if dtype in FLOATS:
            yield rounded(case("Pow", *edge_pairs(dtype)), dtype)


def unary_rows(rng):
    for op, dtype in itertools.product(EXACT_UNARY + ROUNDED_UNARY, DTYPES):
        if op == "LogicalNot" and dtype != BOOL:
            continue
        compare = exact if op in EXACT_UNARY else rounded
        for shape in [(), (0, 2), (3, 67)]:
            yield compare(case(op, sample(rng, dtype, *shape)), dtype)
        if op in ("Erf", "Erfc") and dtype == np.float64:  # TensorFlow gives NaN for huge arguments
            yield compare(case(op, edges(dtype).clip(-30, 30)), dtype)
        elif dtype in REALS:
            yield compare(case(op, edges(dtype)), dtype)


def select_and_clip_rows(rng):
    for dtype in DTYPES:
        for shapes in [[(67,)] * 3, [(), (2, 3), (3,)], [(4, 1, 1), (), (2, 3)], [(2,), (3,), ()]]:
            branches = [sample(rng, dtype, *shape) for shape in shapes[1:]]
            yield case("SelectV2", sample(rng, BOOL, *shapes[0]), *branches)
        for low, high in [((), ()), ((67,), ()), ((), (67,)), ((67,), (67,)), ((1,), ())]:
            bounds = sample(rng, dtype, *low), sample(rng, dtype, *high)
            yield case("ClipByValue", sample(rng, dtype, 67), *bounds)
    yield case("ClipByValue", [np.nan, 1, 1], [0, np.nan, 0], [2, 2, np.nan])


def sum_rows(rng):
    for dtype in DTYPES:
        for count in [1, 2, 3, 7]:
            terms = tuple(abs(sample(rng, dtype, 3, 5)).astype(dtype) for _ in range(count))
            yield rounded(case("AddN", terms), dtype)
        yield case("BiasAdd", sample(rng, dtype, 2, 3, 4), sample(rng, dtype, 4))
    yield case("AddN", ([1, 2], [1, 2], [1]))
    value_shapes = [(3,), (2, 3), (2, 3, 3), (2, 3, 4, 3), (2, 3, 1, 2, 4), (0, 3)]
    for shape, layout, bias in itertools.product(value_shapes, ["NHWC", "NCHW"], [(3,), (1,), ()]):
        value = sample(rng, np.float32, *shape)
        yield case("BiasAdd", value, sample(rng, np.float32, *bias), data_format=layout)
    yield case("BiasAdd", [[1.0]], [1.0], data_format="CHWN")


def cast_rows(rng):
    for source, target in itertools.product(DTYPES, DTYPES):
        values = sample(rng, source, 67)
        if source in FLOATS + COMPLEXES and target in INTEGERS:
            values = (abs(values) * 20).astype(source)  # out of range is undefined
        yield case("Cast", values, DstT=target)
        if source in FLOATS and target in (BOOL, *FLOATS):
            yield case("Cast", edges(source), DstT=target)
            yield case("Cast", values, DstT=target, Truncate=True)
    yield case("Cast", sample(rng, np.complex128, 9), DstT=np.complex64, Truncate=True)
    yield case("Cast", np.complex64([1j, 1, 0]), DstT=BOOL)
    yield case("Cast", sample(rng, STRING, 2), DstT=np.float32)


def rows(rng):
    families = [binary_rows, division_rows, power_rows, unary_rows, select_and_clip_rows]
    for family in [*families, sum_rows, cast_rows]:
        yield from family(rng)
