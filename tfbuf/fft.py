"""The Fourier transform extension of the Array API standard.

`n`, or `s` for several axes, is the length of the signal: the input is cut or padded with zeros to
suit it. `norm` says which direction divides by that length, or "ortho" for its root in both.
"""

from __future__ import annotations

from collections.abc import Sequence
from inspect import unwrap
from typing import Literal, TypeAlias

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import DTypeLike, Shape, TensorLike
from tfbuf.ops.arithmetic import divide
from tfbuf.ops.indexing import Array
from tfbuf.ops.joining import concat, roll
from tfbuf.ops.promotion import (
    WIDE_FLOATS,
    as_inexact,
    at_least_float32,
    cast,
    common_dtype,
    numeric,
    projected,
)
from tfbuf.ops.ranges import arange
from tfbuf.tape.cotangents import Cotangent, conjugated, filled, on_used_lines, value_of
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import (
    along,
    as_integer,
    as_integers,
    normalize_axes,
    normalize_axis,
)
from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.dispatch import Op, define_op
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tensor.magnitudes import is_array_in_range
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]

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
    """The discrete Fourier transform along `axis`."""
    return _transform(_FFT, x, n, axis, norm, "fft")


def ifft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward"
) -> Tensor:
    """The inverse of `fft`."""
    return _transform(_IFFT, x, n, axis, norm, "ifft")


def rfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward"
) -> Tensor:
    """The first `n // 2 + 1` terms of the transform of a real signal, which fix the others."""
    return _transform(_RFFT, x, n, axis, norm, "rfft")


def irfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward"
) -> Tensor:
    """The inverse of `rfft`. Without `n`, the signal is taken to have an even length."""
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
        if result.size:  # a plan for `n` points would be made even for no signals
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
    """The real transform of a signal with Hermitian symmetry, given its first half."""
    x = conjugated(_signal(x, norm, "hfft"))
    return _transform(_IRFFT, x, n, axis, _OPPOSITE_NORMS[norm], "hfft")


def ihfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward"
) -> Tensor:
    """The inverse of `hfft`."""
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
    chosen = [normalize_axis(name, axis, signal.shape) for axis in axes]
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
    """The transform along each of `axes`, or of all. A length of -1 in `s` is the input's own."""
    return _transform_axes(_FFT, _FFT, x, s, axes, norm, "fftn")


def ifftn(
    x: TensorLike, /, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward"
) -> Tensor:
    """The inverse of `fftn`."""
    return _transform_axes(_IFFT, _IFFT, x, s, axes, norm, "ifftn")


def rfftn(
    x: TensorLike, /, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward"
) -> Tensor:
    """`fftn` of a real signal, with the last of `axes` halved as by `rfft`."""
    return _transform_axes(_RFFT, _FFT, x, s, axes, norm, "rfftn")


def irfftn(
    x: TensorLike, /, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward"
) -> Tensor:
    """The inverse of `rfftn`."""
    return _transform_axes(_IRFFT, _IFFT, x, s, axes, norm, "irfftn")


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
    """The frequency of each term of `fft`, for `n` samples that are `d` apart."""
    n = as_integer("fftfreq", "n", n)
    cycles = ifftshift(arange(-(n // 2), (n + 1) // 2, device=device))
    return _frequencies(cycles, n, d, dtype, "fftfreq")


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike = None, device: str | None = None
) -> Tensor:
    """The frequency of each term of `rfft`, for `n` samples that are `d` apart."""
    n = as_integer("rfftfreq", "n", n)
    return _frequencies(arange(n // 2 + 1, device=device), n, d, dtype, "rfftfreq")


def _shift(x: Tensor, axes: int | _Ints, direction: int, name: str) -> Tensor:
    chosen = normalize_axes(name, axes, x.shape)
    return roll(x, tuple(direction * (x.shape[axis] // 2) for axis in chosen), axis=chosen)


def fftshift(x: TensorLike, /, *, axes: int | _Ints = None) -> Tensor:
    """Rolls `axes`, or all of them, so that the term of frequency zero is in the middle."""
    return _shift(as_tensor(x), axes, 1, "fftshift")


def ifftshift(x: TensorLike, /, *, axes: int | _Ints = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shift(as_tensor(x), axes, -1, "ifftshift")
