"""What an op that picks a few strings is lent, so that it does not convert them all."""

from __future__ import annotations

from functools import reduce
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from tfbuf_ext.bindings.exchange.ndarray import lend
from tfbuf_ext.bindings.exchange.strings import read_strings, write_strings

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tfbuf_ext.bindings.tensor.tensor import Tensor

Shape = tuple[int, ...]


class StringArray:
    """A tensor of strings that is indexed as a NumPy array of `bytes` is. Results are copies."""

    dtype = np.dtype(object)

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor
        self.shape, self.ndim, self.size = tensor.shape, tensor.ndim, tensor.size

    def __getitem__(self, key: Any) -> NDArray[Any]:
        shape = _selected_shape(self.shape, key)
        if 2 * prod(shape) > self.size:  # converting them all is then quicker
            return np.asarray(lend(self._tensor)[key], object)
        positions = _positions(self.shape, key, shape)
        texts = np.empty(positions.size, object)
        texts[:] = read_strings(self._tensor, positions.ravel().tolist())
        return texts.reshape(positions.shape)

    def __setitem__(self, key: Any, values: Any) -> None:
        positions = _positions(self.shape, key, _selected_shape(self.shape, key))
        texts = np.empty(positions.shape, object)
        texts[...] = values
        write_strings(self._tensor, positions.ravel().tolist(), texts.ravel().tolist())


def _selected_shape(shape: Shape, key: Any) -> Shape:
    """NumPy checks the key too, on an array that takes no room."""
    selected: Shape = np.ndarray(shape, bool, b"\0", strides=[0] * len(shape))[key].shape
    return selected


def _positions(shape: Shape, key: Any, selected: Shape) -> NDArray[np.int64]:
    """`arange(size).reshape(shape)[key]`, at the cost of the result alone."""
    entries = key if isinstance(key, tuple) else (key,)
    if 0 in selected:
        return np.zeros(selected, np.int64)

    steps = [1] * len(shape)
    for axis in reversed(range(1, len(shape))):
        steps[axis - 1] = steps[axis] * shape[axis]
    if not any(entry is Ellipsis for entry in entries):
        entries = (*entries, Ellipsis)
    skipped = len(shape) - sum(map(_axes_taken, entries))

    # Each slice gives the result an axis of its own. The other entries broadcast together.
    lines: list[Any] = []
    picked = np.zeros((), np.int64)
    places = []  # for each of those other entries: its place in the key, and among the lines
    axis = 0
    for place, entry in enumerate(entries):
        if entry is None:
            lines.append(np.zeros(1, np.int64))
        elif entry is Ellipsis or isinstance(entry, slice):
            for part in [slice(None)] * skipped if entry is Ellipsis else [entry]:
                taken = range(shape[axis])[part]
                step = taken.step if len(taken) > 1 else 0
                lines.append((taken.start + step * np.arange(len(taken))) * steps[axis])
                axis += 1
        else:
            places.append((place, len(lines)))
            for index in _integer_arrays(np.asarray(entry)):
                picked = picked + index.astype(np.int64) % shape[axis] * steps[axis]
                axis += 1

    # Their axes take their place if they are adjacent in the key, and otherwise come first.
    are_adjacent = places and places[-1][0] - places[0][0] == len(places) - 1
    lines.insert(places[0][1] if are_adjacent else 0, picked)
    return np.reshape(reduce(np.add.outer, lines), selected)


def _axes_taken(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    is_mask = isinstance(entry, np.ndarray) and entry.dtype == bool
    return entry.ndim if is_mask else 1


def _integer_arrays(index: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """One for each axis that the index takes."""
    if index.dtype != bool:
        return (index,)
    return index.nonzero() if index.ndim else ()
