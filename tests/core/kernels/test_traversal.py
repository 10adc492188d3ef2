"""Elementwise results do not depend on layout, size or position."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tfbuf
from tests.support.layouts import random_layout

DTYPES = [np.uint8, np.float16, np.float32, np.int64, np.complex128]


def execute(op, *inputs):
    return tfbuf.execute(op, *(tfbuf.asarray(x, copy=False) for x in inputs)).numpy()


@settings(max_examples=200)
@given(
    arrays.mutually_broadcastable_shapes(num_shapes=3, max_dims=5, min_side=0, max_side=6),
    st.sampled_from(DTYPES),
    st.integers(0, 2**32),
)
def test_small_broadcasts(shapes, dtype, seed):
    rng = np.random.default_rng(seed)
    condition = random_layout(rng, bool, shapes.input_shapes[0])
    x, y = (random_layout(rng, dtype, shape) for shape in shapes.input_shapes[1:])
    np.testing.assert_array_equal(execute("Sub", x, y), np.subtract(x, y), strict=True)
    expected = np.where(condition, x, y)
    np.testing.assert_array_equal(execute("SelectV2", condition, x, y), expected, strict=True)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((70001,), (70001,)),
        ((70001,), ()),
        ((259, 261), (259, 261)),
        ((259, 261), (261,)),
        ((259, 1), (1, 261)),
        ((3, 20011), (3, 1)),
        ((20011, 3), (3,)),
        ((20011, 2), (20011, 1)),
        ((5003, 3, 3), (5003, 1, 3)),
        ((7, 67, 5, 33), (67, 1, 33)),
        ((2, 1) * 7, (1, 2) * 7),
    ],
)
def test_large_broadcasts(first, second):
    rng = np.random.default_rng(5)
    for dtype in DTYPES * 2:
        x, y = random_layout(rng, dtype, first), random_layout(rng, dtype, second)
        assert np.array_equal(execute("Sub", x, y), x - y), (dtype, x.strides, y.strides)
        assert np.array_equal(execute("Equal", y, x), y == x), (dtype, x.strides, y.strides)


@pytest.mark.parametrize("op", ["Exp", "Expm1", "Log", "Log1p", "Sin", "Cos", "Tanh", "Sigmoid"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_vector_maths_ignores_position_and_neighbours(op, dtype):
    rng = np.random.default_rng(6)
    x = (5 * rng.standard_normal(20011)).astype(dtype)
    expected = execute(op, x)
    for view in [slice(1, None), slice(None, None, -3), *(slice(7, end) for end in range(8, 42))]:
        np.testing.assert_array_equal(execute(op, x[view]), expected[view])
    assert execute(op, np.broadcast_to(abs(x[0]), 37)).tolist() == [execute(op, abs(x))[0]] * 37
    x[::2] = rng.choice([np.inf, -np.inf, np.nan, 0, 6e4], x[::2].size)
    np.testing.assert_array_equal(execute(op, x)[1::2], expected[1::2])


@pytest.mark.parametrize("layout", [np.asarray, np.transpose])
def test_a_failure_in_any_chunk_is_reported(layout):
    divisor = np.ones((300, 300), np.int32)
    divisor[-1, -1] = 0
    with pytest.raises(ValueError, match="division by zero"):
        execute("FloorDiv", np.ones_like(divisor), layout(divisor))


@pytest.mark.parametrize("side", [4, 300])
def test_a_destination_that_overlaps_itself_is_read_before_it_is_written(side):
    memory = np.arange(2.0 * side - 1)
    windows = tfbuf.asarray(np.lib.stride_tricks.as_strided(memory, (side, side), (8, 8)))
    windows += 1
    np.testing.assert_array_equal(memory, np.arange(1, 2 * side))


@pytest.mark.parametrize("shape", [(), (5,), (4, 4), (3, 1, 7), (1001, 3), (259, 261)])
def test_the_destination_may_be_an_input_of_any_layout(shape):
    rng = np.random.default_rng(8)
    for dtype in DTYPES * 3:
        x, y = random_layout(rng, dtype, shape), random_layout(rng, dtype, shape[-1:])
        expected = np.subtract(x, y)
        tensor = tfbuf.asarray(x, copy=False)
        tensor -= tfbuf.asarray(y)
        np.testing.assert_array_equal(x, expected)
