"""A tensor's values as text and as Python objects. None of this exposes its storage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tfbuf_ext.errors import Error
from tfbuf_ext.ndarray import lend
from tfbuf_ext.recorders import unrecorded

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tfbuf_ext.tensor import Tensor


def readable(tensor: Tensor) -> NDArray[Any]:
    if tensor.dtype.name != "bfloat16":
        return lend(tensor)
    # bfloat16 is the top half of float32, so it can be read without ml_dtypes.
    with unrecorded():
        bits = lend(tensor.bitcast("uint16"))
    return np.asarray(bits.astype(np.uint32) << 16).view(np.float32)


def values_text(tensor: Tensor, prefix: str = "", separator: str = " ") -> str:
    try:
        return np.array2string(readable(tensor), separator=separator, prefix=prefix)
    except (Error, ValueError):
        # Device memory, a dtype that needs ml_dtypes, or a shape beyond NumPy.
        return "<values not shown>"


def describe(tensor: Tensor) -> str:
    prefix = f"{type(tensor).__name__}("
    fields = [values_text(tensor, prefix, ", "), f"shape={tensor.shape}", f"dtype={tensor.dtype}"]
    if tensor.device != "cpu":
        fields.append(f"device={tensor.device!r}")
    if tensor.readonly:
        fields.append("readonly=True")
    return f"{prefix}{', '.join(fields)})"
