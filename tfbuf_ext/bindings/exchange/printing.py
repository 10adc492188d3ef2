"""A tensor's values as text and as Python objects. None of this exposes its storage."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from tfbuf_ext.bindings.base.dtypes import as_dtype
from tfbuf_ext.bindings.base.errors import Error, OutOfMemory
from tfbuf_ext.bindings.exchange.ndarray import lend
from tfbuf_ext.bindings.exchange.string_arrays import StringArray
from tfbuf_ext.bindings.tensor.recorders import unrecorded

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tfbuf_ext.bindings.tensor.tensor import Tensor

# A summary shows fewer elements at each end, or none, if it would otherwise show more than this.
_SUMMARY_LIMIT = 50_000
# Whatever NumPy's threshold is set to, a larger tensor is summarised.
_PRINTING_LIMIT = 10**8
# The least room that a list takes, and each of its items.
_LIST_BYTES, _ITEM_BYTES = 56, 8
_BFLOAT16 = as_dtype("bfloat16")


def readable(tensor: Tensor) -> NDArray[Any]:
    """All the elements, in a dtype whose `tolist` gives Python's numbers."""
    if not 0 < tensor.size <= _SUMMARY_LIMIT:
        _check_room(tensor)
    return _picked(tensor, None) if tensor.dtype is _BFLOAT16 else lend(tensor)


def _check_room(tensor: Tensor) -> None:
    """A broadcast or empty tensor takes no memory, though its lists may take more than exists."""
    count, needed = 1, 0
    for size in tensor.shape:
        needed += count * (_LIST_BYTES + size * _ITEM_BYTES)
        count *= size
    if needed < 2**28:
        return
    if tensor.dtype._kind in ("float", "complex"):
        needed += count * sys.getsizeof(0.0)
    if needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise OutOfMemory(
            f"Python objects for shape {tensor.shape} would take {needed} bytes, which is more "
            "than the machine has: convert a slice"
        )


def _picked(tensor: Tensor, key: Any) -> NDArray[Any]:
    """The elements at a key of NumPy's, or all for None. No others are converted."""
    if tensor.dtype.name == "string" and key is not None:
        return StringArray(tensor)[key]
    if tensor.dtype is not _BFLOAT16:
        return lend(tensor) if key is None else lend(tensor)[key]
    # bfloat16 is the top half of float32, so it can be read without ml_dtypes.
    with unrecorded():
        bits = _picked(tensor.bitcast("uint16"), key)
    return np.asarray(bits.astype(np.uint32) << 16).view(np.float32)


def values_text(tensor: Tensor, prefix: str = "", separator: str = " ") -> str:
    options = np.get_printoptions()
    try:
        if tensor.size <= min(options["threshold"], _PRINTING_LIMIT):
            return np.array2string(_picked(tensor, None), separator=separator, prefix=prefix)
        for edge in (options["edgeitems"], 1):
            if prod([min(size, 2 * edge + 1) for size in tensor.shape]) <= _SUMMARY_LIMIT:
                ends = _picked(tensor, np.ix_(*[_ends(size, edge) for size in tensor.shape]))
                return np.array2string(
                    np.asarray(ends),
                    separator=separator,
                    prefix=prefix,
                    threshold=0,
                    edgeitems=edge,
                )
    except (Error, ValueError, IndexError):
        pass  # device memory, a dtype that needs ml_dtypes, or a shape beyond NumPy
    return "<values not shown>"


def _ends(size: int, edge: int) -> Sequence[int]:
    """The positions that a summary shows, and one between them that it prints as `...`."""
    if size <= 2 * edge:
        return range(size)
    return [*range(edge + 1), *range(size - edge, size)]


def describe(tensor: Tensor) -> str:
    prefix = f"{type(tensor).__name__}("
    fields = [values_text(tensor, prefix, ", "), f"shape={tensor.shape}", f"dtype={tensor.dtype}"]
    if tensor.device != "cpu":
        fields.append(f"device={tensor.device!r}")
    if tensor.readonly:
        fields.append("readonly=True")
    return f"{prefix}{', '.join(fields)})"
