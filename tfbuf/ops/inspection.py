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
    """Answers the Array API standard's questions about what tfbuf supports.

    Examples:
        >>> info = tfbuf.__array_namespace_info__()
        >>> info.default_device()
        'cpu'
    """

    def capabilities(self) -> dict[str, Any]:
        """Returns which of the standard's optional features tfbuf has.

        A tensor can have more axes than "max dimensions", but not in the ops that run NumPy.

        Examples:
            >>> tfbuf.__array_namespace_info__().capabilities()["max dimensions"]
            64
        """
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        """Returns the device on which new tensors are made.

        Examples:
            >>> tfbuf.__array_namespace_info__().default_device()
            'cpu'
        """
        return "cpu"

    def devices(self) -> tuple[str, ...]:
        """Returns the devices that ops run on. A tensor on another can only pass through.

        Examples:
            >>> tfbuf.__array_namespace_info__().devices()
            ('cpu',)
        """
        return ("cpu",)

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        """Returns the dtype that each kind of Python number gets, and the one for positions.

        Raises:
            ValueError: If `device` is neither None nor "cpu".

        Examples:
            >>> tfbuf.__array_namespace_info__().default_dtypes()["real floating"]
            tfbuf.float64
        """
        _check_device(device)
        return {
            "real floating": dtypes.float64,
            "complex floating": dtypes.complex128,
            "integral": dtypes.int64,
            "indexing": dtypes.int64,
        }

    def dtypes(self, *, device: str | None = None, kind: DTypeLike = None) -> dict[str, DType]:
        """Returns the standard's dtypes by name. tfbuf's others, such as bfloat16, are left out.

        Args:
            kind: If given, only the dtypes of this kind are returned, as `isdtype` decides.

        Raises:
            ValueError: If `device` is neither None nor "cpu".

        Examples:
            >>> list(tfbuf.__array_namespace_info__().dtypes(kind="real floating"))
            ['float32', 'float64']
        """
        _check_device(device)
        return {
            dtype.name: dtype for dtype in _STANDARD_DTYPES if kind is None or isdtype(dtype, kind)
        }


def __array_namespace_info__() -> NamespaceInfo:
    """Returns an object that lists tfbuf's capabilities, devices and dtypes.

    Libraries that are written to the Array API standard call this.

    Examples:
        >>> tfbuf.__array_namespace_info__().devices()
        ('cpu',)
    """
    return NamespaceInfo()
