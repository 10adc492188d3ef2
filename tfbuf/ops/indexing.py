"""Indexing with masks and integer arrays, and the ops behind item assignment and its gradient.

An op takes a key as an attr, with `ARRAY` in the place of each array, and the arrays as its last
inputs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum
from math import prod
from typing import Any, TypeAlias, TypeVar

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import Shape
from tfbuf.ops.basic_keys import Key
from tfbuf.ops.shape_rules import hollow, like_first
from tfbuf.tape.cotangents import Cotangent, PartialSum, mask_of, only_where, value_of
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import as_integer
from tfbuf_ext.bindings.base.errors import BadIndex, BadValue, NotAnArray
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import unshared
from tfbuf_ext.bindings.tensor.elements import as_element
from tfbuf_ext.bindings.tensor.tensor import Tensor

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
_T = TypeVar("_T")


class _Placeholder(Enum):
    ARRAY = "array"


ARRAY = _Placeholder.ARRAY
_INDEX_KINDS = ("bool", "int", "uint")
# Two for each axis of the highest rank: one that takes it away, and one that adds another.
_MAX_ENTRIES = 512
# Only a broadcast is larger than this, and reading it would take minutes or years.
_MAX_INDEX_SIZE = 2**36


def split_key(key: object) -> tuple[Key, list[Tensor]]:
    if isinstance(key, tuple) and len(key) > _MAX_ENTRIES:
        raise BadIndex(f"too many indices: {len(key)}")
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
    return None if bound is None else as_integer("indexing", "a slice's bound", bound)


def _index_array(entry: object) -> Tensor:
    try:
        array = as_tensor(entry)
    except NotAnArray:
        raise BadIndex(f"cannot index with {type(entry).__name__}") from None
    if isinstance(entry, (list, tuple)) and array.size == 0:
        return array.astype(dtypes.int64)
    if array.dtype._kind not in _INDEX_KINDS:
        raise BadIndex(f"an index must hold integers or booleans, not {array.dtype}")
    check_index_size(array)
    return array


def check_index_size(array: Tensor) -> None:
    if prod(array._shape_for_checks) > _MAX_INDEX_SIZE:
        raise BadValue(f"an index of shape {array.shape} has more than 2**36 elements")


def signed(integers: Array) -> Array:
    """NumPy refuses uint64 in some places, and in others lets it wrap round to a negative."""
    if integers.dtype.char not in "LQ":
        return integers
    if integers.size and integers.max() >= 2**63:
        raise IndexError(f"{integers.max()} is out of bounds")
    return integers.astype(np.int64)


def join_key(key: Key, arrays: Sequence[Array]) -> Key:
    if not arrays:
        return key
    remaining = map(signed, arrays)
    return tuple([next(remaining) if entry is ARRAY else entry for entry in key])


def get_item(x: Tensor, key: object) -> Tensor:
    template, arrays = split_key(key)
    return as_element(unshared(GATHER(x, *arrays, key=template)))


def _gather(x: Array, *arrays: Array, key: Key) -> Array:
    picked = np.asarray(x[join_key(key, arrays)], x.dtype)
    # Never a view, since a partial sum goes on to change `x` in place.
    return picked if arrays else picked.copy()


def _may_repeat(arrays: Sequence[Array]) -> bool:
    """Whether a key with these arrays can name an element twice."""
    for array in arrays:  # noqa: SIM110, as a generator would take longer than a small scatter
        if array.size > 1 and array.dtype.kind != "b":
            return True
    return False


def _add_to(total: Array, key: Key, arrays: Sequence[Array], values: Array) -> None:
    """`total[key] += values`, with every value that goes to one element counted."""
    joined = join_key(key, arrays)
    if not _may_repeat(arrays):
        total[joined] += values
    else:
        _add_repeatedly(total, joined, values)


def _add_repeatedly(total: Array, joined: Key, values: Array) -> None:
    # A sum of ones stops growing at 256 in bfloat16, 2048 in float16 and 2**24 in float32.
    is_narrow = values.itemsize <= 2 and values.dtype.kind != "b"
    if not is_narrow and (values.size < 2**24 or values.dtype.char not in "fF"):
        np.add.at(total, joined, values)
    else:
        # Only the named elements of this are touched, so a large table costs no more.
        wide = np.empty(total.shape, np.promote_types(total.dtype, np.float64))
        wide[joined] = total[joined]
        np.add.at(wide, joined, values.astype(wide.dtype))
        total[joined] = wide[joined]


def _scatter_add(values: Array, *arrays: Array, key: Key, shape: tuple[int, ...]) -> Array:
    total = np.zeros(shape, values.dtype)
    if _may_repeat(arrays):
        _add_repeatedly(total, join_key(key, arrays), values)
    else:
        total[join_key(key, arrays)] = values
    return total


def _pieces(keys: Sequence[Key], inputs: Sequence[_T]) -> Iterator[tuple[Key, _T, list[_T]]]:
    """Each key with its values and its arrays, which follow each other among the inputs."""
    remaining = iter(inputs)
    for key in keys:
        yield key, next(remaining), [next(remaining) for entry in key if entry is ARRAY]


def _add_at(x: Array, *inputs: Array, keys: tuple[Key, ...], in_place: bool = False) -> Array:
    total = x if in_place else x.copy()
    for key, values, arrays in _pieces(keys, inputs):
        _add_to(total, key, arrays, values)
    return total


def assign_at(x: Array, key: Key, arrays: Sequence[Array], values: Array) -> None:
    """Of the values with one index, the last in row-major order stays.

    NumPy would go by their order in memory, so that the layout decided the result.
    """
    for index in arrays:
        if index.ndim > 1 and index.dtype != bool:
            values, *arrays = [np.asarray(array, order="C") for array in (values, *arrays)]
            break
    x[join_key(key, arrays)] = values[()]


def _replace(x: Array, values: Array, *arrays: Array, key: Key, in_place: bool = False) -> Array:
    result = x if in_place else x.copy()
    assign_at(result, key, arrays, values)
    return result


def _last_writers(*arrays: Array, key: Key, shape: tuple[int, ...]) -> Array:
    """Which of the assigned values are not overwritten by a later one with the same index."""
    joined = join_key(key, arrays)
    marks = np.empty(shape, np.intp)  # only the named elements are touched
    selected = marks[joined]
    positions = np.arange(selected.size).reshape(selected.shape)
    assign_at(marks, key, arrays, positions)
    return np.asarray(marks[joined] == positions)


def _index_gradient(g: Cotangent | PartialSum, x_shape: Shape, key: Key) -> Tensor | PartialSum:
    if isinstance(g, PartialSum):
        if g.is_sparse():
            from tfbuf.ops.view_gradients import through_index

            if (moved := through_index(g, x_shape, key)) is not None:
                return moved
        g = g.total()
    # A piece such as `x[1:]` saves nothing by waiting for others.
    if isinstance(g, Tensor) and 2 * g.size > prod(x_shape):
        whole: Tensor = SCATTER_ADD(g, key=key, shape=x_shape)
        return whole
    return PartialSum.of_piece(x_shape, g, key)


def _replace_gradient(
    g: Cotangent | PartialSum, indices: list[Tensor], key: Key, x_shape: Shape
) -> list[Any]:
    whole = PartialSum.of(g)
    picked = whole.read(key, indices)
    if indices and any(index.dtype is not dtypes.bool and index.size > 1 for index in indices):
        kept = _LAST_WRITERS(*indices, key=key, shape=x_shape)
        picked = only_where(kept & mask_of(picked), value_of(picked))
    return [whole.without(key, indices), picked]


def _add_at_gradient(
    g: Cotangent | PartialSum, parts: list[Tensor], keys: tuple[Key, ...]
) -> list[Any]:
    whole = PartialSum.of(g)
    results: list[Any] = [whole]
    for key, _, arrays in _pieces(keys, parts):
        results += [whole.read(key, arrays)] + [None] * len(arrays)
    return results


def _selected_shape(shape: Shape, key: Key, arrays: Sequence[Any]) -> Shape:
    indices = [hollow(array.shape, array.dtype) for array in arrays]
    if any(index.dtype == bool for index in indices):
        raise ValueError("only the mask's elements can tell")
    return tuple(np.shape(hollow(shape, "V0")[join_key(key, indices)]))


def _masks(x: object, *arrays: Tensor) -> list[Tensor]:
    return [array for array in arrays if array.dtype is dtypes.bool]


# Basic indexing does its work itself, and reports it as this op.
INDEX = define_op("TfbufIndex", lambda x, key: x[key], "indexes", runs_numpy=False)
GATHER = define_op(
    "TfbufNumpyGather",
    _gather,
    "picks_from_first",
    shapes=lambda x, *arrays, key: [(x.dtype, _selected_shape(x.shape, key, arrays))],
    sized_by=_masks,
)
# Zeros of `shape`, with `values` added at the key.
SCATTER_ADD = define_op(
    "TfbufNumpyScatterAdd",
    _scatter_add,
    shapes=lambda values, *_, key, shape: [(values.dtype, shape)],
)
# These two change a copy of `x`. Whoever holds the only reference to it may pass `in_place`.
# One assigns `values`, of the selection's shape. The other adds values at each of several keys.
REPLACE = define_op("TfbufNumpyReplace", _replace, "updates_first", shapes=like_first)
_ADD_AT = define_op("TfbufNumpyAddAt", _add_at, "updates_first", shapes=like_first)
_LAST_WRITERS = define_op(
    "TfbufNumpyLastWriters",
    _last_writers,
    shapes=lambda *arrays, key, shape: [(bool, _selected_shape(shape, key, arrays))],
    sized_by=lambda *arrays: _masks(None, *arrays),
)

define_gradient(INDEX, _index_gradient, kind="pieces")
define_gradient(
    GATHER,
    lambda g, x_shape, indices, key: PartialSum.of_piece(x_shape, g, key, *indices),
    inputs="x *indices",
    kind="masked",
)
define_gradient(
    SCATTER_ADD,
    lambda g, indices, key: GATHER(g, *indices, key=key),
    inputs="values *indices",
    kind="linear",
)
define_gradient(_LAST_WRITERS)
define_gradient(REPLACE, joint=_replace_gradient, inputs="x values *indices", kind="pieces")
define_gradient(_ADD_AT, joint=_add_at_gradient, inputs="x *parts", kind="pieces")
