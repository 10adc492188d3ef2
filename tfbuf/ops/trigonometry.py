"""Trigonometric and hyperbolic functions, their inverses, and `hypot`."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.ops.arithmetic import divide_or_zero
from tfbuf.ops.complex_parts import real
from tfbuf.ops.elementwise import BY_UFUNC, Elementwise
from tfbuf.ops.exponentials import sqrt
from tfbuf.ops.logic import isinf
from tfbuf.ops.scaling import in_float32, is_normal, limits_of, power_of_two_near
from tfbuf.ops.selection import maximum, where
from tfbuf.ops.signs import signbit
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
    "hypot",
    "sin",
    "sinh",
    "tan",
    "tanh",
]


def sin(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the sine of each element, which is an angle in radians.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.sin([0.0, tfbuf.pi / 6])
        Tensor([0. , 0.5], shape=(2,), dtype=float64)
    """
    return SIN.unary(x, out)


SIN = Elementwise("sin", np.sin, "Sin", gradient=[lambda g, x: g * cos(x)])


def cos(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the cosine of each element, which is an angle in radians.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.cos([0.0, tfbuf.pi / 3])
        Tensor([1. , 0.5], shape=(2,), dtype=float64)
    """
    return COS.unary(x, out)


COS = Elementwise("cos", np.cos, "Cos", gradient=[lambda g, x: -g * sin(x)])


def tan(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the tangent of each element, which is an angle in radians.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.tan([0.0, tfbuf.pi / 4])
        Tensor([0., 1.], shape=(2,), dtype=float64)
    """
    return TAN.unary(x, out)


def _tan_gradient(g: Tensor, x: Tensor) -> Tensor:
    """Not `1 + out ** 2`, which cancels away from the real axis, where `out` nears 1j or -1j."""
    cosine = cos(x)
    slope = g / cosine / cosine
    return where(isinf(cosine), 0, slope) if x.dtype._kind == "complex" else slope


TAN = Elementwise("tan", np.tan, gradient=[_tan_gradient])


def asin(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the angle whose sine is each element, in radians from -pi / 2 to pi / 2.

    A real element beyond -1 or 1 gives NaN.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.asin([0.0, 1.0]) / tfbuf.pi
        Tensor([0. , 0.5], shape=(2,), dtype=float64)
    """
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
    """Returns the angle whose cosine is each element, in radians from 0 to pi.

    A real element beyond -1 or 1 gives NaN.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.acos([1.0, 0.0, -1.0]) / tfbuf.pi
        Tensor([0. , 0.5, 1. ], shape=(3,), dtype=float64)
    """
    return ACOS.unary(x, out)


ACOS = Elementwise("acos", np.arccos, gradient=[lambda g, x: _asin_gradient(-g, x)])


def atan(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the angle whose tangent is each element, in radians from -pi / 2 to pi / 2.

    For the angle of a point in any quadrant, see `atan2`.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.atan([1.0, np.inf]) / tfbuf.pi
        Tensor([0.25, 0.5 ], shape=(2,), dtype=float64)
    """
    return ATAN.unary(x, out)


def _atan_gradient(g: Tensor, x: Tensor) -> Tensor:
    if x.dtype._kind == "complex":
        return g / (x - 1j) / (x + 1j)
    large = limits_of(x.dtype).max ** 0.25  # from here on the 1 no longer counts
    if is_within(x, 0, large):
        return g / (1 + x * x)
    return where(abs(x) > large, g / x / x, g / (1 + x * x))


ATAN = Elementwise("atan", np.arctan, gradient=[lambda g, x: in_float32(_atan_gradient, g, x)])


def hypot(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the distance of each point (`x1`, `x2`) from the origin: `sqrt(x1**2 + x2**2)`.

    The result is right even where the squares would overflow. The gradient at the origin is zero.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an operand is complex.

    Examples:
        >>> tfbuf.hypot([3.0, 3e200], [4.0, 4e200])
        Tensor([5.e+000, 5.e+200], shape=(2,), dtype=float64)
    """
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


def _angle_gradient(g: Tensor, leg: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """`g * leg / (x**2 + y**2)`."""
    radius = hypot(x, y)
    if is_normal(radius, zeros=True):
        return divide_or_zero(g * divide_or_zero(leg, radius), radius)
    unit = _unit_for(x, y)
    radius = hypot(x / unit, y / unit)
    return divide_or_zero(g * divide_or_zero(leg / unit, radius), radius) / unit


def atan2(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the angle of each point from the positive horizontal axis, from -pi to pi.

    Args:
        x1: The vertical coordinates, which come first.
        x2: The horizontal coordinates.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an operand is complex.

    Examples:
        >>> tfbuf.atan2([1.0, 1.0], [1.0, -1.0]) / tfbuf.pi
        Tensor([0.25, 0.75], shape=(2,), dtype=float64)
    """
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
    """Returns the hyperbolic sine of each element: `(exp(x) - exp(-x)) / 2`.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.sinh([0.0, 1.0])
        Tensor([0.        , 1.17520119], shape=(2,), dtype=float64)
    """
    return SINH.unary(x, out)


SINH = Elementwise("sinh", np.sinh, gradient=[lambda g, x: g * cosh(x)])


def cosh(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the hyperbolic cosine of each element: `(exp(x) + exp(-x)) / 2`.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.cosh([0.0, 1.0])
        Tensor([1.        , 1.54308063], shape=(2,), dtype=float64)
    """
    return COSH.unary(x, out)


COSH = Elementwise("cosh", np.cosh, gradient=[lambda g, x: g * sinh(x)])


def tanh(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the hyperbolic tangent of each element, which for reals runs from -1 to 1.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.tanh([-np.inf, 0.0, 1.0])
        Tensor([-1.        ,  0.        ,  0.76159416], shape=(3,), dtype=float64)
    """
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
    """Returns the number whose hyperbolic sine is each element.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.asinh(tfbuf.sinh([-2.0, 3.0]))
        Tensor([-2.,  3.], shape=(2,), dtype=float64)
    """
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
    """Returns the number that is not negative and whose hyperbolic cosine is each element.

    A real element below 1 gives NaN.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.acosh(tfbuf.cosh([0.0, -2.0]))
        Tensor([0., 2.], shape=(2,), dtype=float64)
    """
    return ACOSH.unary(x, out)


ACOSH = Elementwise(
    "acosh", np.arccosh, gradient=[lambda g, x: g / sqrt(x - 1) / sqrt(_plus_one(x))]
)


def atanh(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the number whose hyperbolic tangent is each element.

    The result is infinite at -1 and 1, and NaN for a real element beyond them.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.atanh([0.0, 0.5, 1.0])
        Tensor([0.        , 0.54930614,        inf], shape=(3,), dtype=float64)
    """
    return ATANH.unary(x, out)


ATANH = Elementwise("atanh", np.arctanh, gradient=[lambda g, x: g / (1 + x) / (1 - x)])
