import numpy as np

from tests.support.gradient_rows import Row, complex_, real

MASK = np.array([True, False, True])

KEYS = {
    "integer": 1,
    "slices": (slice(None, None, -1), slice(1, None, 2)),
    "new-axis": (..., None, 0),
    "empty": slice(0, 0),
    "repeated": np.array([2, 0, 2, 2]),
    "two-arrays": (np.array([[0], [2]]), np.array([1, 1, -1])),
    "mask": MASK,
    "mask-and-slice": (MASK, slice(1, 3)),
}


def jax_grad(function):
    import jax

    return jax.grad(function)


def assigning(key):
    def assign(xp, x, value):
        result = x * x
        result[key] = value * value
        return result * x

    return assign, lambda xp, x, value: (x * x).at[key].set(value * value) * x


def adding(key):
    def add(xp, x, value):
        result = x * x
        result[key] += value * value
        return result * x

    return add, lambda xp, x, value: (x * x).at[key].set((x * x)[key] + value * value) * x


def last_write_wins(xp, x, values):
    result = x * x
    result[[0, 2, 0]] = values
    return result * x


def recurrence(xp, x):
    y = x * x
    for i in range(1, len(x)):
        y[i] += y[i - 1] * x[i]
    return y


def recurrence_by_stacking(xp, x):
    rows = [x[0] * x[0]]
    for i in range(1, len(x)):
        rows.append(x[i] * x[i] + rows[-1] * x[i])
    return xp.stack(rows)


def many_reads(xp, x):
    return x[0] * x[1] * x[np.array([2, 2])] * x[1:] * x[MASK] * x[0, 1] + xp.sum(x * x)


def rows_for(name, key):
    yield Row(f"getitem-{name}", lambda xp, x: x[key] ** 2, (real(3, 4),))
    for action, make in (("setitem", assigning), ("iadd-item", adding)):
        function, peer = make(key)
        yield Row(f"{action}-{name}", function, (real(3, 4), real()), peer=peer)


ROWS = [
    *(row for name, key in KEYS.items() for row in rows_for(name, key)),
    Row("recurrence", recurrence, (real(4, 2),), peer=recurrence_by_stacking),
    Row("many-reads", many_reads, (real(3, 2),)),
    Row(
        "take-few-of-many",
        lambda xp, x: xp.take(xp.tile(x, (20, 10)), np.array([7, -1, 7])) ** 2,
        (real(2, 3),),
    ),
    # Only a higher order differentiates the op that adds the pieces of a gradient.
    Row(
        "gradient-of-many-reads",
        lambda xp, x: xp.grad(lambda x: xp.sum(many_reads(xp, x)))(x),
        (real(3, 2),),
        peer=lambda xp, x: jax_grad(lambda x: xp.sum(many_reads(xp, x)))(x),
    ),
    Row("getitem-complex", lambda xp, x: x[np.array([0, 0])] * x[1:], (complex_(3),)),
    Row(
        "setitem-last-write-wins",
        last_write_wins,
        (real(3), real(3, seed=1)),
        peer=lambda xp, x, values: xp.stack([values[2], x[1] ** 2, values[1]]) * x,
    ),
]
