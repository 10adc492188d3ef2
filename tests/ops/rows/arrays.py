"""Making, reshaping, joining and picking from tensors."""

import numpy as np

from tests.support.cases import BOOL, COMPLEXES, INTEGERS
from tests.support.op_rows import ALL_DTYPES, FLOATS, INEXACT, NUMPY_DTYPES, REALS, Row


def any_array(d, **limits):
    return d.array(ALL_DTYPES, **limits)


def any_dtype(d):
    return d.choice((None, *ALL_DTYPES))


def with_axis(d, min_dims=1):
    x = any_array(d, min_dims=min_dims)
    return x, d.axis(x.ndim)


def with_axes(d):
    x = any_array(d)
    return x, d.axes(x.ndim)


def range_bounds(d):
    start, stop = d.choice((0, -3, 1.5, 2**40)), d.integer(-9, 9)
    return start, start + stop, d.choice((1, 2, -1, 0.5, -0.3))


def cast_arguments(d):
    """Floats that an integer dtype cannot hold are undefined, so those are left out."""
    source = d.choice(NUMPY_DTYPES)
    target = d.choice((*COMPLEXES, BOOL) if source.kind == "c" else NUMPY_DTYPES)
    if source.kind == "f" and target.kind in "iu":
        return np.asarray(abs(d.array([source], special=False))), target
    return d.array([source]), target


def reshape_arguments(d):
    x = any_array(d)
    sizes = [x.shape[axis] for axis in d.order(x.ndim)]
    return x, d.choice(((x.size,), (-1,), (1, *sizes), (-1, *sizes[1:]), (2, -1)))


def expand_arguments(d):
    x, added = any_array(d), d.integer(0, 2)
    return x, d.order(x.ndim + added)[:added] if d.flag() else d.axis(x.ndim + 1)


def squeeze_arguments(d):
    x, axes = expand_arguments(d)
    return np.expand_dims(x, axes), -1 if x.ndim and d.flag() else axes


def move_arguments(d):
    x = any_array(d)
    count = d.integer(0, x.ndim)
    return x, d.order(x.ndim)[:count], d.order(x.ndim)[:count]


def broadcastable(d):
    shape = d.shape()
    return [any_array(d, shape=d.part_of(shape)) for _ in range(d.integer(1, 3))]


def concat_arguments(d):
    shape = list(d.shape(min_dims=1))
    axis = d.axis(len(shape))
    dtypes = d.choice((NUMPY_DTYPES, [d.choice(ALL_DTYPES)]))
    parts = []
    for _ in range(d.integer(1, 3)):
        shape[axis] = d.integer(0, 3)
        parts.append(d.array(dtypes, tuple(shape)))
    return parts, d.choice((axis, axis, None, 0))


def stack_arguments(d):
    shape = d.shape()
    dtypes = d.choice((NUMPY_DTYPES, [d.choice(ALL_DTYPES)]))
    return [d.array(dtypes, shape) for _ in range(d.integer(1, 3))], d.axis(len(shape) + 1)


def roll_arguments(d):
    x = any_array(d, min_dims=1)
    if d.flag():
        return x, (d.integer(-9, 9), 1), (d.axis(x.ndim), d.axis(x.ndim))
    return x, d.integer(-9, 9), d.choice((None, d.axis(x.ndim), tuple(range(x.ndim))))


def take_arguments(d):
    x, axis = with_axis(d)
    axis = d.choice((axis, axis, None))
    size = x.size if axis is None else x.shape[axis]
    return x, d.indices(min(size, 100), d.shape(max_dims=2), ["int64", "uint8", "int8"]), axis


def take_along_arguments(d):
    x, axis = with_axis(d)
    shape = [d.choice((size, 1)) for size in x.shape]
    shape[axis] = d.integer(0, 4)
    return x, d.indices(x.shape[axis], shape), axis


def repeat_arguments(d):
    x, axis = with_axis(d)
    if d.flag():
        return x, d.integer(0, 3), d.choice((axis, None))
    return x, d.indices(3, d.choice(((x.shape[axis],), (1,))), ["uint8", "uint32"]), axis


def diff_arguments(d):
    x = d.array(min_dims=1)
    axis = d.axis(x.ndim)
    shape = list(x.shape)
    shape[axis] = 2
    ends = [d.choice((None, d.array([x.dtype], tuple(shape)), d.array(REALS, ()))) for _ in "ab"]
    return x, axis, d.integer(1, 6), *ends


def diff(xp, x, axis, n, prepend, append):
    ends = {"prepend": prepend, "append": append}
    return xp.diff(x, axis=axis, n=n, **{key: end for key, end in ends.items() if end is not None})


def shape_and_dtype(xp, x):
    return list(x.shape), xp.zeros((), dtype=x.dtype)


CREATION = [
    *[
        Row(
            name,
            lambda xp, shape, dtype, name=name: getattr(xp, name)(shape, dtype=dtype),
            lambda d: (d.choice((d.shape(), 3, -1)), any_dtype(d)),
        )
        for name in ("zeros", "ones")
    ],
    *[
        Row(
            name,
            lambda xp, x, dtype, name=name: getattr(xp, name)(x, dtype=dtype),
            lambda d: (any_array(d), any_dtype(d)),
        )
        for name in ("zeros_like", "ones_like")
    ],
    Row(
        "empty",
        lambda xp, shape, dtype: shape_and_dtype(xp, xp.empty(shape, dtype=dtype)),
        lambda d: (d.shape(), any_dtype(d)),
    ),
    Row(
        "empty_like",
        lambda xp, x, dtype: shape_and_dtype(xp, xp.empty_like(x, dtype=dtype)),
        lambda d: (any_array(d), any_dtype(d)),
    ),
    Row(
        "full",
        lambda xp, shape, value, dtype: xp.full(shape, value, dtype=dtype),
        lambda d: (d.shape(), d.choice((7, True, 2.5, -0.0)), any_dtype(d)),
    ),
    Row(
        "full of an array",
        lambda xp, shape, value: xp.full(shape, value),
        lambda d: (shape := d.shape(), any_array(d, shape=d.part_of(shape))),
        standard=False,
    ),
    Row(
        "full_like",
        lambda xp, x, value: xp.full_like(x, value),
        lambda d: (d.array(INEXACT), d.choice((7, np.nan, -np.inf, -0.0))),
    ),
    Row("arange", lambda xp, *bounds: xp.arange(*bounds), range_bounds),
    Row(
        "arange to a stop",
        lambda xp, stop, dtype: xp.arange(stop, dtype=dtype),
        lambda d: (d.integer(-2, 20), d.choice((None, *REALS, np.dtype("bfloat16")))),
    ),
    Row(
        "linspace",
        lambda xp, start, stop, num, dtype, endpoint: xp.linspace(
            start, stop, num, dtype=dtype, endpoint=endpoint
        ),
        lambda d: (
            d.choice((0, -1.5, 3)),
            d.choice((1, 1e3, -2)),
            d.integer(-1, 9),
            d.choice((None, *INEXACT)),
            d.flag(),
        ),
    ),
    Row(
        "eye",
        lambda xp, rows, columns, k, dtype: xp.eye(rows, columns, k=k, dtype=dtype),
        lambda d: (d.integer(0, 4), d.choice((None, 0, 3)), d.integer(-5, 5), any_dtype(d)),
    ),
    Row(
        "meshgrid",
        lambda xp, lines, indexing: xp.meshgrid(*lines, indexing=indexing),
        lambda d: (
            [d.array(FLOATS, min_dims=1, max_dims=1) for _ in range(d.integer(0, 3))],
            d.choice(("xy", "ij")),
        ),
    ),
    *[
        Row(
            name,
            lambda xp, x, k, name=name: getattr(xp, name)(x, k=k),
            lambda d: (any_array(d, min_dims=2), d.integer(-10, 10)),
        )
        for name in ("tril", "triu")
    ],
    Row("astype", lambda xp, x, dtype: xp.astype(x, dtype), cast_arguments),
    Row(
        "asarray of nested arrays",
        lambda xp, parts: xp.asarray([parts, tuple(parts)]),
        lambda d: stack_arguments(d)[:1],
        standard=False,
    ),
]

VIEWS = [
    Row("reshape", lambda xp, x, shape: xp.reshape(x, shape, copy=True), reshape_arguments),
    Row("expand_dims", lambda xp, x, axis: xp.expand_dims(x, axis), expand_arguments, view=True),
    Row("squeeze", lambda xp, x, axis: xp.squeeze(x, axis), squeeze_arguments, view=True),
    Row(
        "permute_dims",
        lambda xp, x, axes: xp.permute_dims(x, axes),
        lambda d: (x := any_array(d), d.order(x.ndim)),
        view=True,
    ),
    Row(
        "matrix_transpose",
        lambda xp, x: xp.matrix_transpose(x),
        lambda d: (any_array(d, min_dims=1, max_dims=4),),
        view=True,
    ),
    Row("moveaxis", lambda xp, x, *axes: xp.moveaxis(x, *axes), move_arguments, view=True),
    Row("flip", lambda xp, x, axis: xp.flip(x, axis=axis), with_axes, view=True),
    Row(
        "unstack",
        lambda xp, x, axis: xp.unstack(x, axis=axis),
        lambda d: with_axis(d, min_dims=2),
        view=True,
    ),
    Row(
        "unstack-vector",
        lambda xp, x: xp.unstack(x),
        lambda d: (any_array(d, min_dims=1, max_dims=1),),
    ),
    Row(
        "broadcast_to",
        lambda xp, shape, x: xp.broadcast_to(x, shape),
        lambda d: (shape := d.shape(), any_array(d, shape=d.choice((d.part_of(shape), (2,))))),
        view=True,
    ),
    Row(
        "broadcast_arrays",
        lambda xp, *arrays: xp.broadcast_arrays(*arrays),
        lambda d: tuple(broadcastable(d)),
        view=True,
    ),
    Row(
        "broadcast_shapes",
        lambda xp, *shapes: xp.broadcast_shapes(*shapes),
        lambda d: (*[x.shape for x in broadcastable(d)], d.shape(max_dims=1)),
    ),
]

COPIES = [
    Row("concat", lambda xp, parts, axis: xp.concat(parts, axis=axis), concat_arguments),
    Row("stack", lambda xp, parts, axis: xp.stack(parts, axis=axis), stack_arguments),
    Row(
        "tile",
        lambda xp, x, counts: xp.tile(x, counts),
        lambda d: (any_array(d), tuple(d.integer(0, 2) for _ in range(d.integer(0, 3)))),
    ),
    Row("roll", lambda xp, x, shift, axis: xp.roll(x, shift, axis=axis), roll_arguments),
    Row("take", lambda xp, x, indices, axis: xp.take(x, indices, axis=axis), take_arguments),
    Row(
        "take_along_axis",
        lambda xp, x, indices, axis: xp.take_along_axis(x, indices, axis=axis),
        take_along_arguments,
    ),
    Row("repeat", lambda xp, x, counts, axis: xp.repeat(x, counts, axis=axis), repeat_arguments),
    Row("nonzero", lambda xp, x: xp.nonzero(x), lambda d: (d.array((*INTEGERS, *ALL_DTYPES)),)),
    Row("diff", diff, diff_arguments),
]

ROWS = CREATION + VIEWS + COPIES
