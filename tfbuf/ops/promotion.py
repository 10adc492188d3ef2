"""Which dtypes ops compute in. NumPy 2 decides, and it follows the Array API standard."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.ops.exporting import Writer, define_export
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.dtypes import DType, all_dtypes, as_dtype
from tfbuf_ext.bindings.base.errors import BadType
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.exchange.literals import scalar
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tfbuf_ext.bindings.graph.value_types import Type

# A dtype, or the type of a Python scalar, which adapts to the other operands.
OperandClass: TypeAlias = DType | type

NUMPY_DTYPES = frozenset(as_dtype(code).name for code in "?bhilBHILefdFD")
# What the native kernels compute on.
NATIVE_DTYPES = NUMPY_DTYPES | {"bfloat16"}
# What LAPACK and the Fourier transforms compute on.
WIDE_FLOATS = frozenset([dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128])
_REAL_DTYPES = {dtypes.complex64: dtypes.float32, dtypes.complex128: dtypes.float64}

# NumPy's promotion does not know the other dtypes, so a like one of its own stands in for each.
_STAND_INS: dict[str, np.dtype[Any]] = {
    "float": np.dtype("float16"),
    "int": np.dtype("int8"),
    "uint": np.dtype("uint8"),
}
_EXTRA_DTYPES = {dtype.name for dtype in all_dtypes() if dtype._kind in _STAND_INS} - NUMPY_DTYPES


def is_native(dtype: DType) -> bool:
    return dtype.name in NATIVE_DTYPES


def class_names(classes: Sequence[OperandClass]) -> str:
    return " and ".join(getattr(operand, "__name__", None) or str(operand) for operand in classes)


def resolve(
    classes: Sequence[OperandClass], ask_numpy: Callable[..., Sequence[np.dtype[Any]]]
) -> list[DType]:
    """Has NumPy choose dtypes for operands of these classes. Raises TypeError if there are none."""
    given = {operand for operand in classes if isinstance(operand, DType)}
    if any(dtype._kind == "quantized" for dtype in given):
        raise TypeError
    if dtypes.string in given:
        if any(operand is not dtypes.string for operand in classes):
            raise TypeError
        return [dtypes.string for _ in ask_numpy(*[np.dtype(object)] * len(classes))]

    extras = {dtype for dtype in given if dtype.name in _EXTRA_DTYPES}
    narrow_floats = {dtype for dtype in given if dtype._kind == "float" and dtype.itemsize <= 2}
    stand_ins = dict(_STAND_INS)
    if len(narrow_floats) > 1:
        stand_ins["float"] = np.dtype("float32")  # neither holds the other

    def for_numpy(operand: OperandClass) -> object:
        if not isinstance(operand, DType):
            return operand
        return stand_ins[operand._kind] if operand in extras else operand.dtype

    results = [as_dtype(chosen) for chosen in ask_numpy(*map(for_numpy, classes))]
    for extra in extras:
        stand_in = as_dtype(_STAND_INS[extra._kind])
        rivals = {dtype for dtype in given if dtype._kind == extra._kind}
        if rivals == {extra}:
            results = [extra if dtype is stand_in else dtype for dtype in results]
    return results


@cache
def common_dtype(*classes: OperandClass) -> DType:
    def ask_numpy(*operands: Any) -> list[np.dtype[Any]]:
        return [
            np.result_type(
                *[operand() if isinstance(operand, type) else operand for operand in operands]
            )
        ]

    if isinstance(classes[0], DType) and all(operand is classes[0] for operand in classes):
        return classes[0]
    try:
        return resolve(classes, ask_numpy)[0]
    except TypeError:
        raise BadType(f"{class_names(classes)} have no common dtype") from None


def is_weak(value: object) -> bool:
    return type(value) in (int, float, complex)


def promote(*operands: TensorLike) -> list[Tensor]:
    """The operands as tensors of their common dtype. Those that have it already are not copied."""
    for operand in operands:
        if not isinstance(operand, Tensor) or operand.dtype is not operands[0].dtype:
            break
    else:
        return list(operands)
    values = [operand if is_weak(operand) else as_tensor(operand) for operand in operands]
    classes: list[Any] = [getattr(value, "dtype", type(value)) for value in values]
    dtype = common_dtype(*dict.fromkeys(classes))
    return [
        cast(value, dtype) if isinstance(value, Tensor) else scalar(value, dtype)
        for value in values
    ]


def numeric(x: TensorLike, name: str) -> Tensor:
    tensor = as_tensor(x)
    if tensor.dtype._kind in ("string", "quantized"):
        raise BadType(f"{name}: cannot be applied to {tensor.dtype}")
    return tensor


def widened(x: Tensor) -> Tensor:
    """`x`, in a dtype that the native kernels compute on."""
    if x.dtype.name in NATIVE_DTYPES:
        return x
    return cast(x, dtypes.float32 if x.dtype._kind == "float" else dtypes.int8)


def real_dtype(dtype: DType) -> DType:
    return _REAL_DTYPES.get(dtype, dtype)


def at_least_float32(x: Tensor) -> Tensor:
    """For sums of squares and exponentials, which overflow the narrow floats."""
    return cast(x, dtypes.float32) if x.dtype.itemsize < 4 else x


def as_inexact(x: TensorLike) -> Tensor:
    """Integers and booleans as float64, and anything else as it is."""
    tensor = as_tensor(x)
    return cast(tensor, dtypes.float64) if tensor.dtype._kind in ("bool", "int", "uint") else tensor


_CAST = get_op("TfbufCast")
_NUMPY_CAST = define_op("TfbufNumpyCast", lambda x, DstT: x.astype(DstT))


def cast(x: Tensor, dtype: DType) -> Tensor:
    """`x` itself if it has the dtype. It never drops an imaginary part."""
    source = x.dtype
    if source is dtype:
        return x
    if source._kind == "complex" and dtype._kind not in ("complex", "bool"):
        raise BadType(f"cannot convert {source} to {dtype}: take real() first")
    return projected(x, dtype)


def projected(x: Tensor, dtype: DType) -> Tensor:
    """`cast` for gradient rules, where a real input gets the real part of a complex cotangent."""
    source = x.dtype
    if source is dtype:
        return x
    if source.name in NATIVE_DTYPES and dtype.name in NATIVE_DTYPES:
        result: Tensor = _CAST(x, DstT=dtype)
    elif {source._kind, dtype._kind} & {"string", "quantized"}:
        raise BadType(f"cannot convert {source} to {dtype}")
    else:
        result = _NUMPY_CAST(x, DstT=dtype)
    return result


define_gradient(
    ["Cast", _CAST, _NUMPY_CAST], lambda g, x_dtype: projected(g, x_dtype), kind="linear"
)


def _export_cast(w: Writer, x: int, kind: Type, result: Type, **_: Any) -> int:
    source, target = kind.dtype, result.dtype
    if source._kind == "complex" and target is dtypes.bool:
        return w.op("NotEqual", x, w.number(0, source))
    is_wider = source.itemsize >= 4 and source not in (dtypes.float32, dtypes.complex64)
    if target in (dtypes.float16, dtypes.bfloat16) and is_wider:
        if source in (dtypes.int64, dtypes.uint64):
            x = _exact_in_float64(w, x, source)
        x = _rounded_to_odd(w, w.cast(x, dtypes.float64))
    return w.cast(x, target)


def _exact_in_float64(w: Writer, x: int, dtype: DType) -> int:
    """Gathers the bits that a large integer would lose into the lowest one that it keeps."""
    low_bits = w.number(0x7FF, dtype)
    carried = w.op("BitwiseOr", x, w.op("AddV2", w.op("BitwiseAnd", x, low_bits), low_bits))
    gathered = w.op("BitwiseAnd", carried, w.op("Invert", low_bits))
    size = w.op("Abs", w.cast(x, dtypes.float64))
    return w.select(w.op("Less", size, w.number(2**53, dtypes.float64)), x, gathered)


def _rounded_to_odd(w: Writer, x: int) -> int:
    """From float64 to float32, in the one way that does no harm to a second rounding."""
    nearest = w.cast(x, dtypes.float32)
    back = w.cast(nearest, dtypes.float64)
    went_up = w.cast(w.op("Greater", w.op("Abs", back), w.op("Abs", x)), dtypes.int32)
    is_inexact = w.cast(w.op("NotEqual", back, x), dtypes.int32)
    truncated = w.op("Sub", w.op("Bitcast", nearest, type=dtypes.int32), went_up)
    return w.op("Bitcast", w.op("BitwiseOr", truncated, is_inexact), type=dtypes.float32)


define_export("TfbufCast", _export_cast)
