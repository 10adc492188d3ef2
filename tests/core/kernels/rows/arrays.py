"""Cases for the ops that move elements without computing on them."""

import itertools

import numpy as np

from tests.support.cases import (
    ALL_DTYPES,
    BOOL,
    FLOATS,
    INTEGERS,
    NUMBERS,
    STRING,
    case,
    sample,
    special_values,
)

SHAPES = [(), (0,), (1,), (5,), (1, 1), (2, 0, 3), (3, 1, 4), (2, 3, 1, 2, 2)]
MASKS = ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"]


def counting(*shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)


def one_of_each(x, scalar, index):
    """For `x` of shape (4, 1, 6), with indices of type `index`."""
    for op in ["Identity", "StopGradient", "Rank", "Squeeze", "ZerosLike", "OnesLike"]:
        yield case(op, x)
    for shape in [x.shape, [None] * x.ndim, None, [*x.shape, 1], [9] * x.ndim]:
        yield case("EnsureShape", x, shape=shape)
    yield case("IdentityN", (x, scalar, index([1, 2])))
    yield case("Shape", x, out_type=index)
    yield case("Size", x, out_type=index)
    yield case("Reshape", x, index([3, -1]))
    yield case("ExpandDims", x, index(-2))
    yield case("Transpose", x, index([2, 0, 1]))
    yield case("BroadcastTo", x, index([2, 4, 3, 6]))
    yield case("Fill", index([3, 17]), scalar)
    yield case("ConcatV2", (x, x[..., :1], x[..., :0], x), index(-1))
    yield case("Pack", (x, x[::-1]), axis=2)
    yield case("Unpack", x, num=6, axis=-1)
    yield case("Split", 2, x, num_split=3)
    yield case("Slice", x, index([1, 0, 2]), index([2, -1, 3]))
    yield case("StridedSlice", x, index([3, 0, 1]), index([0, 1, 9]), index([-2, 1, 2]))
    yield case("GatherV2", x, index([[3, 0], [1, 1]]), index(0))
    yield case("GatherV2", x, index([5, 0, 2]), index(2))
    yield case("Tile", x, index([2, 3, 2]))
    yield case("Pad", x, index([[1, 0], [2, 2], [0, 3]]))
    yield case("OneHot", index([[0, 2], [-1, 3]]), 3, scalar, x[0, 0, 0, ...], axis=1)


def dtypes(rng):
    for dtype, index in itertools.product(ALL_DTYPES, [np.int32, np.int64]):
        yield from one_of_each(sample(rng, dtype, 4, 1, 6), sample(rng, dtype), index)
    for dtype in FLOATS:
        x = np.resize(special_values(dtype), (4, 1, 6))
        yield from one_of_each(x, np.array(-0.0, dtype), np.int32)
    for index in [np.int8, np.int16, np.uint8, np.float32]:
        yield case("Reshape", counting(4), index([2, 2]))
        yield case("StridedSlice", counting(4), index([1]), index([4]), index([2]))
        yield case("GatherV2", counting(4), index([3, 1]), 0)
        yield case("OneHot", np.array([1, 200]).astype(index), 300, 1.0, 0.0)
    for source, target in itertools.product([BOOL, STRING, *NUMBERS], repeat=2):
        ratio = max(target.itemsize // source.itemsize, 1)
        yield case("Bitcast", sample(rng, source, 3, ratio), type=target)
    for shape in [(), (3,), (0, 3), (0, 2), (2,)]:
        yield case("Bitcast", counting(*shape), type=np.float64)
        yield case("Bitcast", counting(*shape), type=np.uint8)


def axes_of_edge_shapes(rng):
    for shape in SHAPES:
        x = counting(*shape)
        rank = len(shape)
        for op in ["Identity", "Shape", "Size", "Rank", "Squeeze", "ZerosLike", "OnesLike"]:
            yield case(op, x)
        yield case("Fill", list(shape), 2.5)
        yield case("Transpose", x, rng.permutation(rank))
        yield case("Transpose", x, rng.permutation(rank) - rank)
        for other in SHAPES:
            yield case("BroadcastTo", x, list(other))
            yield case("Pack", (x, counting(*other)))
            yield case("ConcatV2", (x, counting(*other)), 0)
        for target in [[], [-1], [1, -1], [-1, 2], [0, -1], [-1, 3, 0], [-1, -1], [-2], [0], [5]]:
            yield case("Reshape", x, target)
        for _ in range(6):
            yield case("Tile", x, rng.integers(0, 4, rank))
            yield case("Pad", x, rng.integers(0, 3, (rank, 2)))
            yield case("Slice", x, rng.integers(0, 2, rank), rng.integers(-1, 2, rank))
        for axis in range(-rank - 2, rank + 2):
            yield case("ExpandDims", x, axis)
            yield case("Squeeze", x, squeeze_dims=[axis])
            yield case("ConcatV2", (x, x + 1, x), axis)
            yield case("Pack", (x,), axis=axis)
            yield case("Pack", (x, x + 1, x), axis=axis)
            yield case("OneHot", rng.integers(-1, 4, shape), 3, 1.0, -1.0, axis=axis)
            for indices in [0, [], [0, 0], [[1], [0]], [-1], [5]]:
                yield case("GatherV2", x, indices, axis)
            for count in range(1, 5):
                yield case("Unpack", x, num=count, axis=axis)
                yield case("Split", axis, x, num_split=count)


def strided_slices(rng):
    for _ in range(600):
        x = counting(*rng.integers(0, 6, rng.integers(5)))
        length = int(rng.integers(x.ndim + 2))
        begin, end = rng.integers(-6, 7, (2, length))
        strides = rng.choice([-3, -1, 1, 1, 1, 2], length)
        masks = {name: int(rng.integers(2 << length)) for name in MASKS if rng.random() < 0.4}
        yield case("StridedSlice", x, begin, end, strides, **masks)
    x = counting(4)
    extremes = np.int64([[-(2**63)], [-1], [0], [2**63 - 1]])
    for begin, end, stride in itertools.product(extremes, repeat=3):
        yield case("StridedSlice", x, begin, end, stride)
    for length in [31, 32]:
        yield case("StridedSlice", x, *[[1] * length] * 3, new_axis_mask=2**31 - 1)
    yield case("StridedSlice", x, [0], [1], [0], new_axis_mask=1)
    yield case("StridedSlice", x, [2], [1], [1], begin_mask=-1)
    yield case("StridedSlice", x, [0], [1], [1], begin_mask=2**32)
    yield case("StridedSlice", x, [0], [1, 1], [1])
    yield case("StridedSlice", x, 0, 1, 1)


def batched_gathers(rng):
    params = counting(2, 3, 4, 5)
    for shape in [(2,), (3,), (2, 3), (2, 6), (2, 3, 2), (2, 3, 0), (2, 3, 4, 1)]:
        for axis, batch_dims in itertools.product(range(-1, 4), range(-len(shape) - 1, 5)):
            yield case("GatherV2", params, rng.integers(3, size=shape), axis, batch_dims=batch_dims)
    yield case("GatherV2", params, [[0], [3]], 1, batch_dims=1)


def ranges(rng):
    for dtype in INTEGERS + FLOATS:
        for bounds in [(0, 5, 1), (3, 100, 7), (9, 2, -2), (4, 4, 1), (0, 3, 0), (3, 0, 1)]:
            yield case("Range", *np.array(bounds).astype(dtype))
    for dtype in [np.int32, np.int64]:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        for bounds in [(low, high, high // 2), (high, low, low), (high - 2, high, 1)]:
            yield case("Range", *np.array(bounds, dtype))
    for dtype in FLOATS:
        fixed = [(0.1, 100, 0.1), (0, 5000, 1), (-0.0, 1, 1), (1, 0, -0.3), (0, 1, np.inf)]
        fixed += [(0, np.inf, 1), (0, np.nan, 1), (np.nan, 1, 1), (0, 1, np.nan)]
        drawn = rng.uniform([-9, 0, 0.01], [0, 9, 1], (20, 3))
        for bounds in [*fixed, *drawn]:
            yield case("Range", *np.array(bounds).astype(dtype))
    yield case("Range", 0.0, 1e30, 1.0)


def malformed_arguments(rng):
    x = counting(2)
    for wrap in [lambda n: n, lambda n: [n], lambda n: [[n]], lambda n: [n, n], lambda n: []]:
        yield case("Reshape", x, wrap(2))
        yield case("ExpandDims", x, wrap(1))
        yield case("Transpose", x, wrap(0))
        yield case("BroadcastTo", x, wrap(2))
        yield case("Fill", wrap(3), 1.0)
        yield case("Fill", [3], wrap(1))
        yield case("Range", wrap(0), 3, 1)
        yield case("ConcatV2", (x, x), wrap(0))
        yield case("Split", wrap(0), x, num_split=2)
        yield case("Slice", x, wrap(1), wrap(1))
        yield case("GatherV2", x, [1], wrap(0))
        yield case("Tile", x, wrap(2))
        yield case("Pad", x, wrap(1))
        yield case("OneHot", [0], wrap(2), 1, 0)
        yield case("OneHot", [0], 2, wrap(1), 0)
        yield case("OneHot", [0], 2, 1, wrap(0))
    for begin, size in [(2, 0), (3, -1), (-1, 1), (1, -2), (1, 2)]:
        yield case("Slice", x, np.int64([begin]), np.int64([size]))
    for dims in [[-1], [2**40, 2**40], [1] * 255]:
        yield case("Fill", np.int64(dims), 1.0)
        yield case("BroadcastTo", 1.0, np.int64(dims))
        yield case("Reshape", 1.0, np.int64(dims))
    yield case("Fill", np.int64([2**50]), 1.0)
    yield case("Shape", np.zeros((0, 2**32), np.float32))
    yield case("Shape", x, out_type=np.float32)
    yield case("Transpose", counting(2, 3), [0, 0])
    yield case("Squeeze", counting(1, 2, 1), squeeze_dims=[0, 0, -1])
    yield case("ConcatV2", (counting(0, 3), counting(2, 2)), 0)
    yield case("ConcatV2", (x,), 0)
    yield case("Split", 0, x, num_split=0)
    yield case("Unpack", counting(0, 2), num=0)
    yield case("Tile", x, [-1])
    yield case("Pad", x, [[-1, 0]])
    yield case("Pad", x, np.int64([[2**62, 2**62]]))
    yield case("OneHot", [0], -1, 1, 0)
    yield case("OneHot", [0], 0, 1, 0)


def rows(rng):
    yield from dtypes(rng)
    yield from axes_of_edge_shapes(rng)
    yield from strided_slices(rng)
    yield from batched_gathers(rng)
    yield from ranges(rng)
    yield from malformed_arguments(rng)
