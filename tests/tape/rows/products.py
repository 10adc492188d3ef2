from importlib import import_module
from itertools import product

import numpy as np

from tests.support.gradient_rows import Row, complex_, real

MATMUL_SHAPES = [
    ((2, 3), (3, 4)),
    ((3,), (3,)),
    ((3,), (2, 3, 2)),
    ((2, 2, 3), (3,)),
    ((2, 2, 3), (3, 2)),
    ((2, 1, 2, 3), (2, 3, 1)),
    ((2, 3), (3, 0)),
]
EINSUMS = {
    "ij,jk->ki": [(2, 3), (3, 2)],
    "iij->ji": [(2, 2, 3)],
    "...i,...i": [(2, 1, 3), (2, 3)],
    "ab,bc,ca,d->": [(2, 3), (3, 2), (2, 2), (2,)],
    "i,j": [(2,), (3,)],
}


def operands(make, shapes):
    return tuple(make(*shape, seed=seed) for seed, shape in enumerate(shapes))


def flipped(op, attrs, flags, flip, batch=()):
    return Row(
        f"{op}-{flags}",
        lambda xp, x, y: xp.execute(op, x, y, **dict(zip(attrs, flags, strict=True))),
        operands(complex_, [(*batch, 2, 2), (2, 2)]),
        peer=lambda xp, x, y: (flip(x) if flags[0] else x) @ (flip(y) if flags[1] else y),
    )


def einsum(subscripts):
    return lambda xp, *arrays: xp.einsum(subscripts, *arrays)


def blas(xp, x, y):
    """Large enough for NumPy's BLAS, from few enough numbers for finite differences."""
    return (xp.tile(x, (128, 128)) @ xp.tile(y, (128, 128)))[:2, :2] / 128


def gradient_of_chosen_products(grad):
    """Only a higher order differentiates the product that leaves out masked terms."""

    def function(xp, x, y):
        def loss(x, y):
            return xp.sum(xp.where(np.tri(2, 3, dtype=bool), (x @ y) ** 2, 0))

        return xp.matmul(*grad(xp)(loss, (0, 1))(x, y))

    return function


FLAGS = list(product([False, True], repeat=2))

ROWS = [
    *(
        Row(f"matmul-{shapes}", lambda xp, x, y: x @ y, operands(real, shapes))
        for shapes in MATMUL_SHAPES
    ),
    Row("matmul-complex", lambda xp, x, y: x @ y, (complex_(2, 3), real(3, 2))),
    Row(
        "matmul-masked",
        gradient_of_chosen_products(lambda xp: xp.grad),
        operands(real, [(2, 2, 2), (2, 3)]),
        peer=gradient_of_chosen_products(lambda xp: import_module("jax").grad),
    ),
    Row("matmul-blas", blas, operands(real, [(2, 2), (2, 2)])),
    *(flipped("MatMul", ["transpose_a", "transpose_b"], flags, lambda x: x.T) for flags in FLAGS),
    *(
        flipped("BatchMatMulV2", ["adj_x", "adj_y"], flags, lambda x: x.conj().mT, batch=[2])
        for flags in FLAGS
    ),
    Row(
        "tensordot",
        lambda xp, x, y: xp.tensordot(x, y, axes=([2, 0], [0, 1])),
        operands(real, [(2, 2, 3), (3, 2, 2)]),
    ),
    Row("vecdot", lambda xp, x, y: xp.vecdot(x, y, axis=-2), operands(complex_, [(3, 2), (3, 1)])),
    *(Row(f"einsum-{key}", einsum(key), operands(real, shapes)) for key, shapes in EINSUMS.items()),
]
