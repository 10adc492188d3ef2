"""The standard's constants, and its namespace for asking what a library supports."""

from __future__ import annotations

import math
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf._typing import DTypeLike
from tfbuf.ops.datatypes import isdtype
from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.base.errors import BadValue, quoted

__all__ = ["__array_api_version__", "__array_namespace_info__", "e", "inf", "nan", "newaxis", "pi"]

__array_api_version__ = "2025.12"

e = math.e
inf = math.inf
nan = math.nan
newaxis = None
pi = math.pi

_STANDARD_DTYPES = [as_dtype(code) for code in "?bhilBHILfdFD"]


def _check_device(device: str | None) -> None:
    if device not in (None, "cpu"):
        raise BadValue(f"tfbuf computes only on device 'cpu', not on {quoted(device)}")


class NamespaceInfo:
    """What `__array_namespace_info__` returns."""

    def capabilities(self) -> dict[str, Any]:
        """Tensors can have more than 64 dimensions, but not in the ops that run NumPy."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        """Where new tensors are made."""
        return "cpu"

    def devices(self) -> tuple[str, ...]:
        """The devices that ops run on."""
        return ("cpu",)

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        """The dtypes that Python's numbers and positions get."""
        _check_device(device)
        return {
            "real floating": dtypes.float64,
            "complex floating": dtypes.complex128,
            "integral": dtypes.int64,
            "indexing": dtypes.int64,
        }

    def dtypes(self, *, device: str | None = None, kind: DTypeLike = None) -> dict[str, DType]:
        """The standard's dtypes by name, or those of a `kind` as in `isdtype`."""
        _check_device(device)
        return {
            dtype.name: dtype for dtype in _STANDARD_DTYPES if kind is None or isdtype(dtype, kind)
        }


def __array_namespace_info__() -> NamespaceInfo:
    """Returns an object that lists tfbuf's capabilities, devices and dtypes."""
    return NamespaceInfo()
