"""Sorting, searching and sets."""

import numpy as np

from tests.support.cases import BOOL
from tests.support.op_rows import NUMPY_DTYPES, REALS, Row

ORDERED = (*REALS, BOOL, np.dtype("bfloat16"))


def sort_arguments(d):
    x = d.array(ORDERED, min_dims=1)
    return x, d.axis(x.ndim), d.flag()


def stable_order(x, axis, descending):
    """By Python's sort, which keeps ties in order both ways. NumPy has no descending one."""

    def order(line):
        keys = [(True, 0) if value != value else (False, value) for value in line.tolist()]
        return sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)

    return np.apply_along_axis(order, axis, x) if x.size else np.zeros(x.shape, np.int64)


def search_arguments(d):
    x1 = d.array(REALS, min_dims=1, max_dims=1)
    x2 = d.choice((d.array([x1.dtype]), d.array(REALS), 1))
    side = d.choice(("left", "right"))
    return (x1, x2, side, np.argsort(x1)) if d.flag() else (np.sort(x1), x2, side, None)


def unique_row(name, ask_numpy=None):
    return Row(
        name,
        lambda xp, x: getattr(xp, name)(x),
        lambda d: (d.array((*REALS, BOOL)),),
        numpy=ask_numpy,
        signed_zeros=False,
        standard=ask_numpy is None,
    )


ROWS = [
    Row(
        "argsort",
        lambda xp, x, axis, descending: xp.argsort(x, axis=axis, descending=descending),
        sort_arguments,
        numpy=stable_order,
    ),
    Row(
        "sort",
        lambda xp, x, axis, descending: xp.sort(x, axis=axis, descending=descending),
        sort_arguments,
        numpy=lambda x, axis, descending: np.take_along_axis(
            x, stable_order(x, axis, descending), axis
        ),
        standard=False,  # its descending sort reverses the zeros of either sign
    ),
    Row(
        "searchsorted",
        lambda xp, x1, x2, side, sorter: xp.searchsorted(x1, x2, side=side, sorter=sorter),
        search_arguments,
    ),
    unique_row("unique_all"),
    unique_row("unique_counts"),
    unique_row("unique_inverse"),
    # The standard leaves the order open, and NumPy's function of this name does not sort.
    unique_row("unique_values", lambda x: np.unique_counts(x).values),
    Row(
        "isin",
        lambda xp, x1, x2, invert: xp.isin(x1, x2, invert=invert),
        lambda d: (
            x := d.array(),
            d.choice((d.array([x.dtype]), d.array(NUMPY_DTYPES), 1)),
            d.flag(),
        ),
        standard=False,  # array-api-strict ignores `invert`
    ),
]
