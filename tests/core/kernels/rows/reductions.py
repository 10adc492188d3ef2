"""Reductions, searches, running sums, matrix products and softmax."""

import itertools

import numpy as np

from tests.support.cases import (
    BOOL,
    COMPLEXES,
    FLOATS,
    INTEGERS,
    NUMBERS,
    case,
    sample,
    special_values,
)

REALS = INTEGERS + FLOATS
FOLDS = {"Sum": NUMBERS, "Mean": NUMBERS, "Prod": NUMBERS, "Max": REALS, "Min": REALS}
FOLDS |= {"All": [BOOL], "Any": [BOOL]}
CROSS_ENTROPY = "SparseSoftmaxCrossEntropyWithLogits"
# TensorFlow computes some of these in 16 bits, and in another order.
TOLERANCES = {"float16": 2e-2, "bfloat16": 2e-1, "float32": 2e-5, "complex64": 2e-5}


def close(call):
    dtype = call.inputs[0].dtype
    tolerance = TOLERANCES.get(dtype.name, 1e-12)
    return call.within(tolerance, tolerance) if dtype in FLOATS + COMPLEXES else call


def pairs(dtype):
    """Rows of two. The largest floats are left out, as their sums overflow in some precisions."""
    values = special_values(dtype)
    if dtype in FLOATS:
        with np.errstate(invalid="ignore"):
            values = values[~np.isfinite(values) | (np.abs(values.astype(float)) < 10)]
    return np.array(list(itertools.product(values, values)), dtype)


def folds(rng):
    for op, dtypes in FOLDS.items():
        for dtype in dtypes:
            for axes in ([], 0, -1, [0, 2], [2, 1, 0], np.int64([1])):
                yield close(case(op, sample(rng, dtype, 3, 2, 5), axes))
            yield close(case(op, sample(rng, dtype, 3, 37), 0, keep_dims=True))
            yield close(case(op, sample(rng, dtype, 3, 37), 1, keep_dims=True))
            for shape, axes in [((), []), ((0,), 0), ((0, 3), 0), ((0, 3), 1), ((1, 1), [0, 1])]:
                yield case(op, sample(rng, dtype, *shape), axes)
            if dtype not in COMPLEXES:
                yield case(op, pairs(dtype), 1).within(atol=1e-4 * (dtype in FLOATS))
        matrix = sample(rng, dtypes[-1], 2, 3)
        for axes in ([[0], [1]], 2, -3, [0, 0], [0, -2], np.int64(2**40), 0.0):
            yield close(case(op, matrix, axes))
        yield case(op, sample(rng, dtypes[-1]), 0)
    yield case("Sum", [-0.0], 0)
    yield case("Sum", [-0.0, -0.0], 0)
    yield case("Mean", np.complex64([complex(np.inf, 1), 1]), 0)
    yield case("Sum", [True], 0)
    yield case("Max", np.complex64([1]), 0)


def searches(rng):
    for op in ("ArgMax", "ArgMin"):
        for dtype in (BOOL, *REALS):
            for axis in (0, 1, -1, np.int64(1)):
                yield case(op, sample(rng, dtype, 3, 40, 35), axis)
            edges = special_values(dtype)
            edges = np.array(list(itertools.product(edges, edges)), dtype)
            yield case(op, edges, 1)
            yield case(op, edges.T, 0, output_type=np.int32)
        for shape, axis in [((), 0), ((0,), 0), ((0, 0), 1), ((0, 2), 1), ((2,), [0]), ((2,), 1)]:
            yield case(op, sample(rng, "float32", *shape), axis)
        for output_type in (np.int16, np.uint16, np.int8):
            yield case(op, sample(rng, "float32", 9, 4), 0, output_type=output_type)


def running_sums(rng):
    for dtype in NUMBERS:
        for axis, exclusive, reverse in itertools.product((0, -1), (False, True), (False, True)):
            x = sample(rng, dtype, 4, 11)
            yield close(case("Cumsum", x, axis, exclusive=exclusive, reverse=reverse))
    yield case("Cumsum", pairs(np.dtype("float32")), np.int64(1))
    for shape, axis in [((), 0), ((0,), 0), ((2, 0), 0), ((2,), [0]), ((2,), -2)]:
        yield case("Cumsum", sample(rng, "float32", *shape), axis)


def products(rng):
    for dtype in (BOOL, *NUMBERS):
        for first, second in itertools.product((False, True), repeat=2):
            left = (7, 5) if first else (5, 7)
            right = (19, 7) if second else (7, 19)
            a, b = sample(rng, dtype, *left), sample(rng, dtype, *right)
            yield close(case("MatMul", a, b, transpose_a=first, transpose_b=second))
            x, y = sample(rng, dtype, 2, 1, *left), sample(rng, dtype, 3, *right)
            yield close(case("BatchMatMulV2", x, y, adj_x=first, adj_y=second))
    shapes = [(2,), (2, 2), (2, 0), (0, 2), (1, 2), (2, 1), (0, 2, 2), (1, 2, 2), (3, 2, 2)]
    for op in ("MatMul", "BatchMatMulV2"):
        for left, right in itertools.product(shapes, repeat=2):
            yield close(case(op, sample(rng, "float32", *left), sample(rng, "float32", *right)))
        edges = np.array([0, 1, -2, np.inf, -np.inf, np.nan])
        yield close(case(op, edges[:, None], edges[None, :]))


def softmaxes(rng):
    for dtype in FLOATS:
        for op in ("Softmax", "LogSoftmax"):
            for shape in [(), (1,), (5,), (2, 0), (0, 2), (3, 37), (2, 3, 4)]:
                yield close(case(op, sample(rng, dtype, *shape)))
            yield close(case(op, pairs(dtype)))
        logits = sample(rng, dtype, 3, 11)
        for labels in ([0, 10, 4], np.int64([1, 1, 1]), [0, 11, 0], [0, -1, 0], [0], [[0] * 3], 0):
            yield close(case(CROSS_ENTROPY, logits, labels))
        yield close(case(CROSS_ENTROPY, pairs(dtype), [1] * len(pairs(dtype))))
    for shape, labels in [((0, 0), []), ((0, 2), []), ((1, 0), [0]), ((1,), [0]), ((1, 1), [0])]:
        yield close(case(CROSS_ENTROPY, sample(rng, "float32", *shape), labels))


def rows(rng):
    for family in (folds, searches, running_sums, products, softmaxes):
        yield from family(rng)
