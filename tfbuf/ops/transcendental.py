"""Powers, logarithms, and trigonometric and hyperbolic functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.ops.arithmetic import divide_or_zero
from tfbuf.ops.elementwise import BY_UFUNC, Elementwise
from tfbuf.ops.selection import where
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.tensor import Tensor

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
    # x ** 0 is flat even at 0, where the general formula gives 0 * inf.
    return g * y * where((y == 0) & (x == 0), 1, x) ** (y - 1)


def _exponent_gradient(g: Tensor, x: Tensor, out: Tensor) -> Tensor:
    # 0 ** y is flat for y > 0, where the general formula gives 0 * -inf.
    return g * out * log(where(x == 0, 1, x))


def pow(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 ** x2`. An integer to a negative integer power is an error."""
    return POW.binary(x1, x2, out)


POW = Elementwise("pow", np.power, "Pow TfbufPow", gradient=[_base_gradient, _exponent_gradient])


def sqrt(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The principal square root."""
    return SQRT.unary(x, out)


SQRT = Elementwise("sqrt", np.sqrt, "Sqrt", gradient=[lambda g, out: g / (out + out)])
define_gradient("Rsqrt", lambda g, out: g * (-0.5 * out * out * out), kind="elementwise")


def hypot(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`sqrt(x1**2 + x2**2)`, without overflow. Its gradient at the origin is zero."""
    return HYPOT.binary(x1, x2, out)


HYPOT = Elementwise(
    "hypot",
    np.hypot,
    gradient=[
        lambda g, x, out: g * divide_or_zero(x, out),
        lambda g, y, out: g * divide_or_zero(y, out),
    ],
)


def exp(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`e ** x`."""
    return EXP.unary(x, out)


EXP = Elementwise("exp", np.exp, "Exp", gradient=[lambda g, out: g * out])


def expm1(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`exp(x) - 1`, accurate near zero."""
    return EXPM1.unary(x, out)


def _expm1(x: Any) -> Any:
    """NumPy's complex formula gives NaN for some infinities, where the standard has a value."""
    result = np.expm1(x)
    if x.dtype.kind != "c" or np.isfinite(x).all():
        return result
    return np.where(np.isfinite(x), result, np.exp(x) - 1)


EXPM1 = Elementwise("expm1", _expm1, "Expm1", like=np.expm1, gradient=[lambda g, x: g * exp(x)])
BY_UFUNC[np.expm1] = EXPM1


def log(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The natural logarithm."""
    return LOG.unary(x, out)


LOG = Elementwise("log", np.log, "Log", gradient=[lambda g, x: g / x])


def log1p(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`log(1 + x)`, accurate near zero."""
    return LOG1P.unary(x, out)


LOG1P = Elementwise("log1p", np.log1p, "Log1p", gradient=[lambda g, x: g / (1 + x)])


def log2(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The logarithm to base 2."""
    return LOG2.unary(x, out)


LOG2 = Elementwise("log2", np.log2, gradient=[lambda g, x: g / x * (1 / math.log(2))])


def log10(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The logarithm to base 10."""
    return LOG10.unary(x, out)


LOG10 = Elementwise("log10", np.log10, gradient=[lambda g, x: g / x * (1 / math.log(10))])


def _share(x: Tensor, other: Tensor) -> Tensor:
    """exp(x) as a fraction of exp(x) + exp(other), and a half if both are the same infinity."""
    return SIGMOID.unary(where((x == other) & (abs(x) == math.inf), 0, x - other), None)


def logaddexp(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`log(exp(x1) + exp(x2))`, without overflow."""
    return LOGADDEXP.binary(x1, x2, out)


LOGADDEXP = Elementwise(
    "logaddexp",
    np.logaddexp,
    gradient=[lambda g, x, y: g * _share(x, y), lambda g, x, y: g * _share(y, x)],
)

# `tfbuf.nn.sigmoid`. The rule does not use 1 - out, which rounds to zero for large x.
SIGMOID: Elementwise = Elementwise(
    "sigmoid",
    lambda x: 1 / (1 + np.exp(-x)),
    "Sigmoid",
    like=np.exp,
    gradient=[lambda g, x, out: g * out * SIGMOID.unary(-x, None)],
)

define_gradient("Erf", lambda g, x: g * (2 / math.sqrt(math.pi)) * exp(-x * x), kind="elementwise")
define_gradient(
    "Erfc", lambda g, x: g * (-2 / math.sqrt(math.pi)) * exp(-x * x), kind="elementwise"
)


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


TAN = Elementwise("tan", np.tan, gradient=[lambda g, out: g * (1 + out * out)])


def asin(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The inverse sine, in radians."""
    return ASIN.unary(x, out)


ASIN = Elementwise("asin", np.arcsin, gradient=[lambda g, x: g / sqrt((1 - x) * (1 + x))])


def acos(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The inverse cosine, in radians."""
    return ACOS.unary(x, out)


ACOS = Elementwise("acos", np.arccos, gradient=[lambda g, x: -g / sqrt((1 - x) * (1 + x))])


def atan(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The inverse tangent, in radians."""
    return ATAN.unary(x, out)


ATAN = Elementwise("atan", np.arctan, gradient=[lambda g, x: g / (1 + x * x)])


def _over_radius_squared(top: Tensor, x: Tensor, y: Tensor) -> Tensor:
    radius = hypot(x, y)
    return divide_or_zero(divide_or_zero(top, radius), radius)


def atan2(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The angle of the point (`x2`, `x1`), in radians."""
    return ATAN2.binary(x1, x2, out)


ATAN2 = Elementwise(
    "atan2",
    np.arctan2,
    gradient=[
        lambda g, x, y: g * _over_radius_squared(y, x, y),
        lambda g, x, y: -g * _over_radius_squared(x, x, y),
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


TANH = Elementwise(
    "tanh", np.tanh, "Tanh", gradient=[lambda g, out: _TANH_GRAD.binary(out, g, None)]
)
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


ASINH = Elementwise("asinh", np.arcsinh, gradient=[lambda g, out: g / cosh(out)])


def acosh(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The inverse hyperbolic cosine."""
    return ACOSH.unary(x, out)


ACOSH = Elementwise("acosh", np.arccosh, gradient=[lambda g, x: g / (sqrt(x - 1) * sqrt(x + 1))])


def atanh(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """The inverse hyperbolic tangent."""
    return ATANH.unary(x, out)


ATANH = Elementwise("atanh", np.arctanh, gradient=[lambda g, x: g / ((1 - x) * (1 + x))])
