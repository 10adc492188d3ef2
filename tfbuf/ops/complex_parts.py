"""The real and imaginary parts of complex numbers, and their conjugates."""

from __future__ import annotations

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.ops.elementwise import Elementwise
from tfbuf.ops.promotion import cast, numeric
from tfbuf.tape.cotangents import conjugated, filled
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["conj", "imag", "real"]


def conj(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns each complex element with its imaginary part negated. Real elements are copied.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.conj([1 + 2j])
        Tensor([1.-2.j], shape=(1,), dtype=complex128)
    """
    return CONJ.unary(x, out)


CONJ = Elementwise("conj", np.conjugate, gradient=[lambda g: conjugated(g)])


def real(x: TensorLike, /) -> Tensor:
    """Returns a view of the real parts. A tensor that is not complex is returned as it is.

    Raises:
        TypeError: If `x` does not hold numbers.

    Examples:
        >>> tfbuf.real([1 + 2j, 3 - 4j])
        Tensor([1., 3.], shape=(2,), dtype=float64)
    """
    tensor = numeric(x, "real")
    return _REAL(tensor) if tensor.dtype._kind == "complex" else tensor


_REAL = define_op("TfbufNumpyReal", np.real)
define_gradient(_REAL, lambda g, x_dtype: cast(g, x_dtype), kind="elementwise")


def imag(x: TensorLike, /) -> Tensor:
    """Returns a view of the imaginary parts. A tensor that is not complex gives new zeros.

    Raises:
        TypeError: If `x` does not hold numbers.

    Examples:
        >>> tfbuf.imag([1 + 2j, 3 - 4j])
        Tensor([ 2., -4.], shape=(2,), dtype=float64)
    """
    tensor = numeric(x, "imag")
    if tensor.dtype._kind != "complex":
        return duplicate(filled(0, tensor.shape, tensor.dtype))
    result: Tensor = _IMAG(tensor)
    return result


_IMAG = define_op("TfbufNumpyImag", np.imag)
define_gradient(_IMAG, lambda g: g * -1j, kind="elementwise")
