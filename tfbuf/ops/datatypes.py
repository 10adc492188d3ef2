"""Converting between dtypes, and asking about them."""

from __future__ import annotations

from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import DTypeLike, TensorLike
from tfbuf.ops.promotion import NUMPY_DTYPES, OperandClass, cast, common_dtype, is_weak
from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["astype", "can_cast", "finfo", "iinfo", "isdtype", "result_type"]

_KINDS = {
    "bool": ("bool",),
    "signed integer": ("int",),
    "unsigned integer": ("uint",),
    "integral": ("int", "uint"),
    "real floating": ("float",),
    "complex floating": ("complex",),
    "numeric": ("int", "uint", "float", "complex"),
}


def astype(
    x: TensorLike, dtype: DTypeLike, /, *, copy: bool = True, device: str | None = None
) -> Tensor:
    """`x` in another dtype. With `copy=False`, a tensor that has the dtype is returned as it is.

    Complex numbers do not convert to real ones: take `real(x)` first.
    """
    x = as_tensor(x)
    wanted = as_dtype(dtype)
    if device is not None:
        x.to_device(device)
    if x.dtype is wanted:
        return duplicate(x) if copy else x
    try:
        return cast(x, wanted)
    except BadType as error:
        raise BadType(f"astype: {error}") from None


def _dtype_of(value: Any) -> DType:
    is_dtype = isinstance(value, (DType, str, type, np.dtype))
    return as_dtype(value) if is_dtype else as_tensor(value).dtype


def result_type(*arrays_and_dtypes: TensorLike | DTypeLike) -> DType:
    """The dtype that these promote to. A Python number adapts to the others."""
    if not arrays_and_dtypes:
        raise BadValue("result_type: needs at least one array or dtype")
    classes: list[OperandClass] = [
        type(value) if is_weak(value) else _dtype_of(value) for value in arrays_and_dtypes
    ]
    return common_dtype(*dict.fromkeys(classes))


def can_cast(from_: TensorLike | DTypeLike, to: DTypeLike, /) -> bool:
    """Whether `from_` promotes to `to`, which is what NumPy calls a safe cast."""
    source, target = _dtype_of(from_), as_dtype(to)
    try:
        return common_dtype(source, target) is target
    except BadType:
        return False


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> bool:
    """Whether `dtype` is `kind`, or is one of a tuple of kinds.

    A kind is a dtype, "bool", "signed integer", "unsigned integer", "integral", "real floating",
    "complex floating" or "numeric".
    """
    dtype = as_dtype(dtype)
    kinds = kind if isinstance(kind, tuple) else (kind,)
    return True in [_is_of_kind(dtype, entry) for entry in kinds]


def _is_of_kind(dtype: DType, kind: DTypeLike) -> bool:
    if not isinstance(kind, str):
        return dtype is as_dtype(kind)
    if kind not in _KINDS:
        raise BadValue(f"isdtype: {quoted(kind)} is not a kind; the kinds are {list(_KINDS)}")
    return dtype._kind in _KINDS[kind]


class FloatLimits(SimpleNamespace):
    """What `finfo` returns."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerLimits(SimpleNamespace):
    """What `iinfo` returns."""

    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: TensorLike | DTypeLike, /) -> FloatLimits:
    """`bits`, `eps`, `max`, `min` and `smallest_normal` of a float, or of a complex one's parts."""
    dtype = _dtype_of(type)
    if dtype._kind not in ("float", "complex"):
        raise BadType(f"finfo: {dtype} is not a floating dtype")
    return FloatLimits(**_float_limits(dtype))


@cache
def _float_limits(dtype: DType) -> dict[str, Any]:
    limits: Any
    if dtype is dtypes.bfloat16:
        # A float32 with 7 bits of fraction. This way needs no ml_dtypes.
        limits = SimpleNamespace(
            bits=16, eps=2**-7, max=(2 - 2**-7) * 2**127, smallest_normal=2**-126, dtype=dtype
        )
    else:
        limits = _describer(dtype).finfo(dtype.dtype)
    return {
        "bits": limits.bits,
        "eps": float(limits.eps),
        "max": float(limits.max),
        "min": -float(limits.max),
        "smallest_normal": float(limits.smallest_normal),
        "dtype": as_dtype(limits.dtype),
    }


def iinfo(type: TensorLike | DTypeLike, /) -> IntegerLimits:
    """`bits`, `max` and `min` of an integer dtype."""
    dtype = _dtype_of(type)
    if dtype._kind not in ("int", "uint"):
        raise BadType(f"iinfo: {dtype} is not an integer dtype")
    limits = _describer(dtype).iinfo(dtype.dtype)
    return IntegerLimits(bits=limits.bits, max=int(limits.max), min=int(limits.min), dtype=dtype)


def _describer(dtype: DType) -> Any:
    """The module that defines the dtype."""
    return np if dtype.name in NUMPY_DTYPES else __import__(dtype.dtype.type.__module__)
