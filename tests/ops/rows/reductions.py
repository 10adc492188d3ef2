import numpy as np

from tests.support.op_rows import ALL_DTYPES, FLOATS, INEXACT, NUMPY_DTYPES, Row

# The order of addition is not NumPy's, so extremes that overflow part of the way are left out.
ROUNDED = {"ulps": 32, "floor": 8, "signed_zeros": False}


def over_axes(name, dtypes=NUMPY_DTYPES, special=True, **tolerance):
    def arguments(draw):
        x = draw.array(dtypes, special=special)
        return x, draw.axes(x.ndim), draw.flag()

    def call(xp, x, axis, keepdims):
        return getattr(xp, name)(x, axis=axis, keepdims=keepdims)

    return Row(name, call, arguments, **tolerance)


def in_dtype(name):
    def arguments(draw):
        wanted = np.dtype(draw.choice(["int8", "float64", "complex64", "int64", "bool"]))
        return draw.array(["int16", "uint8", "bool"], max_dims=1, special=False), wanted

    def call(xp, x, dtype):
        return getattr(xp, name)(x, dtype=dtype)

    # The sign of a complex product's zero part depends on the order of multiplication.
    return Row(f"{name}-dtype", call, arguments, ulps=4, signed_zeros=False)


def search(name):
    def arguments(draw):
        x = draw.array()
        return x, draw.axis(x.ndim) if x.ndim and draw.flag() else None, draw.flag()

    def call(xp, x, axis, keepdims):
        return getattr(xp, name)(x, axis=axis, keepdims=keepdims)

    return Row(name, call, arguments)


def spread(name):
    def arguments(draw):
        x = draw.array(special=False)
        return x, draw.axes(x.ndim), draw.choice([0, 1, 0.5]), draw.flag()

    def call(xp, x, axis, correction, keepdims):
        return getattr(xp, name)(x, axis=axis, correction=correction, keepdims=keepdims)

    return Row(name, call, arguments, **ROUNDED)


def running(name):
    def arguments(draw):
        x = draw.array(special=False)
        return x, draw.choice([draw.axis(x.ndim), None]), draw.flag()

    def call(xp, x, axis, initial):
        return getattr(xp, name)(x, axis=axis, include_initial=initial)

    return Row(name, call, arguments, **ROUNDED)


def with_non_finite(draw):
    x = draw.array(FLOATS, special=False)
    chosen = np.asarray(draw.rng.random(x.shape) < 0.3)
    x[chosen] = draw.rng.choice([np.nan, np.inf, -np.inf, 0], chosen.sum())
    return x, draw.axes(x.ndim)


ROWS = [
    *(over_axes(name, special=False, **ROUNDED) for name in ("sum", "mean")),
    # A long product of float16 leaves its range part of the way in NumPy, and not in tfbuf.
    over_axes("prod", [d for d in NUMPY_DTYPES if d != "float16"], special=False, **ROUNDED),
    *(over_axes(name, signed_zeros=False) for name in ("max", "min")),
    *(over_axes(name, ALL_DTYPES) for name in ("all", "any", "count_nonzero")),
    *map(in_dtype, ["sum", "prod", "cumulative_sum", "cumulative_prod"]),
    Row(
        "mean-dtype",
        lambda xp, x, dtype: xp.mean(x, dtype=dtype),
        lambda draw: (draw.array(FLOATS, special=False), draw.choice(INEXACT)),
        **ROUNDED,
    ),
    Row(
        "non-finite-totals",
        lambda xp, x, axis: [f(x, axis=axis) for f in (xp.sum, xp.mean, xp.var, xp.std)],
        with_non_finite,
        **ROUNDED,
    ),
    *map(search, ["argmax", "argmin"]),
    *map(spread, ["var", "std"]),
    *map(running, ["cumulative_sum", "cumulative_prod"]),
]
