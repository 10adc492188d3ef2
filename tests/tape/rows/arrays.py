import numpy as np

from tests.support.gradient_rows import Row, complex_, real

X = real(2, 3, 4)
MATRIX = real(3, 4)


def squared(function):
    """So that a rule that is linear is differentiated again with a cotangent that varies."""

    def call(xp, *args):
        results = function(xp, *args)
        return [y * y for y in results] if isinstance(results, list | tuple) else results * results

    return call


def row(name, function, *args, peer=None):
    return Row(name, squared(function), args, peer=peer and squared(peer))


def native(op, function, peer, *args, case=""):
    """`function` takes what runs the op, and `peer` takes jax.numpy."""

    def call(xp, *args):
        return function(lambda *inputs, **attrs: xp.execute(op, *inputs, **attrs), *args)

    return row(f"{op}-{case}".rstrip("-"), call, *args, peer=peer)


def parts(xp, z):
    return z.bitcast("float32" if z.dtype == xp.complex64 else "float64")


def whole(xp, x):
    return x.bitcast("complex64" if x.dtype == xp.float32 else "complex128")


FUNCTIONS = [
    row("astype", lambda xp, x: xp.astype(x, xp.complex128) * (1 + 2j), MATRIX),
    row("copy", lambda xp, x: x.copy(), MATRIX),
    row("reshape", lambda xp, x: xp.reshape(x, (4, -1)), X),
    row("reshape-strided", lambda xp, x: xp.reshape(x.T, (-1,)), X),
    row("expand_dims", lambda xp, x: xp.expand_dims(x, (0, -1)), MATRIX),
    row("squeeze", lambda xp, x: xp.squeeze(x, 1), real(2, 1, 3)),
    row(
        "permute_dims",
        lambda xp, x: xp.permute_dims(x, (-1, 0, 1)),
        X,
        peer=lambda xp, x: x.transpose(2, 0, 1),
    ),
    row("matrix_transpose", lambda xp, x: xp.matrix_transpose(x), complex_(2, 3)),
    row("moveaxis", lambda xp, x: xp.moveaxis(x, 0, -1), X),
    row("flip", lambda xp, x: xp.flip(x, axis=(0, 2)), X),
    row("broadcast_to", lambda xp, x: xp.broadcast_to(x, (2, 3, 4)), real(3, 1)),
    row("broadcast_arrays", lambda xp, x, y: xp.broadcast_arrays(x, y), real(3, 1), real(2)),
    row("bitcast-parts", parts, complex_(3), peer=lambda xp, z: xp.stack([z.real, z.imag], -1)),
    row("bitcast-whole", whole, real(3, 2), peer=lambda xp, x: x[:, 0] + 1j * x[:, 1]),
    row("concat", lambda xp, x, y: xp.concat([x, y, x], axis=-1), MATRIX, real(3, 2)),
    row("concat-empty", lambda xp, x, y: xp.concat([x, y], axis=1), MATRIX, real(3, 0)),
    row("concat-flat", lambda xp, x, y: xp.concat([x, y], axis=None), MATRIX, complex_(2)),
    row("stack", lambda xp, x, y: xp.stack([x, y, x], axis=-1), MATRIX, real(3, 4, seed=1)),
    row("stack-one", lambda xp, x: xp.stack([x]), MATRIX),
    row("asarray-nested", lambda xp, x, y: xp.asarray([[x, 1.0], [y, x]]), real(), real(seed=1)),
    row("unstack", lambda xp, x: xp.unstack(x, axis=1)[::2], X),
    row("unstack-one", lambda xp, x: xp.unstack(x), real(1, 3)),
    row("tile", lambda xp, x: xp.tile(x, (2, 1, 3)), real(2, 2)),
    row("roll", lambda xp, x: xp.roll(x, (1, -2), axis=(0, 1)), MATRIX),
    row("roll-flat", lambda xp, x: xp.roll(x, 5), MATRIX),
    row("repeat", lambda xp, x: xp.repeat(x, np.array([2, 0, 3]), axis=0), MATRIX),
    row("repeat-flat", lambda xp, x: xp.repeat(x, 2), complex_(2, 2)),
    row("take", lambda xp, x, i: xp.take(x, i, axis=1), X, np.array([[2, 0], [-1, 2]])),
    row("take-flat", lambda xp, x, i: xp.take(x, i), MATRIX, np.array(7)),
    row(
        "take_along_axis",
        lambda xp, x, i: xp.take_along_axis(x, i, axis=0),
        real(3, 1),
        np.array([[2, 0], [2, -1]]),
    ),
    row("tril", lambda xp, x: xp.tril(x, k=1), X),
    row("triu", lambda xp, x: xp.triu(x), X),
    row("full", lambda xp, x: xp.full((2, 3), x), real()),
    row("full-broadcast", lambda xp, x: xp.full((2, 3), x), real(3)),
    row("meshgrid", lambda xp, x, y: xp.meshgrid(x, y), real(2), real(3)),
    row("linspace", lambda xp, x, y: xp.linspace(x, y, 4), real(), real(seed=1)),
    row("linspace-open", lambda xp, x, y: xp.linspace(x, y, 3, endpoint=False), real(), complex_()),
    row(
        "arange",
        lambda xp, start, stop, step: xp.arange(start, stop, step),
        *map(np.array, (0.25, 2.0, 0.5)),
        peer=lambda xp, start, stop, step: start + step * xp.arange(4),
    ),
    row("sort", lambda xp, x: xp.sort(x, axis=0), MATRIX),
    row("sort-descending", lambda xp, x: xp.sort(x, descending=True), MATRIX),
    row(
        "unique",
        lambda xp, x: (xp.unique_values(x), xp.unique_all(x).values),
        MATRIX,
        peer=lambda xp, x: (xp.sort(x.ravel()),) * 2,
    ),
    row("diff", lambda xp, x, y: xp.diff(x, n=2, prepend=y), MATRIX, real(3, 1)),
]

INDICES = np.array([[2, 2], [0, 1]])

NATIVE_OPS = [
    native("Identity", lambda op, x: op(x), lambda xp, x: x, MATRIX),
    native("IdentityN", lambda op, x, y: op([x, y])[1], lambda xp, x, y: y, real(2), real(3)),
    native("IdentityN", lambda op, x: op([x]), lambda xp, x: [x], real(2), case="one"),
    native("ExpandDims", lambda op, x: op(x, -1), lambda xp, x: x[..., None], MATRIX),
    native("Squeeze", lambda op, x: op(x), lambda xp, x: x.squeeze(), real(1, 3, 1)),
    native("Transpose", lambda op, x: op(x, [1, 2, 0]), lambda xp, x: x.transpose(1, 2, 0), X),
    native("Fill", lambda op, x: op([2, 2], x), lambda xp, x: xp.full((2, 2), x), real()),
    native(
        "Range",
        lambda op, *bounds: op(*bounds),
        lambda xp, start, limit, delta: start + delta * xp.arange(4),
        *map(np.array, (0.25, 2.0, 0.5)),
    ),
    native(
        "Split",
        lambda op, x: op(-1, x, num_split=4)[1:3],
        lambda xp, x: xp.split(x, 4, -1)[1:3],
        MATRIX,
    ),
    native("Split", lambda op, x: op(0, x, num_split=1), lambda xp, x: [x], MATRIX, case="one"),
    native("Slice", lambda op, x: op(x, [1, 0], [-1, 3]), lambda xp, x: x[1:, :3], MATRIX),
    native(
        "StridedSlice",
        lambda op, x: op(x, [1, 0, -1], [2, 0, 0], [1, 1, -2], ellipsis_mask=2, shrink_axis_mask=1),
        lambda xp, x: x[1, ..., -1:0:-2],
        X,
    ),
    native("GatherV2", lambda op, x: op(x, INDICES, 1), lambda xp, x: x[:, INDICES], X),
    native(
        "GatherV2",
        lambda op, x: op(x, INDICES, 1, batch_dims=1),
        lambda xp, x: x[np.arange(2)[:, None], INDICES],
        X,
        case="batch",
    ),
    native(
        "Pad",
        lambda op, x: op(x, [[1, 0], [2, 1]]),
        lambda xp, x: xp.pad(x, [[1, 0], [2, 1]]),
        MATRIX,
    ),
    native(
        "OneHot",
        lambda op, on, off: op([2, 0, -1], 4, on, off, axis=0),
        lambda xp, on, off: xp.where(np.arange(4)[:, None] == [2, 0, -1], on, off),
        real(),
        real(seed=1),
    ),
]

ROWS = FUNCTIONS + NATIVE_OPS
