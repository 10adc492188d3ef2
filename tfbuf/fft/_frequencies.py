"""The frequency of each term of a transform, and putting the terms in order of frequency."""

from __future__ import annotations

from collections.abc import Sequence

from tfbuf import _dtypes as dtypes
from tfbuf._typing import DTypeLike, TensorLike
from tfbuf.ops.arithmetic import divide
from tfbuf.ops.joining import roll
from tfbuf.ops.promotion import (
    cast,
)
from tfbuf.ops.ranges import arange
from tfbuf_ext.bindings.base.axes import (
    as_integer,
    normalize_axes,
)
from tfbuf_ext.bindings.base.dtypes import as_dtype
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.tensor.tensor import Tensor


def _frequencies(cycles: Tensor, n: int, d: float, dtype: DTypeLike, name: str) -> Tensor:
    wanted = dtypes.float64 if dtype is None else as_dtype(dtype)
    if wanted._kind != "float":
        raise BadType(f"{name}: needs a real floating dtype, not {wanted}")
    if n < 1 or d == 0:
        raise BadValue(f"{name}: needs a positive n and a nonzero d, but got {n} and {quoted(d)}")
    if type(d) is float and 1e-280 < abs(d) < 1e280:
        return cast(cycles * (1.0 / (n * d)), wanted)  # NumPy's digits
    return cast(divide(cycles / n, d), wanted)


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike = None, device: str | None = None
) -> Tensor:
    """Returns the frequency of each term of `fft`: zero, the positive ones, then the negative.

    Args:
        n: The length of the signal.
        d: The time between samples. The frequencies are in cycles per unit of that time.
        dtype: A real floating dtype. By default, float64.
        device: None or "cpu", the only device on which tfbuf makes tensors.

    Raises:
        ValueError: If `n` is less than 1, or `d` is zero.

    Examples:
        >>> tfbuf.fft.fftfreq(4, d=0.5)
        Tensor([ 0. ,  0.5, -1. , -0.5], shape=(4,), dtype=float64)
    """
    n = as_integer("fftfreq", "n", n)
    cycles = ifftshift(arange(-(n // 2), (n + 1) // 2, device=device))
    return _frequencies(cycles, n, d, dtype, "fftfreq")


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike = None, device: str | None = None
) -> Tensor:
    """Returns the frequency of each of the `n // 2 + 1` terms of `rfft`, rising from zero.

    Args:
        n: The length of the signal.
        d: The time between samples. The frequencies are in cycles per unit of that time.
        dtype: A real floating dtype. By default, float64.
        device: None or "cpu", the only device on which tfbuf makes tensors.

    Raises:
        ValueError: If `n` is less than 1, or `d` is zero.

    Examples:
        >>> tfbuf.fft.rfftfreq(4, d=0.5)
        Tensor([0. , 0.5, 1. ], shape=(3,), dtype=float64)
    """
    n = as_integer("rfftfreq", "n", n)
    return _frequencies(arange(n // 2 + 1, device=device), n, d, dtype, "rfftfreq")


def _shift(x: Tensor, axes: int | Sequence[int] | None, direction: int, name: str) -> Tensor:
    chosen = normalize_axes(name, axes, x._shape_for_checks)
    return roll(x, tuple(direction * (x.shape[axis] // 2) for axis in chosen), axis=chosen)


def fftshift(x: TensorLike, /, *, axes: int | Sequence[int] | None = None) -> Tensor:
    """Returns the terms of a transform in order of rising frequency, with zero in the middle.

    Args:
        axes: The axis or axes to reorder. By default, all of them.

    Raises:
        ValueError: If an axis is out of range.

    Examples:
        >>> tfbuf.fft.fftshift([0, 1, 2, -2, -1])
        Tensor([-2, -1,  0,  1,  2], shape=(5,), dtype=int64)
    """
    return _shift(as_tensor(x), axes, 1, "fftshift")


def ifftshift(x: TensorLike, /, *, axes: int | Sequence[int] | None = None) -> Tensor:
    """Undoes `fftshift`, so that the term of frequency zero comes first again.

    The two functions differ only on an axis of odd length.

    Args:
        axes: The axis or axes to reorder. By default, all of them.

    Raises:
        ValueError: If an axis is out of range.

    Examples:
        >>> tfbuf.fft.ifftshift([-2, -1, 0, 1, 2])
        Tensor([ 0,  1,  2, -2, -1], shape=(5,), dtype=int64)
    """
    return _shift(as_tensor(x), axes, -1, "ifftshift")
