"""Powers, logarithms, and trigonometric and hyperbolic functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.ops.arithmetic import divide_or_zero, real, signbit
from tfbuf.ops.elementwise import ALL_KINDS, BY_UFUNC, Elementwise
from tfbuf.ops.logic import isfinite, isinf
from tfbuf.ops.scaling import in_float32, is_normal, limits_of, power_of_two_near
from tfbuf.ops.selection import maximum, where
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.tensor.magnitudes import is_array_in_range, is_within
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "exp",
    "expm1",
    "hypot",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "pow",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]


def _base_gradient(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """`y * x ** (y - 1)`, or `y * x ** y / x` where `y - 1` would round or be the larger power."""
    last_exact = 1 / limits_of(y.dtype).eps
    if y.dtype._kind == "float" and is_within(y, 0.5, last_exact, positive=True):
        return g * y * x ** (y - 1)
    divides = ((real(y) < 0.5) | (real(y) > last_exact)) & (x != 0) & isfinite(x)
    # x ** 0 is flat even at 0, where the first formula gives 0 * inf.
    power = x ** where(divides | (y == 0), y, y - 1)
    return g * power * y / where(divides, x, 1)


def _exponent_gradient(g: Tensor, x: Tensor, out: Tensor) -> Tensor:
    # 0 ** y is flat for y > 0, where the general formula gives 0 * -inf.
    return g * out * log(where(x == 0, 1, x))


def pow(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 ** x2`. An integer to a negative integer power is an error."""
    return POW.binary(x1, x2, out)


def _power(x: Any, y: Any) -> Any:
    """For a negative whole exponent NumPy inverts a complex power, which may have overflowed."""
    result = np.power(x, y)
    if result.dtype.kind != "c" or is_array_in_range(result, normal=True):
        return result
    is_lost = (np.isnan(result) | (result == 0)) & np.isfinite(x) & (abs(x) > 1) & (y.real < 0)
    return np.where(is_lost, np.power(np.reciprocal(x), -y), result)


POW = Elementwise(
    "pow",
    _power,
    "Pow TfbufPow",
    like=np.power,
    gradient=[
        lambda g, x, y: in_float32(_base_gradient, g, x, y),
        lambda g, x, out: in_float32(_exponent_gradient, g, x, out),
    ],
    needs="whole",
)
BY_UFUNC[np.power] = POW


def sqrt(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The principal square root."""
    return SQRT.unary(x, out)


SQRT = Elementwise("sqrt", np.sqrt, "Sqrt", gradient=[lambda g, out: g / (out + out)])
define_gradient("Rsqrt", lambda g, out: -0.5 * g * out * out * out, kind="elementwise")


def hypot(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`sqrt(x1**2 + x2**2)`, without overflow. Its gradient at the origin is zero."""
    return HYPOT.binary(x1, x2, out)


def _unit_for(x: Tensor, y: Tensor) -> Tensor:
    """Measured in this, the distance of a point from the origin is a normal number."""
    return power_of_two_near(maximum(abs(x), abs(y)))


def _leg_gradient(g: Tensor, leg: Tensor, x: Tensor, y: Tensor, out: Tensor) -> Tensor:
    """`leg` is `x` or `y`."""
    if is_normal(out, zeros=True):
        return g * divide_or_zero(leg, out)
    return in_float32(_scaled_leg_gradient, g, leg, x, y)


def _scaled_leg_gradient(g: Tensor, leg: Tensor, x: Tensor, y: Tensor) -> Tensor:
    unit = _unit_for(x, y)
    return g * divide_or_zero(leg / unit, hypot(x / unit, y / unit))


HYPOT = Elementwise(
    "hypot",
    np.hypot,
    gradient=[
        lambda g, x, y, out: _leg_gradient(g, x, x, y, out),
        lambda g, x, y, out: _leg_gradient(g, y, x, y, out),
    ],
    needs="order",
)


def exp(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`e ** x`."""
    return EXP.unary(x, out)


EXP = Elementwise("exp", np.exp, "Exp", gradient=[lambda g, out: g * out])


def expm1(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`exp(x) - 1`, accurate near zero."""
    return EXPM1.unary(x, out)


# NumPy's complex formula gives NaN where the exponential overflows, and for some infinities.
EXPM1 = Elementwise("expm1", np.expm1, "Expm1", kinds=ALL_KINDS, gradient=[lambda g, x: g * exp(x)])


def log(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The natural logarithm."""
    return LOG.unary(x, out)


LOG = Elementwise("log", np.log, "Log", gradient=[lambda g, x: g / x])


def log1p(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`log(1 + x)`, accurate near zero."""
    return LOG1P.unary(x, out)


# NumPy's complex formula adds the 1 first, and so loses a small real part.
LOG1P = Elementwise(
    "log1p", np.log1p, "Log1p", kinds=ALL_KINDS, gradient=[lambda g, x: g / (1 + x)]
)


def log2(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The logarithm to base 2."""
    return LOG2.unary(x, out)


LOG2 = Elementwise("log2", np.log2, gradient=[lambda g, x: g / x * (1 / math.log(2))])


def log10(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The logarithm to base 10."""
    return LOG10.unary(x, out)


LOG10 = Elementwise("log10", np.log10, gradient=[lambda g, x: g * (1 / math.log(10)) / x])


def _share(g: Tensor, x: Tensor, other: Tensor) -> Tensor:
    """The part of `g` that exp(x) is of exp(x) + exp(other): half if both are the same infinity."""
    return g * SIGMOID.unary(where((x == other) & (abs(x) == math.inf), 0, x - other), None)


def logaddexp(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`log(exp(x1) + exp(x2))`, without overflow."""
    return LOGADDEXP.binary(x1, x2, out)


LOGADDEXP = Elementwise(
    "logaddexp",
    np.logaddexp,
    gradient=[
        lambda g, x, y: in_float32(_share, g, x, y),
        lambda g, x, y: in_float32(_share, g, y, x),
    ],
    needs="sum",
)

# `tfbuf.nn.sigmoid`. The rule does not use 1 - out, which rounds to zero for large x.
SIGMOID: Elementwise = Elementwise(
    "sigmoid",
    lambda x: 1 / (1 + np.exp(-x)),
    "Sigmoid",
    like=np.exp,
    gradient=[lambda g, x, out: g * out * SIGMOID.unary(-x, None)],
)


def _erf_gradient(g: Tensor, x: Tensor) -> Tensor:
    return g * exp(-x * x) * (2 / math.sqrt(math.pi))


define_gradient("Erf", lambda g, x: in_float32(_erf_gradient, g, x), kind="elementwise")
define_gradient("Erfc", lambda g, x: in_float32(_erf_gradient, -g, x), kind="elementwise")


def sin(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The sine of an angle in radians."""
    return SIN.unary(x, out)


SIN = Elementwise("sin", np.sin, "Sin", gradient=[lambda g, x: g * cos(x)])


def cos(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The cosine of an angle in radians."""
    return COS.unary(x, out)


COS = Elementwise("cos", np.cos, "Cos", gradient=[lambda g, x: -g * sin(x)])


def tan(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The tangent of an angle in radians."""
    return TAN.unary(x, out)


def _tan_gradient(g: Tensor, x: Tensor) -> Tensor:
    """Not `1 + out ** 2`, which cancels away from the real axis, where `out` nears 1j or -1j."""
    cosine = cos(x)
    slope = g / cosine / cosine
    return where(isinf(cosine), 0, slope) if x.dtype._kind == "complex" else slope


TAN = Elementwise("tan", np.tan, gradient=[_tan_gradient])


def asin(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The inverse sine, in radians."""
    return ASIN.unary(x, out)


def _plus_one(x: Tensor) -> Tensor:
    """Keeps an imaginary part of -0.0, which says on which side of a branch cut `x` lies."""
    return x - -1


def _asin_gradient(g: Tensor, x: Tensor) -> Tensor:
    if x.dtype._kind == "complex":  # whose square may overflow
        return g / sqrt(-(x - 1)) / sqrt(_plus_one(x))
    return g / sqrt((1 - x) * (1 + x))


ASIN = Elementwise("asin", np.arcsin, gradient=[_asin_gradient])


def acos(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The inverse cosine, in radians."""
    return ACOS.unary(x, out)


ACOS = Elementwise("acos", np.arccos, gradient=[lambda g, x: _asin_gradient(-g, x)])


def atan(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The inverse tangent, in radians."""
    return ATAN.unary(x, out)


def _atan_gradient(g: Tensor, x: Tensor) -> Tensor:
    if x.dtype._kind == "complex":
        return g / (x - 1j) / (x + 1j)
    large = limits_of(x.dtype).max ** 0.25  # from here on the 1 no longer counts
    if is_within(x, 0, large):
        return g / (1 + x * x)
    return where(abs(x) > large, g / x / x, g / (1 + x * x))


ATAN = Elementwise("atan", np.arctan, gradient=[lambda g, x: in_float32(_atan_gradient, g, x)])


def _angle_gradient(g: Tensor, leg: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """`g * leg / (x**2 + y**2)`."""
    radius = hypot(x, y)
    if is_normal(radius, zeros=True):
        return divide_or_zero(g * divide_or_zero(leg, radius), radius)
    unit = _unit_for(x, y)
    radius = hypot(x / unit, y / unit)
    return divide_or_zero(g * divide_or_zero(leg / unit, radius), radius) / unit


def atan2(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The angle of the point (`x2`, `x1`), in radians."""
    return ATAN2.binary(x1, x2, out)


ATAN2 = Elementwise(
    "atan2",
    np.arctan2,
    gradient=[
        lambda g, x, y: in_float32(_angle_gradient, g, y, x, y),
        lambda g, x, y: in_float32(_angle_gradient, -g, x, x, y),
    ],
)


def sinh(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The hyperbolic sine."""
    return SINH.unary(x, out)


SINH = Elementwise("sinh", np.sinh, gradient=[lambda g, x: g * cosh(x)])


def cosh(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The hyperbolic cosine."""
    return COSH.unary(x, out)


COSH = Elementwise("cosh", np.cosh, gradient=[lambda g, x: g * sinh(x)])


def tanh(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The hyperbolic tangent."""
    return TANH.unary(x, out)


def _tanh(x: Any) -> Any:
    """At infinity the imaginary zero has the sign of `imag`, and not, as in C, of its sine."""
    result = np.asarray(np.tanh(x))
    if x.dtype.kind == "c" and not is_array_in_range(x):
        np.copysign(0, x.imag, out=result.imag, where=np.isinf(x.real) & np.isfinite(x.imag))
    return result


TANH = Elementwise(
    "tanh", _tanh, "Tanh", like=np.tanh, gradient=[lambda g, out: _TANH_GRAD.binary(out, g, None)]
)
BY_UFUNC[np.tanh] = TANH
_TANH_GRAD: Elementwise = Elementwise(
    "tanh_grad",
    lambda y, dy: dy * (1 - y * y),
    "TanhGrad",
    like=np.multiply,
    gradient=[lambda g, x, y: -2 * g * y * x, lambda g, x: _TANH_GRAD.binary(x, g, None)],
)


def asinh(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The inverse hyperbolic sine."""
    return ASINH.unary(x, out)


def _asinh_gradient(g: Tensor, x: Tensor) -> Tensor:
    if x.dtype._kind == "complex":
        # The slope is even, and a product with 1j keeps the sign of a real part only if it is +0.
        return _asin_gradient(g, 1j * where(signbit(real(x)), -x, x))
    large = limits_of(x.dtype).max ** 0.25  # from here on the 1 no longer counts
    if is_within(x, 0, large):
        return g / sqrt(1 + x * x)
    return g / where(abs(x) > large, abs(x), sqrt(1 + x * x))


ASINH = Elementwise("asinh", np.arcsinh, gradient=[lambda g, x: in_float32(_asinh_gradient, g, x)])


def acosh(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The inverse hyperbolic cosine."""
    return ACOSH.unary(x, out)


ACOSH = Elementwise(
    "acosh", np.arccosh, gradient=[lambda g, x: g / sqrt(x - 1) / sqrt(_plus_one(x))]
)


def atanh(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The inverse hyperbolic tangent."""
    return ATANH.unary(x, out)


ATANH = Elementwise("atanh", np.arctanh, gradient=[lambda g, x: g / (1 + x) / (1 - x)])
