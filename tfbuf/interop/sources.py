"""Importing what is neither a tensor, a NumPy array nor a Python literal."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfbuf_ext.convert import asarray
from tfbuf_ext.dlpack import from_dlpack
from tfbuf_ext.errors import NotAnArray
from tfbuf_ext.tensor import Tensor


def import_foreign(obj: Any, copy: bool | None) -> Tensor:
    if hasattr(obj, "__dlpack__"):
        return from_dlpack(obj, copy=copy)
    if any(hasattr(obj, name) for name in ("__array__", "__array_interface__")):
        return asarray(np.asarray(obj), copy=copy)
    try:
        view = memoryview(obj)
    except TypeError:
        raise NotAnArray(f"cannot make a tensor from {type(obj).__name__}") from None
    return asarray(np.asarray(view), copy=copy)
