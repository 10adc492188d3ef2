"""Elementwise activations, and the gradient of adding a bias."""

from __future__ import annotations

import math

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.ops.elementwise import Elementwise
from tfbuf.ops.exponentials import SIGMOID, exp, log1p
from tfbuf.ops.promotion import as_inexact, at_least_float32, cast, numeric
from tfbuf.ops.reductions import sum
from tfbuf.ops.selection import clip, maximum
from tfbuf.tape.cotangents import filled
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.errors import BadType
from tfbuf_ext.bindings.exchange.literals import scalar
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.tensor.tensor import Tensor


def real_floats(x: TensorLike, name: str) -> Tensor:
    """Integers and booleans become float64."""
    tensor = as_inexact(numeric(x, name))
    if tensor.dtype._kind == "complex":
        raise BadType(f"{name}: cannot be applied to {tensor.dtype}")
    return tensor


def relu(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns `x` where it is positive or NaN, and 0 elsewhere. The gradient at 0 is 0.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> tfbuf.nn.relu([-2.0, 0.0, 3.0])
        Tensor([0., 0., 3.], shape=(3,), dtype=float64)
    """
    return _RELU.unary(x, out)


def _relu_gradient(g: Tensor, out: Tensor) -> Tensor:
    # A choice and not a product, so that an infinite cotangent of a dead unit leaves no NaN.
    zero = scalar(0, g.dtype)
    chosen: Tensor = _SELECT(out <= zero, zero, g)
    return chosen


_SELECT = get_op("SelectV2")
_RELU = Elementwise(
    "relu",
    lambda x: np.maximum(x, np.zeros((), x.dtype)),
    "Relu",
    like=np.floor,  # which keeps every real dtype, and refuses complex ones
    gradient=[_relu_gradient],
)

_RELU_GRAD = get_op("ReluGrad")
define_gradient(
    _RELU_GRAD,
    lambda g, y: _RELU_GRAD(g, y),
    lambda g: filled(0, g.shape, g.dtype),
    kind="elementwise",
)


def sigmoid(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns `1 / (1 + exp(-x))` for each element, which runs from 0 to 1.

    Integers and booleans give float64.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> tfbuf.nn.sigmoid([-np.inf, 0.0, 2.0])
        Tensor([0.        , 0.5       , 0.88079708], shape=(3,), dtype=float64)
    """
    return SIGMOID.unary(real_floats(x, "sigmoid"), out)


def softplus(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns `log(1 + exp(x))` for each element: a smooth `relu`. It does not overflow.

    Integers and booleans give float64.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> tfbuf.nn.softplus([-1.0, 0.0, 5.0])
        Tensor([0.31326169, 0.69314718, 5.00671535], shape=(3,), dtype=float64)
    """
    return _SOFTPLUS.into(out, real_floats(x, "softplus"))


def _softplus(x: Tensor) -> Tensor:
    wide = at_least_float32(x)
    return cast(relu(wide) + log1p(exp(-abs(wide))), x.dtype)


_SOFTPLUS = define_op("TfbufSoftplus", _softplus, runs_numpy=False)
define_gradient(_SOFTPLUS, lambda g, x: g * sigmoid(x), kind="elementwise")

# Beyond this the gate is exactly 0 or 1, and an infinity times its slope would be NaN.
_GELU_LIMIT = 40.0
# The approximate gate is sigmoid(_LINEAR * x + _CUBIC * x**3), which equals the usual tanh form.
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR
_ERFC = get_op("Erfc")


def gelu(x: TensorLike, /, *, approximate: bool = False, out: TensorLike = None) -> Tensor:
    """Returns each element times the chance that a standard normal variable is below it.

    This is the Gaussian error linear unit. Integers and booleans give float64.

    Args:
        approximate: Whether to use `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))`, as
            some trained models need.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        TypeError: If `x` is complex.

    Examples:
        >>> tfbuf.nn.gelu([-1.0, 0.0, 1.0])
        Tensor([-0.15865525,  0.        ,  0.84134475], shape=(3,), dtype=float64)
    """
    return _GELU.into(out, real_floats(x, "gelu"), approximate=bool(approximate))


def _gate(x: Tensor, approximate: bool) -> Tensor:
    if approximate:
        return sigmoid(x * (_LINEAR + _CUBIC * x * x))
    # Not 1 + erf, which cancels in the negative tail.
    complement: Tensor = _ERFC(x * -math.sqrt(0.5))
    return 0.5 * complement


def _gelu(x: Tensor, approximate: bool) -> Tensor:
    bounded = maximum(at_least_float32(x), -_GELU_LIMIT)
    return cast(bounded * _gate(bounded, approximate), x.dtype)


def _gelu_gradient(g: Tensor, x: Tensor, approximate: bool) -> Tensor:
    x = clip(at_least_float32(x), -_GELU_LIMIT, _GELU_LIMIT)
    gate = _gate(x, approximate)
    if approximate:
        slope = gate * _gate(-x, approximate) * (_LINEAR + 3 * _CUBIC * x * x)
    else:
        slope = exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    return g * cast(gate + x * slope, g.dtype)


_GELU = define_op("TfbufGelu", _gelu, runs_numpy=False)
define_gradient(_GELU, _gelu_gradient, kind="elementwise")


def _bias_gradient(g: Tensor, data_format: str | bytes = "NHWC") -> Tensor:
    channels = 1 if data_format in ("NCHW", b"NCHW") else g.ndim - 1
    return sum(g, axis=tuple(axis for axis in range(g.ndim) if axis != channels))


define_gradient("BiasAdd", lambda g: g, _bias_gradient, kind="linear")
