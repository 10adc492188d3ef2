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
    """Returns the elements of `x` in another dtype.

    A float that becomes an integer loses its fraction, and an integer that does not fit wraps
    round.

    Args:
        dtype: A `DType`, its name, or a NumPy dtype.
        copy: If false, a tensor that has the dtype already is returned as it is.
        device: None, or the device that `x` is on.

    Raises:
        TypeError: For a conversion from complex to real, or between strings and numbers. Take
            `real(x)` to drop an imaginary part.

    Examples:
        >>> tfbuf.astype([1.9, -1.9], tfbuf.int32)
        Tensor([ 1, -1], shape=(2,), dtype=int32)
    """
    x = as_tensor(x)
    wanted = as_dtype(dtype)
    if device is not None:
        x.to_device(device)
    if x.dtype is wanted:
        return duplicate(x) if copy else x
    return cast(x, wanted)


def _dtype_of(value: Any) -> DType:
    is_dtype = isinstance(value, (DType, str, type, np.dtype))
    return as_dtype(value) if is_dtype else as_tensor(value).dtype


def result_type(*arrays_and_dtypes: TensorLike | DTypeLike) -> DType:
    """Returns the dtype that these operands would promote to in an op.

    Args:
        *arrays_and_dtypes: Arrays, dtypes and Python numbers. A Python number takes the precision
            of the others, and matters only if it is of a higher kind, such as a float among
            integers.

    Raises:
        TypeError: If there is no common dtype, as for strings and numbers.
        ValueError: If there are no arguments.

    Examples:
        >>> tfbuf.result_type(tfbuf.int8, tfbuf.uint8)
        tfbuf.int16
        >>> tfbuf.result_type(tfbuf.float32, 1.0)
        tfbuf.float32
    """
    if not arrays_and_dtypes:
        raise BadValue("result_type: needs at least one array or dtype")
    classes: list[OperandClass] = [
        type(value) if is_weak(value) else _dtype_of(value) for value in arrays_and_dtypes
    ]
    return common_dtype(*dict.fromkeys(classes))


def can_cast(from_: TensorLike | DTypeLike, to: DTypeLike, /) -> bool:
    """Returns whether one dtype promotes to another, so that an op may convert it unasked.

    Args:
        from_: A dtype, or an array that has it.
        to: The dtype to convert to.

    Examples:
        >>> tfbuf.can_cast(tfbuf.int16, tfbuf.float32)
        True
        >>> tfbuf.can_cast(tfbuf.float64, tfbuf.float32)
        False
    """
    source, target = _dtype_of(from_), as_dtype(to)
    try:
        return common_dtype(source, target) is target
    except BadType:
        return False


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> bool:
    """Returns whether a dtype is of a given kind.

    Args:
        kind: A dtype, or one of "bool", "signed integer", "unsigned integer", "integral", "real
            floating", "complex floating" and "numeric". A tuple stands for any of its items.

    Raises:
        ValueError: If a string is not one of these kinds.

    Examples:
        >>> tfbuf.isdtype(tfbuf.bfloat16, "real floating")
        True
        >>> tfbuf.isdtype(tfbuf.bool, ("numeric", tfbuf.string))
        False
    """
    dtype = as_dtype(dtype)
    kinds = kind if isinstance(kind, tuple) else (kind,)
    return True in [_is_of_kind(dtype, each) for each in kinds]


def _is_of_kind(dtype: DType, kind: DTypeLike) -> bool:
    if not isinstance(kind, str):
        return dtype is as_dtype(kind)
    if kind not in _KINDS:
        raise BadValue(f"isdtype: {quoted(kind)} is not a kind; the kinds are {list(_KINDS)}")
    return dtype._kind in _KINDS[kind]


class FloatLimits(SimpleNamespace):
    """The range and precision of a floating dtype, as `finfo` returns them.

    Attributes:
        bits: The width of one number.
        eps: The gap between 1 and the next number up.
        max: The greatest finite number.
        min: The least finite number, which is `-max`.
        smallest_normal: The least positive number that has full precision.
        dtype: The real dtype that these describe.

    Examples:
        >>> limits = tfbuf.finfo(tfbuf.float16)
        >>> limits.bits, limits.max
        (16, 65504.0)
    """

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerLimits(SimpleNamespace):
    """The range of an integer dtype, as `iinfo` returns it.

    Attributes:
        bits: The width of one number.
        max: The greatest number.
        min: The least number.
        dtype: The dtype that these describe.

    Examples:
        >>> tfbuf.iinfo(tfbuf.uint8).max
        255
    """

    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: TensorLike | DTypeLike, /) -> FloatLimits:
    """Returns the range and precision of a floating dtype, as Python numbers.

    Args:
        type: A dtype, or an array that has it. A complex dtype stands for that of its parts.

    Returns:
        An object with `bits`, `eps`, `max`, `min`, `smallest_normal` and `dtype`.

    Raises:
        TypeError: If the dtype is neither floating nor complex.

    Examples:
        >>> tfbuf.finfo(tfbuf.bfloat16).eps
        0.0078125
    """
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
    """Returns the range of an integer dtype, as Python numbers.

    Args:
        type: A dtype, or an array that has it.

    Returns:
        An object with `bits`, `max`, `min` and `dtype`.

    Raises:
        TypeError: If the dtype is not an integer one.

    Examples:
        >>> limits = tfbuf.iinfo(tfbuf.int8)
        >>> limits.min, limits.max
        (-128, 127)
    """
    dtype = _dtype_of(type)
    if dtype._kind not in ("int", "uint"):
        raise BadType(f"iinfo: {dtype} is not an integer dtype")
    limits = _describer(dtype).iinfo(dtype.dtype)
    return IntegerLimits(bits=limits.bits, max=int(limits.max), min=int(limits.min), dtype=dtype)


def _describer(dtype: DType) -> Any:
    """The module that defines the dtype."""
    return np if dtype.name in NUMPY_DTYPES else __import__(dtype.dtype.type.__module__)
