"""Delivering what C writes, when it was given a copy of a writable tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tfbuf_ext.bindings.exchange.ndarray import adopt_array, lend
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.writes import begin_write, write

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tfbuf_ext.bindings.tensor.tensor import Tensor

_NUMPY_MAX_RANK = 64


def _bits(tensor: Tensor) -> NDArray[Any]:
    """Elements that are equal only if their bytes are, whatever the dtype."""
    size = tensor.dtype.itemsize
    return lend(tensor).view("V16") if size == 16 else lend(tensor.bitcast(f"uint{8 * size}"))


def store_changes(target: Tensor, now: Tensor, before: Tensor) -> None:
    """Writes the elements that differ from `before`, so that other writes to `target` survive."""
    with unrecorded():
        if target.ndim > _NUMPY_MAX_RANK:
            write(target, now)
        elif target.dtype.name == "string":
            texts, merged = lend(now), lend(target)
            changed = texts != lend(before)
            if changed.any():
                np.copyto(merged, texts, where=changed)
                write(target, adopt_array(merged))
        else:
            begin_write(target)
            np.copyto(_bits(target), _bits(now), where=_bits(now) != _bits(before))
