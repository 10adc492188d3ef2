"""Magnitudes and signs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.ops.arithmetic import divide_or_zero
from tfbuf.ops.complex_parts import conj, imag
from tfbuf.ops.elementwise import BY_UFUNC, Elementwise, zero_gradient
from tfbuf.ops.exporting import Writer, define_export
from tfbuf.tape.cotangents import conjugated
from tfbuf_ext.bindings.tensor.magnitudes import is_array_in_range
from tfbuf_ext.bindings.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tfbuf_ext.bindings.graph.value_types import Type

__all__ = ["abs", "copysign", "sign", "signbit"]


def abs(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the magnitude of each element.

    Complex numbers give a real result of the same precision. The gradient at zero is zero.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.abs([-2.0, 3 + 4j])
        Tensor([2., 5.], shape=(2,), dtype=float64)
    """
    return ABS.unary(x, out)


ABS = Elementwise(
    "abs", np.absolute, "Abs TfbufAbs", gradient=[lambda g, x: g * conjugated(sign(x))]
)


def _sign_gradient(g: Tensor, x: Tensor, out: Tensor) -> Tensor:
    if x.dtype._kind != "complex":
        return zero_gradient(g)
    return 1j * conj(out) * divide_or_zero(imag(g * out), abs(x))


def sign(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns -1, 0 or 1 for each element, by whether it is negative, zero or positive.

    NaN gives NaN. A complex number that is not zero is divided by its magnitude.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        TypeError: If `x` is boolean.

    Examples:
        >>> tfbuf.sign([-2.5, 0.0, 7.0])
        Tensor([-1.,  0.,  1.], shape=(3,), dtype=float64)
    """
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
    """Returns whether each element has its sign bit set, as booleans.

    Unlike `x < 0`, this is true of -0.0.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> tfbuf.signbit([-1.0, -0.0, 0.0])
        Tensor([ True,  True, False], shape=(3,), dtype=bool)
    """
    return SIGNBIT.unary(x, out)


SIGNBIT = Elementwise("signbit", np.signbit)


def copysign(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the magnitude of each element of `x1`, with the sign of the one in `x2`.

    The result is floating, and -0.0 counts as negative.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an operand is complex.

    Examples:
        >>> tfbuf.copysign([1.0, -2.0, 3.0], [-5.0, 5.0, -0.0])
        Tensor([-1.,  2., -3.], shape=(3,), dtype=float64)
    """
    return COPYSIGN.binary(x1, x2, out)


COPYSIGN = Elementwise(
    "copysign", np.copysign, gradient=[lambda g, x, y: g * copysign(1, y) * sign(x), zero_gradient]
)


def _export_abs(w: Writer, x: int, kind: Type, _: Type) -> int:
    return x if kind.dtype._kind == "uint" else w.op("Abs", x)


def _export_sign(w: Writer, x: int, kind: Type, _: Type) -> int:
    if kind.dtype._kind == "uint":
        return w.cast(w.cast(x, dtypes.bool), kind.dtype)
    return w.op("Sign", x)


define_export("TfbufAbs", _export_abs)
define_export("TfbufSign", _export_sign)
