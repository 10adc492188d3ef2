"""Powers, roots, exponentials and logarithms."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.ops.complex_parts import real
from tfbuf.ops.elementwise import ALL_KINDS, BY_UFUNC, Elementwise
from tfbuf.ops.exporting import Writer, define_export
from tfbuf.ops.logic import isfinite
from tfbuf.ops.scaling import in_float32, limits_of
from tfbuf.ops.selection import where
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.tensor.magnitudes import is_array_in_range, is_within
from tfbuf_ext.bindings.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tfbuf_ext.bindings.graph.value_types import Type

__all__ = ["exp", "expm1", "log", "log1p", "log2", "log10", "logaddexp", "pow", "sqrt"]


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
    """Returns each element of `x1` to the power of the one in `x2`: `x1 ** x2`.

    A negative real base gives NaN unless the exponent is whole. Use a complex dtype for such roots.

    Args:
        x1, x2: The bases and the exponents. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast, or an integer is raised to a negative integer.

    Examples:
        >>> tfbuf.pow([2.0, 9.0], [3.0, 0.5])
        Tensor([8., 3.], shape=(2,), dtype=float64)
    """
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
    """Returns the square root of each element. Integers give a floating result.

    A negative real number gives NaN. A complex one gives the root whose real part is not negative.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.sqrt([4.0, 2.0, -1.0])
        Tensor([2.        , 1.41421356,        nan], shape=(3,), dtype=float64)
    """
    return SQRT.unary(x, out)


SQRT = Elementwise("sqrt", np.sqrt, "Sqrt", gradient=[lambda g, out: g / (out + out)])
define_gradient("Rsqrt", lambda g, out: -0.5 * g * out * out * out, kind="elementwise")


def exp(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns `e ** x` for each element. Integers give a floating result.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.exp([0.0, 1.0])
        Tensor([1.        , 2.71828183], shape=(2,), dtype=float64)
    """
    return EXP.unary(x, out)


EXP = Elementwise("exp", np.exp, "Exp", gradient=[lambda g, out: g * out])


def expm1(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns `exp(x) - 1` for each element, with the digits that subtracting would lose near 0.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.expm1([1e-20])
        Tensor([1.e-20], shape=(1,), dtype=float64)
        >>> tfbuf.exp([1e-20]) - 1
        Tensor([0.], shape=(1,), dtype=float64)
    """
    return EXPM1.unary(x, out)


# NumPy's complex formula gives NaN where the exponential overflows, and for some infinities.
EXPM1 = Elementwise("expm1", np.expm1, "Expm1", kinds=ALL_KINDS, gradient=[lambda g, x: g * exp(x)])


def log(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the natural logarithm of each element. Integers give a floating result.

    Zero gives -inf, and a negative real number gives NaN. A complex result has an imaginary part
    between -pi and pi.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.log([1.0, tfbuf.e, 0.0])
        Tensor([  0.,   1., -inf], shape=(3,), dtype=float64)
    """
    return LOG.unary(x, out)


LOG = Elementwise("log", np.log, "Log", gradient=[lambda g, x: g / x])


def log1p(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns `log(1 + x)` for each element, with the digits that adding would lose near 0.

    The result is -inf at -1, and NaN for a real number below that.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.log1p([1e-20])
        Tensor([1.e-20], shape=(1,), dtype=float64)
    """
    return LOG1P.unary(x, out)


# NumPy's complex formula adds the 1 first, and so loses a small real part.
LOG1P = Elementwise(
    "log1p", np.log1p, "Log1p", kinds=ALL_KINDS, gradient=[lambda g, x: g / (1 + x)]
)


def log2(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the logarithm to base 2 of each element: -inf for 0, and NaN for a negative real.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.log2([0.5, 8.0])
        Tensor([-1.,  3.], shape=(2,), dtype=float64)
    """
    return LOG2.unary(x, out)


LOG2 = Elementwise("log2", np.log2, gradient=[lambda g, x: g / x * (1 / math.log(2))])


def log10(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the logarithm to base 10 of each element: -inf for 0, and NaN for a negative real.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.log10([1.0, 1000.0])
        Tensor([0., 3.], shape=(2,), dtype=float64)
    """
    return LOG10.unary(x, out)


LOG10 = Elementwise("log10", np.log10, gradient=[lambda g, x: g * (1 / math.log(10)) / x])


def _share(g: Tensor, x: Tensor, other: Tensor) -> Tensor:
    """The part of `g` that exp(x) is of exp(x) + exp(other): half if both are the same infinity."""
    return g * SIGMOID.unary(where((x == other) & (abs(x) == math.inf), 0, x - other), None)


def logaddexp(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns `log(exp(x1) + exp(x2))` for each pair, even where an exponential would overflow.

    This adds probabilities that are held as logarithms. `nn.logsumexp` does so along an axis.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an operand is complex.

    Examples:
        >>> tfbuf.logaddexp([0.0, 1000.0], [0.0, 1000.0])
        Tensor([6.93147181e-01, 1.00069315e+03], shape=(2,), dtype=float64)
    """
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


def _export_pow(w: Writer, x: int, y: int, kind: Type, _: Type) -> int:
    if kind.dtype._kind != "uint":
        return w.op("Pow", x, y)
    # The low bits of a product are the same, signed or not.
    base, exponent = w.cast(x, dtypes.int64), w.cast(y, dtypes.int64)
    if kind.dtype is dtypes.uint64:
        # Powers repeat with a period that divides 2**62, once those of even numbers have reached 0.
        lowest = w.op("BitwiseAnd", exponent, w.number(2**62 - 1, dtypes.int64))
        reduced = w.op("BitwiseOr", lowest, w.number(2**62, dtypes.int64))
        exponent = w.select(w.op("Less", exponent, w.number(0, dtypes.int64)), reduced, exponent)
    return w.cast(w.op("Pow", base, exponent), kind.dtype)


define_export("TfbufPow", _export_pow)
