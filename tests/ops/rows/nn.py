"""NumPy has none of these, so each is written out plainly, in float64."""

import math

import numpy as np

from tests.support.op_rows import FLOATS, Row

DTYPES = (*FLOATS, np.dtype("bfloat16"))
erfc = np.vectorize(math.erfc, otypes=[float])


def row(name, reference, arguments, label="", **options):
    def in_float64(*args):
        floats = [x for x in args if isinstance(x, np.ndarray) and x.dtype in DTYPES]
        wide = [x.astype(float) if isinstance(x, np.ndarray) else x for x in args]
        return np.asarray(reference(*wide)).astype(floats[-1].dtype)

    def call(xp, *args):
        return getattr(xp.nn, name)(*args, **options)

    tolerance = {"ulps": 8, "floor": 1, "signed_zeros": False}
    return Row(f"nn.{name}{label}", call, arguments, numpy=in_float64, standard=False, **tolerance)


def anything(draw):
    return (draw.array(FLOATS),)


def logits(draw):
    return draw.array(DTYPES, special=False, min_dims=1, min_side=1)


def along_axis(draw):
    x = logits(draw)
    return x, draw.axis(x.ndim)


def over_axes(draw):
    x = draw.array(DTYPES, special=False)
    return x, draw.axes(x.ndim)


def sparse_labels(draw):
    x = logits(draw)
    return draw.indices(x.shape[-1], x.shape[:-1]) % x.shape[-1], x


def dense_labels(draw):
    x, axis = along_axis(draw)
    return abs(draw.array(FLOATS[:2], x.shape, special=False)), x, axis


def log_softmax(x, axis):
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def gated(gate):
    return lambda x: np.where(x == -np.inf, 0, x * gate(x))


def one_hot(indices, depth, axis, dtype):
    return np.moveaxis(indices[..., None] == np.arange(depth), -1, axis).astype(dtype)


def one_hot_arguments(draw):
    indices = draw.indices(4, draw.shape())
    return indices, draw.integer(0, 4), draw.axis(indices.ndim + 1), draw.choice(DTYPES)


ROWS = [
    row("relu", lambda x: np.maximum(x, 0), anything),
    row("sigmoid", lambda x: 1 / (1 + np.exp(-x)), anything),
    row("softplus", lambda x: np.logaddexp(x, 0), anything),
    row("gelu", gated(lambda x: erfc(-x / 2**0.5) / 2), anything),
    row(
        "gelu",
        gated(lambda x: (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2),
        anything,
        "-approximate",
        approximate=True,
    ),
    row("softmax", lambda x, axis: np.exp(log_softmax(x, axis)), along_axis),
    row("log_softmax", log_softmax, along_axis),
    row("logsumexp", lambda x, axis: np.log(np.sum(np.exp(x), axis)), over_axes),
    row(
        "sparse_softmax_cross_entropy_with_logits",
        lambda labels, x: -np.sum(one_hot(labels, x.shape[-1], -1, float) * log_softmax(x, -1), -1),
        sparse_labels,
    ),
    row(
        "softmax_cross_entropy_with_logits",
        lambda labels, x, axis: -np.sum(labels * log_softmax(x, axis), axis),
        dense_labels,
    ),
    Row(
        "nn.one_hot",
        lambda xp, x, depth, axis, dtype: xp.nn.one_hot(x, depth, axis=axis, dtype=dtype),
        one_hot_arguments,
        numpy=one_hot,
        standard=False,
    ),
]
