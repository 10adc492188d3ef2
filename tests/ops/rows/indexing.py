"""Indexing and item assignment."""

from tests.support.cases import BOOL
from tests.support.op_rows import ALL_DTYPES, Row


def basic_entry(d, size):
    if d.integer(0, 2) == 2:
        return d.integer(-size - 1, size)
    start, stop = (d.choice((None, None, 1, -1, 0, 2, -7, 7)) for _ in "ab")
    return slice(start, stop, d.choice((None, -1, 2, -3)))


def with_gaps(d, entries):
    """Leaves some axes to an ellipsis, and may add a new one."""
    start = d.integer(0, len(entries))
    entries[start : d.integer(start, len(entries))] = [...]
    if d.flag():
        entries.insert(d.integer(0, len(entries)), None)
    return tuple(entries)


def basic_key(d, shape):
    return with_gaps(d, [basic_entry(d, size) for size in shape])


def integer_key(d, shape):
    """Arrays that broadcast, on any of the axes."""
    common = d.shape(max_dims=2)
    entries = [d.indices(size, d.part_of(common)) for size in shape]
    for axis in d.order(len(shape))[: d.integer(0, len(shape) - 1)]:
        entries[axis] = basic_entry(d, shape[axis])
    return tuple(entries)


def mask_key(d, shape):
    start = d.integer(0, len(shape))
    mask = d.array([BOOL], shape[start : d.integer(start, len(shape))])
    return (*[slice(None)] * start, mask) if start else mask


def list_key(d, shape):
    return d.choice((d.indices(shape[0], (3,)).tolist(), [], d.array([BOOL], shape[:1]).tolist()))


KEYS = {"basic": basic_key, "integers": integer_key, "mask": mask_key, "list": list_key}


def read_arguments(d, kind):
    x = d.array(ALL_DTYPES, min_dims=int(kind in ("integers", "list")))
    return x, KEYS[kind](d, x.shape)


def write_arguments(d, kind):
    x, key = read_arguments(d, kind)
    try:
        shape = x[key].shape
    except IndexError:
        shape = ()
    values = d.array(d.choice(([x.dtype], ["int8", BOOL])), d.part_of(shape))
    return x, key, d.choice((values, values, 1, True, 2.5))


def assign(xp, x, key, value):
    target = xp.asarray(x, copy=True)
    target[key] = value
    return target


def add_in_place(xp, x, key):
    target = xp.asarray(x, copy=True)
    target[key] += target[key]
    return target


def view_or_copy(xp, x, key):
    """An element is a copy, which test_elements.py checks. With an ellipsis it is a view."""
    entries = key if isinstance(key, tuple) else (key,)
    if len(entries) == x.ndim and all(type(entry) is int for entry in entries):
        return x[(*entries, ...)]
    return x[key]


def rows_for(kind):
    yield Row(
        f"getitem {kind}",
        view_or_copy,
        lambda d: read_arguments(d, kind),
        view=kind == "basic",
    )
    yield Row(f"setitem {kind}", assign, lambda d: write_arguments(d, kind))
    yield Row(f"iadd of an item {kind}", add_in_place, lambda d: read_arguments(d, kind))


ROWS = [
    *[row for kind in KEYS for row in rows_for(kind)],
    Row(
        "iteration",
        lambda xp, x: [len(x), *map(xp.asarray, x[..., None])],
        lambda d: (d.array(),),
        view=True,
        standard=False,
    ),
    Row(
        "iteration-elements",
        lambda xp, x: [*map(xp.asarray, xp.reshape(x, (-1,)))],
        lambda d: (d.array(),),
        standard=False,
    ),
    Row("T", lambda xp, x: x.T, lambda d: (d.array(),), view=True),
    Row("item", lambda xp, x: repr(x.item()), lambda d: (d.array(max_dims=0),), standard=False),
    Row("tolist", lambda xp, x: repr(x.tolist()), lambda d: (d.array(),), standard=False),
    Row("bool", lambda xp, x: bool(x), lambda d: (d.array(max_dims=1),)),
]
