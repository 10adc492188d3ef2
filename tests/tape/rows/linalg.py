from itertools import combinations, permutations

import numpy as np

from tests.support.gradient_rows import Row, complex_, real

KINDS = {"real": real, "complex": complex_}
SHAPES = {"square": (2, 3, 3), "tall": (4, 2), "wide": (2, 4)}
SINGULAR = {
    "rank-2": np.arange(9.0).reshape(3, 3),
    "rank-1": np.outer([1.0, 2, -1], [2.0, 1, 1]),
    "zero": np.zeros((2, 2)),
    "complex": np.array([[1j, 2, 0], [-1, 2j, 0], [1, 1, 1 + 1j]]),
}


def called(name, *extra, **options):
    return lambda xp, *args: getattr(xp.linalg, name)(*args, *extra, **options)


def adjoint(xp, x):
    return xp.conj(x).mT


def leibniz(xp, x):
    total = 0
    for columns in permutations(range(len(x))):
        term = (-1) ** sum(first > second for first, second in combinations(columns, 2))
        for row, column in enumerate(columns):
            term = term * x[row, column]
        total = total + term
    return total


def cofactors(xp, x):
    return xp.stack([xp.cross(x[i], x[j]) for i, j in ((1, 2), (2, 0), (0, 1))])


def from_lower(xp, x):
    """The Hermitian matrix that a function reads from the lower triangle."""
    below = xp.tril(x, k=-1)
    return below + adjoint(xp, below) + xp.real(x) * xp.eye(x.shape[-1])


def hermitian(name, function, x):
    peer = lambda xp, x: function(xp, from_lower(xp, x))  # noqa: E731
    return Row(name, function, (x + 8 * np.eye(3),), peer=peer, order=1)


def projectors(xp, columns):
    """What is left of each column without its phase."""
    return columns[..., :, None, :] * xp.conj(columns)[..., None, :, :]


def eigh(xp, x):
    values, vectors = xp.linalg.eigh(x)
    return values, projectors(xp, vectors)


def eig(xp, x):
    values, vectors = xp.linalg.eig(x)
    return xp.sum(values**3), xp.sum(projectors(xp, vectors) * values, axis=-1)


def eig_by_perturbation(xp, x):
    """JAX has no rule for eigenvectors. Each is the null vector of the matrix less its value."""
    values = xp.linalg.eigvals(x)
    null = [xp.cross(*(x - value * xp.eye(3))[:2]) for value in values]
    vectors = xp.stack([vector / xp.linalg.norm(vector) for vector in null], axis=1)
    return xp.sum(values**3), xp.sum(projectors(xp, vectors) * values, axis=-1)


def svd(xp, x):
    left, values, right = xp.linalg.svd(x, full_matrices=False)
    return values, left[..., :, None, :] * right.mT[..., None, :, :], projectors(xp, left)


def complement(decompose):
    """The projector on the columns that complete the basis of a matrix of two columns."""

    def function(xp, x):
        rest = decompose(xp, x)[:, 2:]
        return rest @ adjoint(xp, rest)

    return function, lambda xp, x: xp.eye(4) - x @ xp.linalg.pinv(x)


COMPLEMENTS = {
    "svd-full": complement(lambda xp, x: xp.linalg.svd(x).U),
    "svd-full-rows": complement(lambda xp, x: xp.linalg.svd(x.T).Vh.T),
    "qr-complete": complement(lambda xp, x: xp.linalg.qr(x, mode="complete").Q),
}


def rows_of(kind, make):
    square = make(2, 3, 3) + 3 * np.eye(3)
    for name in ("det", "inv", "slogdet"):
        yield Row(f"{name}-{kind}", called(name), (square,))
    yield Row(f"solve-{kind}", called("solve"), (square, make(3, 2)))
    yield Row(f"solve-vector-{kind}", called("solve"), (square[0], make(3)))
    for n in (-2, 1, 3):
        yield Row(f"matrix_power-{n}-{kind}", called("matrix_power", n), (square[0],))
    yield Row(f"cross-{kind}", called("cross"), (make(2, 3), make(3)))
    yield Row(f"outer-{kind}", called("outer"), (make(2), make(3)))
    yield Row(f"trace-{kind}", lambda xp, x: xp.linalg.trace(x, offset=1) ** 2, (make(2, 2, 3),))
    yield Row(f"diagonal-{kind}", lambda xp, x: xp.linalg.diagonal(x, offset=-1) ** 2, (square,))
    for order in (2, 1, 3, -1.5, np.inf, -np.inf):
        yield Row(f"norm-{order}-{kind}", called("vector_norm", axis=0, ord=order), (make(3, 2),))
    for order in ("fro", "nuc", 1, -np.inf, 2, -2):
        yield Row(f"matrix_norm-{order}-{kind}", called("matrix_norm", ord=order), (make(3, 2),))

    yield hermitian(f"cholesky-{kind}", called("cholesky"), make(2, 3, 3))
    yield hermitian(
        f"cholesky-upper-{kind}", lambda xp, x: xp.linalg.cholesky(x.T, upper=True), make(3, 3)
    )
    yield hermitian(f"eigh-{kind}", eigh, make(2, 3, 3))
    yield hermitian(f"eigvalsh-{kind}", called("eigvalsh"), make(2, 3, 3))
    yield Row(f"eig-{kind}", eig, (make(3, 3),), peer=eig_by_perturbation, order=1)
    yield Row(
        f"eigvals-{kind}", lambda xp, x: xp.sum(xp.linalg.eigvals(x) ** 3), (square,), order=1
    )
    for label, shape in SHAPES.items():
        yield Row(f"svd-{label}-{kind}", svd, (make(*shape),), order=1)
        for name in ("svdvals", "pinv", "qr"):
            yield Row(f"{name}-{label}-{kind}", called(name), (make(*shape),), order=1)
    for name, (function, peer) in COMPLEMENTS.items():
        yield Row(f"{name}-{kind}", function, (make(4, 2),), peer=peer, order=1)


ROWS = [
    *(row for kind, make in KINDS.items() for row in rows_of(kind, make)),
    *(Row(f"det-{name}", called("det"), (x,), peer=leibniz) for name, x in SINGULAR.items()),
    Row(
        "det-third-order",
        lambda xp, x: xp.grad(xp.linalg.det)(x),
        (SINGULAR["rank-1"],),
        peer=cofactors,
    ),
    Row(
        "pinv-rank-1",
        lambda xp, x, y: xp.linalg.pinv(xp.linalg.outer(x, y), rtol=1e-5),
        (real(3), real(2)),
        order=1,
    ),
]
