"""A fused step gives what its ops give one by one, however its inputs are cut into tiles."""

import numpy as np
import pytest

import tfbuf
from tests.support.layouts import random_layout

DTYPES = [np.uint8, np.float16, np.float32, np.int64, np.complex128]


def chain(condition, x, y):
    difference = x - y
    return tfbuf.where(condition, difference, y + y), difference == x


def check(condition, x, y):
    fused = tfbuf.function(chain)
    tensors = [tfbuf.asarray(array, copy=False) for array in (condition, x, y)]
    assert "fused:" in str(fused.trace(*tensors))
    with np.errstate(all="ignore"):
        expected = np.where(condition, x - y, y + y), x - y == x
    for result, wanted in zip(fused(*tensors), expected, strict=True):
        assert np.array_equal(result.numpy(), wanted), (x.dtype, x.strides, y.strides)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((5, 7), (7,)),
        ((70001,), (70001,)),
        ((259, 261), (259, 261)),
        ((259, 261, 1), (259, 1, 1)),
        ((37, 9001), (9001,)),
        ((20011, 3), (3,)),
        ((3, 20011), (3, 1)),
        ((41, 43, 47), (41, 43, 47)),
        ((7, 67, 5, 33), (67, 1, 33)),
        ((2,) * 14, (1, 2) * 7),
    ],
)
def test_any_layouts(first, second):
    rng = np.random.default_rng(9)
    for dtype in DTYPES * 2:
        check(*map(random_layout, [rng] * 3, (bool, dtype, dtype), (first, first, second)))


def test_three_inputs_that_are_dense_along_different_axes():
    values = np.random.default_rng(10).standard_normal((33,) * 4, np.float32)
    check(*(np.moveaxis(array, 3, axis) for axis, array in enumerate([values > 0, values, values])))


def test_a_failure_in_any_tile_is_reported():
    exponents = np.ones((300, 300), np.int32)
    fused = tfbuf.function(lambda x: (x + x) ** x)
    fused(exponents.T)
    exponents[-1, -1] = -1
    with pytest.raises(ValueError, match="negative power"):
        fused(exponents.T)


def test_a_comparison_that_allows_any_shapes_is_left_alone():
    def differ(x, y):
        return ~tfbuf.execute("Equal", x, y, incompatible_shape_error=False)

    assert tfbuf.function(differ)(np.ones(2), np.ones(3)).tolist() is True
