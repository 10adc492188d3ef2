"""The array ops against NumPy: values, which results are views, and errors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

import tfbuf
from tests.support.cases import ALL_DTYPES, LAYOUTS, STRING, arguments, case, compact, run, sample

HUGE = 2**62


def zeros(x):
    return np.full(x.shape, b"", STRING) if x.dtype == STRING else np.zeros_like(x)


def padded(x):
    result = zeros(np.empty((5, 5, 9), x.dtype))
    result[1:, 2:3, :6] = x
    return result


def views_of(x):
    """Cases with their results, for `x` of shape (4, 1, 6)."""
    yield case("Identity", x), [x]
    yield case("StopGradient", x), [x]
    yield case("IdentityN", (x,)), [x]
    yield case("Reshape", x, [2, 2, -1]), [x.reshape(2, 2, 6)]
    yield case("ExpandDims", x, -1), [x[..., None]]
    yield case("Squeeze", x), [x[:, 0]]
    yield case("Transpose", x, [2, 0, 1]), [x.transpose(2, 0, 1)]
    yield case("BroadcastTo", x, [2, 4, 3, 6]), [np.broadcast_to(x, (2, 4, 3, 6))]
    yield case("Slice", x, [1, 0, 2], [2, -1, 3]), [x[1:3, :, 2:5]]
    yield case("StridedSlice", x, [3], [0], [-2]), [x[3:0:-2]]
    yield case("Split", -1, x, num_split=3), np.split(x, 3, -1)
    yield case("Unpack", x, num=4), list(x)


def copies_of(x):
    on, off = x[0, 0, 0, ...], x[0, 0, 1, ...]
    indices = np.int32([[3, 0], [1, 1]])
    per_row = np.int64([[5, 0], [1, 1], [2, 4], [3, 0]])
    yield case("Shape", x), [np.int32(x.shape)]
    yield case("Size", x, out_type=np.int64), [np.int64(24)]
    yield case("Rank", x), [np.int32(3)]
    yield case("Fill", [3, 17], on), [np.broadcast_to(on, (3, 17))]
    yield case("ZerosLike", x), [zeros(x)]
    if x.dtype != STRING:
        yield case("OnesLike", x), [np.ones_like(x)]
    yield case("ConcatV2", (x, x[..., :0], x[..., :1]), 2), [np.concatenate([x, x[..., :1]], 2)]
    yield case("Pack", (x, x[::-1]), axis=-1), [np.stack([x, x[::-1]], -1)]
    yield case("Tile", x, [2, 3, 2]), [np.tile(x, (2, 3, 2))]
    yield case("Pad", x, [[1, 0], [2, 2], [0, 3]]), [padded(x)]
    yield case("GatherV2", x, indices, 0), [x[indices]]
    yield case("GatherV2", x, indices, 2), [x[..., indices]]
    yield (
        case("GatherV2", x, per_row, 2, batch_dims=1),
        [np.take_along_axis(x, per_row[:, None], 2)],
    )
    yield (
        case("OneHot", indices, 3, on, off, axis=1),
        [np.where(indices[:, None] == np.arange(3)[:, None], on, off)],
    )


def assert_gives(call, expected, layout=compact):
    for got, wanted in zip(run(call, layout), expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), call
        assert np.array_equal(got, wanted), call


def tensors_from(call, make_tensor):
    inputs, attrs = arguments(call, make_tensor, np.dtype)
    outputs = tfbuf.execute(call.op, *inputs, **attrs)
    return outputs if isinstance(outputs, tuple) else (outputs,)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ALL_DTYPES, ids=str)
def test_values(dtype, layout):
    x = sample(np.random.default_rng(0), dtype, 4, 1, 6)
    for call, expected in [*views_of(x), *copies_of(x)]:
        assert_gives(call, expected, layout)


def test_broadcast_inputs():
    x = np.broadcast_to(np.arange(6.0), (4, 1, 6))
    for call, expected in [*views_of(x), *copies_of(x)]:
        assert_gives(call, expected, tfbuf.asarray)


@pytest.mark.parametrize("writeable", [True, False])
def test_views_share_memory_and_keep_the_read_only_flag(writeable):
    x = np.arange(48.0).reshape(4, 1, 12)[::-1, :, ::2]
    x.flags.writeable = writeable
    for call, expected in views_of(x):
        for output, wanted in zip(tensors_from(call, tfbuf.asarray), expected, strict=True):
            assert output.data_ptr() == wanted.ctypes.data, call
            assert output.readonly == (not writeable or call.op == "BroadcastTo"), call


def test_other_results_are_new_and_writable():
    x = np.arange(24.0).reshape(4, 1, 6)
    x.flags.writeable = False
    unchanged = [case("Tile", x, [1, 1, 1]), case("Pad", x, [[0, 0]] * 3), case("Pack", (x,))]
    for call in [*unchanged, *(call for call, _ in copies_of(x))]:
        (output,) = tensors_from(call, tfbuf.asarray)
        assert not output.readonly and not np.shares_memory(output.numpy(), x), call


def test_reshape_copies_only_when_strides_cannot_do():
    x = np.arange(24).reshape(4, 6).T
    for shape, is_view in [((2, 3, 4), True), ((6, 2, 2), True), ((24,), False), ((3, 8), False)]:
        (output,) = tensors_from(case("Reshape", x, list(shape)), tfbuf.asarray)
        assert np.array_equal(output.numpy(), x.reshape(shape))
        assert (output.data_ptr() == x.ctypes.data) == is_view


@pytest.mark.parametrize("layout", LAYOUTS)
def test_bitcast(layout):
    x = sample(np.random.default_rng(0), np.int32, 5, 2)
    for dtype, shape in [(np.uint32, (5, 2)), (np.uint8, (5, 2, 4)), (np.int64, (5,))]:
        assert_gives(case("Bitcast", x, type=dtype), [x.view(dtype).reshape(shape)], layout)
    source = layout(x)
    assert tfbuf.execute("Bitcast", source, type=tfbuf.uint8).data_ptr() == source.data_ptr()


@given(st.data(), array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5))
def test_strided_slice_is_basic_indexing(data, shape):
    x = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    key = np.index_exp[data.draw(basic_indices(shape, allow_newaxis=True))]
    slices = [entry if isinstance(entry, slice) else slice(0, 0) for entry in key]

    def mask(flags):
        return sum(flag << position for position, flag in enumerate(flags))

    call = case(
        "StridedSlice",
        x,
        [k if isinstance(k, int) else s.start or 0 for k, s in zip(key, slices, strict=True)],
        [entry.stop or 0 for entry in slices],
        [entry.step or 1 for entry in slices],
        begin_mask=mask(entry.start is None for entry in slices),
        end_mask=mask(entry.stop is None for entry in slices),
        ellipsis_mask=mask(entry is ... for entry in key),
        new_axis_mask=mask(entry is None for entry in key),
        shrink_axis_mask=mask(isinstance(entry, int) for entry in key),
    )
    assert_gives(call, [x[key]])


@pytest.mark.parametrize(
    ("dtype", "bounds"),
    [
        ("int8", (127, -128, -100)),
        ("int8", (-128, 127, 1)),
        ("int16", (-5, 300, 7)),
        ("int32", (4, 4, -1)),
        ("int64", (-(2**63), 2**63 - 1, HUGE)),
        ("uint16", (1, 65535, 40000)),
        ("uint32", (0, 2**32 - 1, 2**31)),
        ("uint64", (5, 2**64 - 1, 2**63)),
        ("float16", (3, -40, -2)),
        ("bfloat16", (0, 50, 3)),
        ("float32", (-7, 1000, 3)),
        ("float64", (0, 0, 1)),
    ],
)
def test_range(dtype, bounds):
    assert_gives(case("Range", *np.array(bounds, dtype)), [np.array(range(*bounds), dtype)])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_large_gather(axis, layout):
    rng = np.random.default_rng(0)
    x = sample(rng, np.float32, 31, 37, 41)
    indices = rng.integers(31, size=(9, 21), dtype=np.int16)
    assert_gives(case("GatherV2", x, indices, axis), [x.take(indices, axis)], layout)


def test_large_joins():
    x = sample(np.random.default_rng(0), np.int16, 401, 503)
    assert_gives(case("ConcatV2", (x, x), 1), [np.hstack([x, x])])
    assert_gives(case("Pack", (x, -x), axis=2), [np.dstack([x, -x])])
    assert_gives(case("Tile", x, [2, 3]), [np.tile(x, (2, 3))])
    assert_gives(case("Pad", x, [[400, 1], [2, 500]]), [np.pad(x, [[400, 1], [2, 500]])])


def test_the_highest_rank():
    x = tfbuf.execute("Fill", compact(np.int32([1] * 253 + [2])), compact(np.array(1.0)))
    tiled = tfbuf.execute("Tile", x, compact(np.int32([3] + [1] * 253)))
    assert tfbuf.execute("Squeeze", tiled).tolist() == [[1, 1]] * 3
    zero, zeros = compact(np.array(0, np.int32)), compact(np.int32([0]))
    for op, inputs, attrs in [
        ("ExpandDims", [x, zero], {}),
        ("Pack", [[x]], {}),
        ("GatherV2", [x, compact(np.int32([[0]])), zero], {}),
        ("StridedSlice", [x, zeros, zeros, zeros], {"new_axis_mask": 1}),
    ]:
        with pytest.raises(ValueError, match=rf"{op}.*rank 255"):
            tfbuf.execute(op, *inputs, **attrs)


X = np.zeros((2, 3), np.float32)
EMPTY = np.empty((0, HUGE), np.uint8)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (case("GatherV2", X, [0, 2], 0), IndexError, r"index 2, .* axis 0 of shape \(2, 3\)"),
        (case("GatherV2", X, [-1], 1), IndexError, "index -1"),
        (case("GatherV2", X, np.int64([HUGE]), 1), IndexError, str(HUGE)),
        (case("GatherV2", X, [[0]], 1, batch_dims=1), ValueError, r"\(2, 3\) .* \(1, 1\)"),
        (case("Slice", X, [0, 2], [1, 2]), IndexError, "begin 2 and size 2"),
        (case("Slice", X, np.int64([0, 1]), np.int64([1, 2**63 - 1])), IndexError, "axis 1"),
        (case("StridedSlice", X, [-3], [0], [1], shrink_axis_mask=1), IndexError, "index -3"),
        (case("StridedSlice", X, [0] * 3, [1] * 3, [1] * 3), IndexError, "3 indices"),
        (case("StridedSlice", X, [0], [1], [0]), ValueError, "zero"),
        (case("Reshape", X, [4]), ValueError, r"\(2, 3\) to \(4,\)"),
        (case("Reshape", X[:0], np.int64([0, 2**32 + 1, 2**32 + 1, -1])), ValueError, "cannot"),
        (case("Reshape", X, np.int64([HUGE, HUGE])), ValueError, "overflows"),
        (case("Squeeze", X, squeeze_dims=[1]), ValueError, "axis 1"),
        (case("ExpandDims", X, 3), ValueError, "axis 3"),
        (case("Transpose", X, [0]), ValueError, "perm"),
        (case("ConcatV2", (X, X.T), 0), ValueError, r"\(2, 3\) .* \(3, 2\)"),
        (case("ConcatV2", (EMPTY, EMPTY), 1), ValueError, "overflows"),
        (case("Pack", (X, X[0])), ValueError, r"\(2, 3\) .* \(3,\)"),
        (case("Split", 1, X, num_split=2), ValueError, "2 parts"),
        (case("Unpack", X, num=0), ValueError, "0 parts"),
        (case("Tile", X, np.int64([HUGE, 1])), ValueError, "overflows"),
        (case("Pad", X, np.int64([[HUGE, HUGE], [0, 0]])), ValueError, "overflows"),
        (case("Pad", X, [[0, -1], [0, 0]]), ValueError, "negative"),
        (case("Fill", np.int64([2**55]), 1.0), MemoryError, "memory"),
        (case("Size", np.broadcast_to(X, (2**30, 2, 3))), ValueError, "int64"),
        (case("Range", *np.int64([-HUGE * 2, HUGE, 1])), ValueError, "cannot count"),
        (case("Range", 0.0, 1.0, 0.0), ValueError, "steps of 0"),
        (case("OneHot", [0], -1, 1, 0), ValueError, "depth -1"),
    ],
    ids=lambda value: getattr(value, "op", ""),
)
def test_errors_name_the_op_and_the_fault(call, kind, message):
    with pytest.raises(kind, match=f"{call.op}.*{message}"):
        run(call, tfbuf.asarray)
