"""Matrix products against NumPy."""

import itertools

import numpy as np
import pytest

from tests.support.cases import NUMBERS, case, run, sample
from tests.support.oracles import VIEWS, assert_close, unchanged, widen

DTYPES = [dtype for dtype in NUMBERS if dtype != np.int8]
# Rows, depth and columns: past each block size, and products with vectors.
SIZES = [
    (1, 1, 1),
    (4, 4, 4),
    (32, 32, 32),
    (13, 259, 35),
    (270, 33, 41),
    (7, 5, 1030),
    (1, 300, 270),
    (270, 300, 1),
    (1, 17000, 1),
    (40, 1, 40),
    (3, 0, 2),
    (0, 3, 2),
]


def check(op, a, b, left, right, **attrs):
    """`left` and `right` are what the attrs make of `a` and `b`."""
    left, right = widen(left), widen(right)
    [got] = run(case(op, a, b, **attrs), unchanged)
    assert_close(got, left @ right, a.dtype, np.abs(left) @ np.abs(right))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_layout(dtype):
    rng = np.random.default_rng(5)
    for rows, depth, columns in SIZES:
        left, right = sample(rng, dtype, rows, depth), sample(rng, dtype, depth, columns)
        lefts, rights = ([view(side) for view in VIEWS] for side in (left, right))
        mixed = [(lefts[0], rights[1]), (lefts[1], rights[0])]
        for a, b in [*zip(lefts, rights, strict=True), *mixed]:
            check("BatchMatMulV2", a, b, a, b)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_every_edge_of_a_tile(dtype):
    rng = np.random.default_rng(6)
    for rows, columns in itertools.product(range(1, 16), range(1, 35)):
        a, b = sample(rng, dtype, rows, 3), sample(rng, dtype, 3, columns)
        check("MatMul", a, b, a, b)


@pytest.mark.parametrize(("first", "second"), list(itertools.product((False, True), repeat=2)))
@pytest.mark.parametrize(("dtype", "size"), [("float32", 512), ("complex64", 131)])
def test_matmul_transposes_and_the_batched_op_conjugates(dtype, size, first, second):
    a, b = sample(np.random.default_rng(7), dtype, 2, size, size)
    left, right = a.T if first else a, b.T if second else b
    check("MatMul", a, b, left, right, transpose_a=first, transpose_b=second)
    left, right = left.conj() if first else a, right.conj() if second else b
    check("BatchMatMulV2", a, b, left, right, adj_x=first, adj_y=second)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5, 3, 4), (4, 2)),
        ((3, 4), (5, 4, 2)),
        ((2, 1, 3, 4), (5, 4, 2)),
        ((0, 3, 4), (1, 4, 2)),
        ((700, 9, 9), (700, 9, 9)),
        ((3, 1, 1, 40), (2, 40, 50)),
        ((2, 50, 40), (3, 1, 40, 1)),
        ((3, 300, 40), (1, 40, 70)),
    ],
    ids=str,
)
def test_batches_broadcast(left, right):
    rng = np.random.default_rng(8)
    for view in (*VIEWS, lambda array: array.mT.copy().mT):
        a, b = view(sample(rng, "float32", *left)), view(sample(rng, "float32", *right))
        check("BatchMatMulV2", a, b, a, b)


def test_special_values_stay_in_their_row_and_column():
    a, b = np.ones((7, 5), np.float32), np.ones((5, 11), np.float32)
    a[2, 3], b[3, 10], b[0, 4] = np.inf, 0, np.nan
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None] * b).sum(1)
    assert_close(run(case("MatMul", a, b))[0], expected, np.float32, 0)


@pytest.mark.parametrize(
    ("op", "left", "right", "words"),
    [
        ("MatMul", (2, 3), (2, 3), r"MatMul.*\(2, 3\) and \(2, 3\).*inner dimensions"),
        ("MatMul", (3,), (3, 2), "fewer than two"),
        ("MatMul", (1, 2, 2), (2, 2), "more than two"),
        ("BatchMatMulV2", (2, 1, 1), (3, 1, 1), "do not broadcast"),
    ],
)
def test_errors(op, left, right, words):
    with pytest.raises(ValueError, match=words):
        run(case(op, np.ones(left), np.ones(right)))
