"""Arithmetic, signs, rounding and the parts of complex numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.ops.elementwise import ALL_KINDS, BY_UFUNC, Elementwise, flat
from tfbuf.ops.promotion import cast, numeric
from tfbuf.ops.scaling import in_float32, limits_of
from tfbuf.ops.selection import where
from tfbuf.tape.cotangents import conjugated, filled, only_where
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.exchange.literals import scalar
from tfbuf_ext.bindings.ops.dispatch import define_op, get_op
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tape.rules import unchanged
from tfbuf_ext.bindings.tensor.magnitudes import is_array_in_range, is_within
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = [
    "abs",
    "add",
    "ceil",
    "conj",
    "copysign",
    "divide",
    "floor",
    "floor_divide",
    "imag",
    "multiply",
    "negative",
    "nextafter",
    "positive",
    "real",
    "reciprocal",
    "remainder",
    "round",
    "sign",
    "signbit",
    "square",
    "subtract",
    "trunc",
]


def add(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 + x2`. Strings are joined."""
    return ADD.binary(x1, x2, out)


ADD = Elementwise(
    "add",
    np.add,
    "AddV2",
    kinds=ALL_KINDS,
    gradient=[unchanged, unchanged],
    also="Add",
    needs="sum",
)

define_gradient("AddN", joint=lambda g, shapes: [g] * len(shapes), kind="elementwise")


def subtract(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 - x2`."""
    return SUBTRACT.binary(x1, x2, out)


SUBTRACT = Elementwise(
    "subtract", np.subtract, "Sub", kinds=ALL_KINDS, gradient=[unchanged, lambda g: -g], needs="sum"
)


def multiply(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 * x2`."""
    return MULTIPLY.binary(x1, x2, out)


MULTIPLY = Elementwise(
    "multiply",
    np.multiply,
    "Mul",
    kinds=ALL_KINDS,
    gradient=[lambda g, y: g * y, lambda g, x: g * x],
)


def divide(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 / x2`. Integers give a floating result."""
    return DIVIDE.binary(x1, x2, out)


def _divisor_gradient(g: Tensor, y: Tensor, out: Tensor) -> Tensor:
    """If `y` is far from 1, `out / y` may be out of range though its product with `g` is not."""
    far = limits_of(y.dtype).max ** (1 / 3)
    if is_within(y, 1 / far, far):
        return -g * (out / y)
    with unrecorded():
        size = abs(y)
        early_divisor = where((size >= 1 / far) & (size <= far), y, 1)
    return -g * (out / early_divisor) / (y / early_divisor)


DIVIDE = Elementwise(
    "divide",
    np.divide,
    "RealDiv",
    kinds=ALL_KINDS,  # NumPy's complex division overflows on the way
    gradient=[lambda g, y: g / y, lambda g, y, out: in_float32(_divisor_gradient, g, y, out)],
    also="Div",
)


def divide_or_zero(x: Tensor, y: Tensor) -> Tensor:
    """`x / y` for one dtype, with 0 where `y` is 0."""
    if not _DIV_NO_NAN.accepts(y.dtype):
        return only_where(y != 0, x / y)[0]
    result: Tensor = _DIV_NO_NAN(x, y)
    return result


_DIV_NO_NAN = get_op("DivNoNan")
define_gradient(
    _DIV_NO_NAN,
    lambda g, y: divide_or_zero(g, y),
    lambda g, y, out: -g * divide_or_zero(out, y),
    kind="elementwise",
)


def floor_divide(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 // x2`: the quotient, rounded down."""
    return FLOOR_DIVIDE.binary(x1, x2, out)


FLOOR_DIVIDE = Elementwise(
    "floor_divide",
    np.floor_divide,
    "TfbufFloorDiv",
    gradient=[flat, flat],
    also="FloorDiv",
    needs="whole",
)


def remainder(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 % x2`, which has the sign of `x2`."""
    return REMAINDER.binary(x1, x2, out)


REMAINDER = Elementwise(
    "remainder",
    np.remainder,
    "TfbufFloorMod",
    gradient=[unchanged, lambda g, x, y: -g * (x // y)],
    also="FloorMod",
    needs="whole",
)


def negative(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`-x`."""
    return NEGATIVE.unary(x, out)


NEGATIVE = Elementwise(
    "negative", np.negative, "Neg TfbufNeg", kinds=ALL_KINDS, gradient=[lambda g: -g]
)


def positive(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`+x`: a copy."""
    return POSITIVE.unary(x, out)


POSITIVE = Elementwise("positive", np.positive, gradient=[unchanged])


def square(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x * x`."""
    return SQUARE.unary(x, out)


SQUARE = Elementwise("square", np.square, "Square", gradient=[lambda g, x: g * (x + x)])

define_gradient(
    "SquaredDifference",
    # For complex numbers this op is the squared magnitude of the difference.
    lambda g, x, y: 2 * real(g) * conjugated(x - y),
    lambda g, x, y: 2 * real(g) * conjugated(y - x),
    kind="elementwise",
)


def reciprocal(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`1 / x`, in the dtype of `x`."""
    return RECIPROCAL.unary(x, out)


def _reciprocal(x: Any) -> Any:
    """NumPy adds the parts of a complex number, and gives zero if that overflows."""
    result = np.reciprocal(x)
    if x.dtype.kind != "c" or is_array_in_range(result, normal=True):
        return result
    return np.where((result == 0) & np.isfinite(x), np.reciprocal(x / 2) / 2, result)


RECIPROCAL = Elementwise(
    "reciprocal",
    _reciprocal,
    "Reciprocal",
    like=np.reciprocal,
    kinds=["float"],
    gradient=[lambda g, out: -g * out * out],
)
BY_UFUNC[np.reciprocal] = RECIPROCAL


def abs(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The magnitude. Its gradient at zero is zero."""
    return ABS.unary(x, out)


ABS = Elementwise(
    "abs", np.absolute, "Abs TfbufAbs", gradient=[lambda g, x: g * conjugated(sign(x))]
)


def _sign_gradient(g: Tensor, x: Tensor, out: Tensor) -> Tensor:
    if x.dtype._kind != "complex":
        return flat(g)
    return 1j * conj(out) * divide_or_zero(imag(g * out), abs(x))


def sign(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """-1, 0 or 1, or NaN for NaN. A complex number is divided by its magnitude."""
    return SIGN.unary(x, out)


def _sign(x: Any) -> Any:
    """The magnitude of a complex number may overflow or be subnormal, so its parts are scaled."""
    if x.dtype.kind != "c":
        return np.sign(x)
    signs = np.sign(x)
    if is_array_in_range(x, normal=True) and is_array_in_range(signs, normal=True):
        return signs
    shift = -np.frexp(np.maximum(np.abs(x.real), np.abs(x.imag)))[1]
    scaled = np.empty_like(x)
    scaled.real, scaled.imag = np.ldexp(x.real, shift), np.ldexp(x.imag, shift)
    return np.sign(scaled)


SIGN = Elementwise("sign", _sign, "TfbufSign", like=np.sign, gradient=[_sign_gradient], also="Sign")
BY_UFUNC[np.sign] = SIGN


def signbit(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Whether the sign bit is set, as it is for -0.0."""
    return SIGNBIT.unary(x, out)


SIGNBIT = Elementwise("signbit", np.signbit)


def copysign(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The magnitude of `x1` with the sign of `x2`."""
    return COPYSIGN.binary(x1, x2, out)


COPYSIGN = Elementwise(
    "copysign", np.copysign, gradient=[lambda g, x, y: g * copysign(1, y) * sign(x), flat]
)


def nextafter(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The next number after `x1` in the direction of `x2`."""
    return NEXTAFTER.binary(x1, x2, out)


class _NextAfter(Elementwise):
    def compute_wider(self, x: Any, y: Any, dtype: DType, out: Any) -> Tensor:
        """The step is one of `dtype`. Only the direction needs the number as it was given."""
        if isinstance(y, Tensor):
            return self.binary(scalar(x, dtype), y, out)
        infinity = scalar(math.inf, dtype)
        return self.binary(x, where(x < y, infinity, where(x > y, -infinity, x)), out)


NEXTAFTER = _NextAfter("nextafter", np.nextafter, gradient=[unchanged, flat], needs="order")


def floor(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The greatest whole number that is not above `x`."""
    return FLOOR.unary(x, out)


FLOOR = Elementwise("floor", np.floor, "Floor", gradient=[flat])


def ceil(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The least whole number that is not below `x`."""
    return CEIL.unary(x, out)


CEIL = Elementwise("ceil", np.ceil, "Ceil", gradient=[flat])


def trunc(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The whole number next to `x` on the side of zero."""
    return TRUNC.unary(x, out)


TRUNC = Elementwise("trunc", np.trunc, gradient=[flat])


def round(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The nearest whole number, with halves going to the even one."""
    x = as_tensor(x)
    return (TRUNC if x.dtype._kind in ("int", "uint") else ROUND).unary(x, out)


ROUND = Elementwise("round", np.rint, "Round", gradient=[flat])


def conj(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The complex conjugate. A real tensor is copied."""
    return CONJ.unary(x, out)


CONJ = Elementwise("conj", np.conjugate, gradient=[lambda g: conjugated(g)])


def real(x: TensorLike, /) -> Tensor:
    """A view of the real parts."""
    tensor = numeric(x, "real")
    return _REAL(tensor) if tensor.dtype._kind == "complex" else tensor


_REAL = define_op("TfbufNumpyReal", np.real)
define_gradient(_REAL, lambda g, x_dtype: cast(g, x_dtype), kind="elementwise")


def imag(x: TensorLike, /) -> Tensor:
    """A view of the imaginary parts, or zeros for a real tensor."""
    tensor = numeric(x, "imag")
    if tensor.dtype._kind != "complex":
        return duplicate(filled(0, tensor.shape, tensor.dtype))
    result: Tensor = _IMAG(tensor)
    return result


_IMAG = define_op("TfbufNumpyImag", np.imag)
define_gradient(_IMAG, lambda g: g * -1j, kind="elementwise")
