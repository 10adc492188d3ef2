import numpy as np

from tests.support.op_rows import NUMBERS, NUMPY_DTYPES, Row

ROUNDED = {"ulps": 32, "floor": 16, "signed_zeros": False}
# Each "." stands for the axes of an ellipsis.
EINSUMS = [
    "ij,jk->ik",
    "ij,jk",
    "ba,Ab",
    "ij,ij->ij",
    "i,j,k->kij",
    "iij,jk->k",
    "iii->",
    "ij->j",
    ".ij,.jk->.ik",
    "i.,i.",
    "ij,jk,kl,li",
    "ij,kl,jk,->il",
]


def arrays(draw, *shapes, dtypes=NUMPY_DTYPES):
    dtypes = [draw.choice(dtypes)] if draw.flag() else dtypes
    return [draw.array(dtypes, shape, special=False) for shape in shapes]


def matmul_arguments(draw):
    batch, (rows, depth, columns) = draw.shape(max_dims=2), draw.shape(3, 3)
    left = draw.choice([(*draw.part_of(batch), rows, depth), (depth,), (rows, depth)])
    right = draw.choice([(*draw.part_of(batch), depth, columns), (depth,), draw.shape()])
    return tuple(arrays(draw, left, right))


def tensordot_arguments(draw):
    shared = draw.shape(max_dims=2)
    x, y = arrays(draw, draw.shape(max_dims=2) + shared, shared + draw.shape(max_dims=1))
    order = draw.order(len(shared))
    listed = (
        [axis % len(shared) - len(shared) for axis in order],
        [a % len(shared) for a in order],
    )
    return x, y, draw.choice([len(shared), listed])


def vectors(length=None):
    def arguments(draw):
        batch, size = draw.shape(max_dims=2), length or draw.shape(1, 1)[0]
        after = draw.shape(max_dims=1)
        shapes = [(*draw.part_of(batch), size, *after) for _ in range(2)]
        return *arrays(draw, *shapes, dtypes=NUMBERS), -1 - len(after)

    return arguments


def einsum_arguments(draw):
    subscripts = draw.choice(EINSUMS)
    sizes = {letter: draw.shape(1, 1) for letter in sorted(set(subscripts)) if letter.isalpha()}
    batch = draw.shape(max_dims=2)
    shapes = [
        sum((draw.part_of(batch) if letter == "." else sizes[letter] for letter in term), ())
        for term in subscripts.partition("->")[0].split(",")
    ]
    dtype = draw.choice([np.dtype(name) for name in ("float64", "int32", "complex128", "bool")])
    return subscripts.replace(".", "..."), *arrays(draw, *shapes, dtypes=[dtype])


def diagonal_arguments(draw):
    return draw.array(min_dims=1, special=False), draw.integer(-4, 4)


ROWS = [
    Row("matmul", lambda xp, x, y: (xp.matmul(x, y), x @ y), matmul_arguments, **ROUNDED),
    Row(
        "tensordot",
        lambda xp, x, y, axes: xp.tensordot(x, y, axes=axes),
        tensordot_arguments,
        **ROUNDED,
    ),
    Row("vecdot", lambda xp, x, y, axis: xp.vecdot(x, y, axis=axis), vectors(), **ROUNDED),
    Row(
        "einsum",
        lambda xp, *args: xp.einsum(*args),
        einsum_arguments,
        ulps=64,
        floor=1000,
        signed_zeros=False,
    ),
    Row("linalg.cross", lambda xp, x, y, a: xp.linalg.cross(x, y, axis=a), vectors(3), **ROUNDED),
    Row(
        "linalg.outer",
        lambda xp, x, y: xp.linalg.outer(x, y),
        lambda draw: tuple(arrays(draw, draw.shape(1, 1), draw.shape(1, 1))),
        **ROUNDED,
    ),
    Row(
        "linalg.diagonal",
        lambda xp, x, offset: xp.linalg.diagonal(x, offset=offset),
        diagonal_arguments,
        view=True,
    ),
    Row(
        "linalg.trace",
        lambda xp, x, offset: xp.linalg.trace(x, offset=offset),
        diagonal_arguments,
        **ROUNDED,
    ),
]
