from dataclasses import replace

import numpy as np

from tests.support.op_rows import Row

DTYPES = ("float64", "float32", "complex128", "complex64", "int32")
ROUNDED = {"ulps": 32, "floor": 1, "signed_zeros": False}


def matrices(draw, square=False):
    rows, columns = draw.shape(2, 2)
    shape = (*draw.shape(max_dims=1), rows, rows if square else columns)
    return draw.array(DTYPES, shape, special=False)


def regular(draw):
    """With a diagonal so heavy that either triangle stands for a positive definite matrix."""
    x = matrices(draw, square=True)
    return x + 60 * np.eye(x.shape[-1], dtype=x.dtype)


def hermitian(draw):
    x = regular(draw)
    return x + x.conj().mT


def row(name, make, numpy=None, **choices):
    """The function of one stack of matrices, with a keyword argument drawn from each list."""

    def call(xp, x, *values):
        return getattr(xp.linalg, name)(x, **dict(zip(choices, values, strict=True)))

    def arguments(draw):
        return make(draw), *map(draw.choice, choices.values())

    return Row(f"linalg.{name}", call, arguments, numpy=numpy, **ROUNDED)


def eig(x):
    """NumPy's results are real if their values are, but the standard's are always complex."""
    dtype = np.complex64 if x.dtype.name in ("float32", "complex64") else np.complex128
    return [part.astype(dtype) for part in np.linalg.eig(x)]


def matrix_rank(x, rtol):
    """Older NumPy refuses an empty matrix, so a zero stands in for it."""
    if 0 in x.shape[-2:]:
        x = np.zeros((*x.shape[:-2], 1, 1), x.dtype)
    return np.linalg.matrix_rank(x, rtol=rtol)


def solve_arguments(draw):
    x = regular(draw)
    size = x.shape[-1]
    shape = draw.choice([(size,), (*draw.part_of(x.shape[:-2]), size, 2), draw.shape()])
    return x, draw.array(DTYPES, shape, special=False)


def vector_norm_arguments(draw):
    x = draw.array(DTYPES, special=False, min_dims=1)
    return x, draw.axes(x.ndim), draw.flag(), draw.choice([2, 1, np.inf, -np.inf, 0, 3, 0.5, -2])


ROWS = [
    *(row(name, regular) for name in ("det", "slogdet", "inv", "eigh", "eigvalsh")),
    row("cholesky", hermitian, upper=[False, True]),
    # NumPy reads the triangle that it returns, where array-api-strict reads the lower one.
    replace(
        row("cholesky", regular, upper=[False, True]), name="cholesky-triangle", standard=False
    ),
    row("qr", matrices, mode=["reduced", "complete"]),
    row("svd", matrices, full_matrices=[True, False]),
    row("svdvals", matrices),
    row("pinv", lambda draw: matrices(draw) / 2, rtol=[None, 0.3]),
    row("matrix_rank", matrices, numpy=matrix_rank, rtol=[None, 0.3]),
    row(
        "matrix_norm",
        matrices,
        ord=["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf],
        keepdims=[False, True],
    ),
    Row("linalg.eig", lambda xp, x: xp.linalg.eig(x), lambda draw: (regular(draw),), numpy=eig),
    Row(
        "linalg.eigvals",
        lambda xp, x: xp.linalg.eigvals(x),
        lambda draw: (regular(draw),),
        numpy=lambda x: eig(x)[0],
        **ROUNDED,
    ),
    Row("linalg.solve", lambda xp, x, y: xp.linalg.solve(x, y), solve_arguments, **ROUNDED),
    Row(
        "linalg.matrix_power",
        lambda xp, x, n: xp.linalg.matrix_power(x, n),
        lambda draw: (regular(draw) / 60, draw.integer(-3, 6)),
        **ROUNDED,
    ),
    Row(
        "linalg.vector_norm",
        lambda xp, x, axis, keep, ord: xp.linalg.vector_norm(x, axis=axis, keepdims=keep, ord=ord),
        vector_norm_arguments,
        **ROUNDED,
    ),
]
