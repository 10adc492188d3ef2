import numpy as np

from tests.support.gradient_rows import Row, complex_, real

AXES = {
    "all": {},
    "one": {"axis": -2},
    "two-kept": {"axis": (2, 0), "keepdims": True},
    "none": {"axis": ()},
}
ZEROS = np.array([[2.0, 0.0, 3.0, -1.5], [0.0, 1.5, 0.0, 2.0], [0.0, 0.0, 0.0, 0.5]])


def called(name, **options):
    return lambda xp, x: getattr(xp, name)(x, **options)


def native(op, name):
    return Row(
        op,
        lambda xp, x: xp.execute(op, x, [-1, 0]) ** 2,
        (real(2, 3, 2),),
        peer=lambda xp, x: getattr(xp, name)(x, axis=(0, 2)) ** 2,
    )


def product_gradient(xp, x):
    return xp.grad(lambda x: xp.sum(xp.cumulative_prod(x)) + xp.prod(x))(x)


def product_gradient_by_hand(xp, x):
    a, b, c = x
    return xp.stack([1 + b + 2 * b * c, a + 2 * a * c, 2 * a * b])


ROWS = [
    *(
        Row(f"{name}-{label}", called(name, **options), (real(2, 3, 2),))
        for name in ("sum", "mean", "prod", "max", "min", "var", "std")
        for label, options in AXES.items()
        if (name, label) != ("std", "none")
    ),
    *(
        Row(f"{name}-complex", called(name, axis=0), (complex_(3, 2),))
        for name in ("sum", "mean", "prod", "var", "std", "cumulative_sum", "cumulative_prod")
    ),
    Row("std-corrected", called("std", axis=1, correction=1), (real(2, 3),)),
    Row("prod-zeros", called("prod", axis=1), (ZEROS,)),
    Row("cumulative_prod-zeros", called("cumulative_prod", axis=1), (ZEROS,)),
    Row("prod-third-order", product_gradient, (ZEROS[0, :3],), peer=product_gradient_by_hand),
    *(
        Row(f"{name}-initial", called(name, axis=0, include_initial=True), (real(5, 2),))
        for name in ("cumulative_sum", "cumulative_prod")
    ),
    *(native(name.title(), name) for name in ("sum", "mean", "prod", "max", "min")),
    Row(
        "Cumsum",
        lambda xp, x: xp.execute("Cumsum", x, -1, exclusive=True, reverse=True) ** 2,
        (real(2, 3),),
        peer=lambda xp, x: (xp.cumsum(x[:, ::-1], axis=1)[:, ::-1] - x) ** 2,
    ),
]
