"""The transforms and their gradients. NumPy computes each along one axis."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import unwrap
from typing import Literal, TypeAlias

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import Shape, TensorLike
from tfbuf.ops.indexing import Array
from tfbuf.ops.joining import concat
from tfbuf.ops.promotion import (
    WIDE_FLOATS,
    as_inexact,
    at_least_float32,
    cast,
    common_dtype,
    numeric,
    projected,
)
from tfbuf.tape.cotangents import Cotangent, conjugated, filled, on_used_lines, value_of
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import (
    along,
    as_integer,
    as_integers,
    normalize_axis,
)
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tensor.magnitudes import is_array_in_range
from tfbuf_ext.bindings.tensor.tensor import Tensor

_Norm: TypeAlias = Literal["backward", "ortho", "forward"]
_Ints: TypeAlias = Sequence[int] | None
_OPPOSITE_NORMS: dict[str, _Norm] = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _signal(x: TensorLike, norm: _Norm, name: str) -> Tensor:
    if not isinstance(norm, str) or norm not in _OPPOSITE_NORMS:
        raise BadValue(f"{name}: norm must be 'backward', 'ortho' or 'forward', not {quoted(norm)}")
    if isinstance(x, Tensor) and x.dtype in WIDE_FLOATS:
        return x
    return at_least_float32(as_inexact(numeric(x, name)))


def _transform(op: Op, x: TensorLike, n: int | None, axis: int, norm: _Norm, name: str) -> Tensor:
    x = _signal(x, norm, name)
    if op is _RFFT and x.dtype._kind == "complex":
        raise BadType(f"{name}: needs a real signal, not {x.dtype}")
    shape = x.shape
    axis = normalize_axis(name, axis, shape)
    if n is None:
        n = 2 * (shape[axis] - 1) if op is _IRFFT else shape[axis]
    else:
        n = as_integer(name, "n", n)
    if n < 1:
        raise BadValue(f"{name}: cannot transform {n} points along axis {axis} of shape {x.shape}")
    if shape[axis] == 0:  # NumPy pads nothing with uninitialised values
        x = _resized(x, axis, 1)
    result: Tensor = op(x, n=n, axis=axis, norm=norm)
    return result


def _part(x: Tensor, axis: int, start: int, stop: int) -> Tensor:
    return x[along(axis, slice(start, stop))]


def _resized(x: Tensor, axis: int, length: int) -> Tensor:
    missing = length - x.shape[axis]
    if missing <= 0:
        return _part(x, axis, 0, length)
    zeros = filled(0, (*x.shape[:axis], missing, *x.shape[axis + 1 :]), x.dtype)
    return concat([x, zeros], axis=axis)


def fft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward"
) -> Tensor:
    """Returns the discrete Fourier transform along one axis, as complex numbers.

    Term `k` is the sum over `j` of `x[j] * exp(-2j * pi * j * k / n)`. `fftfreq` gives the
    frequency of each term.

    Args:
        n: The length of the signal. The axis is cut to it, or padded with zeros.
        norm: Which direction is divided by the signal's length: "backward" (the inverse) or
            "forward". With "ortho", both are divided by its square root.

    Raises:
        ValueError: If the length is less than 1, or `axis` or `norm` is invalid.

    Examples:
        >>> tfbuf.fft.fft([1.0, 2.0, 3.0, 4.0])
        Tensor([10.+0.j, -2.+2.j, -2.+0.j, -2.-2.j], shape=(4,), dtype=complex128)
    """
    return _transform(_FFT, x, n, axis, norm, "fft")


def ifft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward"
) -> Tensor:
    """Returns the complex signal whose `fft` along one axis is `x`.

    Args:
        n: The length of the signal. The axis is cut to it, or padded with zeros.
        norm: Which direction is divided by the signal's length: "backward" (the inverse) or
            "forward". With "ortho", both are divided by its square root.

    Raises:
        ValueError: If the length is less than 1, or `axis` or `norm` is invalid.

    Examples:
        >>> tfbuf.fft.ifft([10, -2 + 2j, -2, -2 - 2j]).real
        Tensor([1., 2., 3., 4.], shape=(4,), dtype=float64)
    """
    return _transform(_IFFT, x, n, axis, norm, "ifft")


def rfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward"
) -> Tensor:
    """Returns the first `n // 2 + 1` terms of the `fft` of a real signal.

    The terms that are left out are the conjugates of these, so nothing is lost.

    Args:
        n: The length of the signal. The axis is cut to it, or padded with zeros.
        norm: Which direction is divided by the signal's length: "backward" (the inverse) or
            "forward". With "ortho", both are divided by its square root.

    Raises:
        TypeError: If `x` is complex.
        ValueError: If the length is less than 1, or `axis` or `norm` is invalid.

    Examples:
        >>> tfbuf.fft.rfft([1.0, 2.0, 3.0, 4.0])
        Tensor([10.+0.j, -2.+2.j, -2.+0.j], shape=(3,), dtype=complex128)
    """
    return _transform(_RFFT, x, n, axis, norm, "rfft")


def irfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward"
) -> Tensor:
    """Returns the real signal whose `rfft` along one axis is `x`.

    Args:
        n: The length of the signal. By default it is `2 * (m - 1)` for `m` terms, so an odd length
            must be given. The axis is cut or padded to `n // 2 + 1` terms.
        norm: Which direction is divided by the signal's length: "backward" (the inverse) or
            "forward". With "ortho", both are divided by its square root.

    Raises:
        ValueError: If the length is less than 1, or `axis` or `norm` is invalid.

    Examples:
        >>> tfbuf.fft.irfft(tfbuf.fft.rfft([1.0, 2.0, 3.0]), n=3)
        Tensor([1., 2., 3.], shape=(3,), dtype=float64)
    """
    return _transform(_IRFFT, x, n, axis, norm, "irfft")


def _define_symmetric_gradient(ops: list[Op], transform: Op) -> None:
    """The matrix of a transform is its own transpose."""

    def rule(
        g: Cotangent, x_shape: Shape, x_dtype: DType, n: int, axis: int, norm: _Norm
    ) -> Cotangent:
        terms = _resized(transform(value_of(g), n=n, axis=axis, norm=norm), axis, x_shape[axis])
        return on_used_lines(projected(terms, x_dtype), g, axis)

    define_gradient(ops, rule, kind="masked")


def _irfft_gradient(
    g: Cotangent, x_shape: Shape, x_dtype: DType, n: int, axis: int, norm: _Norm
) -> Cotangent:
    terms = conjugated(rfft(value_of(g), axis=axis, norm=_OPPOSITE_NORMS[norm]))
    # All but the constant term and the fastest one of an even length stand for a mirrored pair.
    paired = (n + 1) // 2
    parts = [_part(terms, axis, 0, 1), 2 * _part(terms, axis, 1, paired)]
    weighted = concat([*parts, _part(terms, axis, paired, n)], axis=axis)
    return on_used_lines(projected(_resized(weighted, axis, x_shape[axis]), x_dtype), g, axis)


def _define_transform(name: str, result_codes: str) -> Op:
    """`result_codes` are NumPy's for the result, from single and from double precision."""
    transform = unwrap(getattr(np.fft, name))
    single, double = map(np.dtype, result_codes)
    result_dtypes = {"f": single, "F": single, "d": double, "D": double}

    def forward(x: Array, n: int, axis: int, norm: _Norm) -> Array:
        # NumPy would take a fifth of a short transform's time to make this.
        shape = list(x.shape)
        shape[axis] = n // 2 + 1 if name == "rfft" else n
        result = np.empty(shape, result_dtypes[x.dtype.char])
        if result.size:  # NumPy would prepare for `n` points even with no signals
            transform(x, n, axis, norm, result)
        if is_array_in_range(result) or not np.isfinite(x).all():
            return result
        # A partial sum overflowed, which the result need not. Powers of two change no digit.
        headroom = 2.0 ** (2 * n.bit_length())
        transform(x / headroom, n, axis, norm, result)
        parts = result.view(result.real.dtype)
        parts *= headroom
        return result

    return define_op(f"TfbufNumpy{name.title()}", forward)


_FFT = _define_transform("fft", "FD")
_IFFT = _define_transform("ifft", "FD")
_RFFT = _define_transform("rfft", "FD")
_IRFFT = _define_transform("irfft", "fd")
_define_symmetric_gradient([_FFT, _RFFT], _FFT)
_define_symmetric_gradient([_IFFT], _IFFT)
define_gradient(_IRFFT, _irfft_gradient, kind="masked")


def hfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward"
) -> Tensor:
    """Returns the real `fft` of a signal whose second half mirrors its first, conjugated.

    Args:
        x: The first half of that signal, up to and including its middle.
        n: The length of the whole signal, and of the result. By default it is `2 * (m - 1)` for `m`
            given points.
        norm: Which direction is divided by the signal's length: "backward" (the inverse) or
            "forward". With "ortho", both are divided by its square root.

    Raises:
        ValueError: If the length is less than 1, or `axis` or `norm` is invalid.

    Examples:
        >>> tfbuf.fft.hfft([1.0, 2.0, 5.0])  # the signal is 1, 2, 5, 2
        Tensor([10., -4.,  2., -4.], shape=(4,), dtype=float64)
    """
    x = conjugated(_signal(x, norm, "hfft"))
    return _transform(_IRFFT, x, n, axis, _OPPOSITE_NORMS[norm], "hfft")


def ihfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward"
) -> Tensor:
    """Returns the first `n // 2 + 1` points of the signal whose `fft` is the real `x`.

    This undoes `hfft`.

    Args:
        n: The length of the whole signal. The axis is cut to it, or padded with zeros.
        norm: Which direction is divided by the signal's length: "backward" (the inverse) or
            "forward". With "ortho", both are divided by its square root.

    Raises:
        TypeError: If `x` is complex.
        ValueError: If the length is less than 1, or `axis` or `norm` is invalid.

    Examples:
        >>> tfbuf.fft.ihfft([10.0, -4.0, 2.0, -4.0]).real
        Tensor([1., 2., 5.], shape=(3,), dtype=float64)
    """
    x = _signal(x, norm, "ihfft")
    return conjugated(_transform(_RFFT, x, n, axis, _OPPOSITE_NORMS[norm], "ihfft"))


def _transform_axes(
    last: Op, others: Op, x: TensorLike, s: _Ints, axes: _Ints, norm: _Norm, name: str
) -> Tensor:
    """Runs `last` along the last of the axes, and `others` along the rest."""
    signal = _signal(x, norm, name)
    if s is not None:
        s = as_integers(name, "a length", s)
    if axes is None:
        axes = range(signal.ndim) if s is None else range(-len(s), 0)
    axes = as_integers(name, "axis", axes)
    chosen = [normalize_axis(name, axis, signal._shape_for_checks) for axis in axes]
    if s is not None and len(s) != len(chosen):
        raise BadValue(f"{name}: s={quoted(s)} does not give one length for each of {quoted(axes)}")
    if not chosen:
        if last is not others:
            raise BadValue(f"{name}: needs an axis to transform, but got none of {signal.shape}")
        return duplicate(cast(signal, common_dtype(signal.dtype, dtypes.complex64)))
    steps = [(others, index) for index in range(len(chosen) - 1)]
    # The real signal is the first step's input, or the last one's output.
    steps.insert(len(steps) if last is _IRFFT else 0, (last, len(steps)))
    shape = signal.shape
    for op, index in steps:
        n = None if s is None else shape[chosen[index]] if s[index] == -1 else s[index]
        signal = _transform(op, signal, n, chosen[index], norm, name)
    return signal


def fftn(
    x: TensorLike, /, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward"
) -> Tensor:
    """Returns the discrete Fourier transform along several axes, as complex numbers.

    Args:
        s: The signal's length along each of `axes`, which is cut or padded with zeros to suit. -1
            keeps an axis as it is.
        axes: By default, all of them, or the last `len(s)` if `s` is given.
        norm: Which direction is divided by the signal's length: "backward" (the inverse) or
            "forward". With "ortho", both are divided by its square root.

    Raises:
        ValueError: If a length, an axis or `norm` is invalid, or `s` and `axes` differ in length.

    Examples:
        >>> tfbuf.fft.fftn([[1.0, 2.0], [3.0, 5.0]]).real.tolist()
        [[11.0, -3.0], [-5.0, 1.0]]
    """
    return _transform_axes(_FFT, _FFT, x, s, axes, norm, "fftn")


def ifftn(
    x: TensorLike, /, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward"
) -> Tensor:
    """Returns the complex signal whose `fftn` along several axes is `x`.

    Args:
        s: The signal's length along each of `axes`, as in `fftn`.
        axes: By default, all of them, or the last `len(s)` if `s` is given.
        norm: Which direction is divided by the signal's length: "backward" (the inverse) or
            "forward". With "ortho", both are divided by its square root.

    Raises:
        ValueError: If a length, an axis or `norm` is invalid, or `s` and `axes` differ in length.

    Examples:
        >>> tfbuf.fft.ifftn([[11.0, -3.0], [-5.0, 1.0]]).real.tolist()
        [[1.0, 2.0], [3.0, 5.0]]
    """
    return _transform_axes(_IFFT, _IFFT, x, s, axes, norm, "ifftn")


def rfftn(
    x: TensorLike, /, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward"
) -> Tensor:
    """Returns the `fftn` of a real signal, with the last of `axes` halved as by `rfft`.

    Args:
        s: The signal's length along each of `axes`, as in `fftn`.
        axes: By default, all of them, or the last `len(s)` if `s` is given.
        norm: Which direction is divided by the signal's length: "backward" (the inverse) or
            "forward". With "ortho", both are divided by its square root.

    Raises:
        TypeError: If `x` is complex.
        ValueError: If a length, an axis or `norm` is invalid, or `s` and `axes` differ in length.

    Examples:
        >>> tfbuf.fft.rfftn(tfbuf.ones((4, 6))).shape
        (4, 4)
    """
    return _transform_axes(_RFFT, _FFT, x, s, axes, norm, "rfftn")


def irfftn(
    x: TensorLike, /, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward"
) -> Tensor:
    """Returns the real signal whose `rfftn` along several axes is `x`.

    Args:
        s: The signal's length along each of `axes`. By default the last is taken to be even, as in
            `irfft`, and the others are those of `x`.
        axes: By default, all of them, or the last `len(s)` if `s` is given.
        norm: Which direction is divided by the signal's length: "backward" (the inverse) or
            "forward". With "ortho", both are divided by its square root.

    Raises:
        ValueError: If a length, an axis or `norm` is invalid, or `s` and `axes` differ in length.

    Examples:
        >>> terms = tfbuf.fft.rfftn(tfbuf.ones((4, 5)))
        >>> tfbuf.fft.irfftn(terms, s=(4, 5)).shape
        (4, 5)
    """
    return _transform_axes(_IRFFT, _IFFT, x, s, axes, norm, "irfftn")
