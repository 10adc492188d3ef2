"""Indexing with masks and integer arrays, and the ops behind item assignment and its gradient.

An op takes a key as an attr, with `ARRAY` in the place of each array, and the arrays as its last
inputs.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf.tape.cotangents import filled, only_where
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.axes import as_integer
from tfbuf_ext.convert import as_tensor
from tfbuf_ext.dispatch import define_op
from tfbuf_ext.errors import BadIndex, NotAnArray
from tfbuf_ext.indexing import as_element
from tfbuf_ext.tensor import Tensor
from tfbuf_ext.views import unshared

Key: TypeAlias = tuple[Any, ...]
Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


class _Placeholder(Enum):
    ARRAY = "array"


ARRAY = _Placeholder.ARRAY
_INDEX_KINDS = ("bool", "int", "uint")


def split_key(key: object) -> tuple[Key, list[Tensor]]:
    entries: list[Any] = []
    arrays = []
    for entry in key if isinstance(key, tuple) else (key,):
        if isinstance(entry, slice):
            bounds = (entry.start, entry.stop, entry.step)
            entries.append(slice(*map(_slice_bound, bounds)))
        elif entry is None or entry is Ellipsis or type(entry) is int:
            entries.append(entry)
        else:
            entries.append(ARRAY)
            arrays.append(_index_array(entry))
    return tuple(entries), arrays


def _slice_bound(bound: object) -> int | None:
    return None if bound is None else as_integer("slice", "a bound", bound)


def _index_array(entry: object) -> Tensor:
    try:
        array = as_tensor(entry)
    except NotAnArray:
        raise BadIndex(f"cannot index with {type(entry).__name__}") from None
    if array.size == 0 and isinstance(entry, (list, tuple)):
        return array.astype(dtypes.int64)
    if array.dtype._kind not in _INDEX_KINDS:
        raise BadIndex(f"an index must hold integers or booleans, not {array.dtype}")
    return array


def signed(integers: Array) -> Array:
    """NumPy refuses uint64 in some places, and in others lets it wrap round to a negative."""
    if integers.dtype.char not in "LQ":
        return integers
    if integers.size and integers.max() >= 2**63:
        raise IndexError(f"{integers.max()} is out of bounds")
    return integers.astype(np.int64)


def join_key(key: Key, arrays: Sequence[Array]) -> Key:
    remaining = map(signed, arrays)
    return tuple([next(remaining) if entry is ARRAY else entry for entry in key])


def get_item(x: Tensor, key: object) -> Tensor:
    template, arrays = split_key(key)
    return as_element(unshared(GATHER(x, *arrays, key=template)))


def _gather(x: Array, *arrays: Array, key: Key) -> Array:
    return np.asarray(x[join_key(key, arrays)], x.dtype)


def _scatter_add(values: Array, *arrays: Array, key: Key, shape: tuple[int, ...]) -> Array:
    total = np.zeros(shape, values.dtype)
    if all(array.dtype == bool for array in arrays):
        total[join_key(key, arrays)] = values  # no element is named twice
    else:
        np.add.at(total, join_key(key, arrays), values)
    return total


def assign_at(x: Array, key: Key, arrays: Sequence[Array], values: Array) -> None:
    """Of the values with one index, the last in row-major order stays.

    NumPy would go by their order in memory, so that the layout decided the result.
    """
    if any(array.ndim > 1 and array.dtype != bool for array in arrays):
        values, *arrays = [np.asarray(array, order="C") for array in (values, *arrays)]
    x[join_key(key, arrays)] = values[()]


def _replace(x: Array, values: Array, *arrays: Array, key: Key) -> Array:
    result = x.copy()
    assign_at(result, key, arrays, values)
    return result


def _last_writers(*arrays: Array, key: Key, shape: tuple[int, ...]) -> Array:
    """Which of the assigned values are not overwritten by a later one with the same index."""
    joined = join_key(key, arrays)
    marks = np.zeros(shape, np.intp)
    selected = marks[joined]
    positions = np.arange(selected.size).reshape(selected.shape)
    assign_at(marks, key, arrays, positions)
    return np.asarray(marks[joined] == positions)


def _replace_gradient(g: Tensor, indices: list[Tensor], key: Key) -> list[Any]:
    untouched = REPLACE(filled(1, g.shape, dtypes.bool), False, *indices, key=key)
    picked = GATHER(g, *indices, key=key)
    if indices:
        picked = only_where(_LAST_WRITERS(*indices, key=key, shape=g.shape), picked)
    return [only_where(untouched, g), picked]


# Basic indexing makes its views itself, and reports them as this op.
INDEX = define_op("TfbufIndex", lambda x, key: x[key], runs_numpy=False)
GATHER = define_op("TfbufNumpyGather", _gather)
SCATTER_ADD = define_op("TfbufNumpyScatterAdd", _scatter_add)
# A copy of `x` with `values`, of the selection's shape, assigned to it.
REPLACE = define_op("TfbufNumpyReplace", _replace)
_LAST_WRITERS = define_op("TfbufNumpyLastWriters", _last_writers)

define_gradient(
    [INDEX, GATHER],
    lambda g, x_shape, indices, key: SCATTER_ADD(g, *indices, key=key, shape=x_shape),
    inputs="x *indices",
    kind="linear",
)
define_gradient(
    SCATTER_ADD,
    lambda g, indices, key: GATHER(g, *indices, key=key),
    inputs="values *indices",
    kind="linear",
)
define_gradient(_LAST_WRITERS)
define_gradient(REPLACE, joint=_replace_gradient, inputs="x values *indices", kind="linear")
