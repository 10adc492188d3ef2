"""The range, mean and NaN count of a tensor."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfbuf_ext.bindings.base.dtypes import as_dtype
from tfbuf_ext.bindings.exchange.ndarray import lend
from tfbuf_ext.bindings.ops.views import permuted, reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

_BLOCK_ELEMENTS = 1 << 16

# Casting the narrow types takes ml_dtypes, which is optional, so they are decoded by table.
_NARROW_INTEGER_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4}
# The bits of exponent and of mantissa, the bias, and the values of the codes that are special.
_NARROW_FLOATS: dict[str, tuple[int, int, int, dict[int, float]]] = {
    "float4_e2m1fn": (2, 1, 1, {}),
    "float8_e4m3fn": (4, 3, 7, {0x7F: math.nan, 0xFF: math.nan}),
    "float8_e4m3fnuz": (4, 3, 8, {0x80: math.nan}),
    "float8_e4m3b11fnuz": (4, 3, 11, {0x80: math.nan}),
    "float8_e5m2fnuz": (5, 2, 16, {0x80: math.nan}),
}


class Statistics(NamedTuple):
    """None stands for what does not apply. NaNs are left out of the other three."""

    min: float | None = None
    max: float | None = None
    mean: float | None = None
    nans: int | None = None


@cache
def _value_of_each_byte(dtype: str) -> NDArray[Any]:
    codes = np.arange(256)
    if dtype in _NARROW_INTEGER_BITS:
        span = 1 << _NARROW_INTEGER_BITS[dtype]
        lowest = 0 if dtype.startswith("u") else -span // 2
        return np.asarray((codes - lowest) % span + lowest)
    if dtype == "float8_e5m2":  # the upper half of a float16
        return (codes << 8).astype(np.uint16).view(np.float16).astype(np.float64)
    exponent_bits, mantissa_bits, bias, special = _NARROW_FLOATS[dtype]
    exponent = (codes >> mantissa_bits) % (1 << exponent_bits)
    fraction = codes / (1 << mantissa_bits) % 1
    magnitude = (fraction + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    is_negative = codes >> (exponent_bits + mantissa_bits)
    values: NDArray[Any] = np.where(is_negative, -magnitude, magnitude)
    values[list(special)] = list(special.values())
    return values


def _values_of(block: Tensor) -> NDArray[Any]:
    """In a dtype that NumPy has without ml_dtypes. Complex numbers give their magnitudes."""
    kind = block.dtype._kind
    if kind == "quantized":
        return lend(block)
    if block.dtype.name in _NARROW_INTEGER_BITS or (kind == "float" and block.dtype.itemsize == 1):
        return _value_of_each_byte(block.dtype.name).take(lend(block.bitcast("uint8")))
    if kind == "complex":
        values = lend(block).astype(np.complex128)
        return np.where(np.isnan(values), np.nan, np.abs(values))
    wide = {"float": "float64", "uint": "uint64"}.get(kind, "int64")
    return lend(block.astype(as_dtype(wide), copy=False))


def statistics_of(tensor: Tensor) -> Statistics:
    """Works a block at a time, so that it needs little memory beyond the tensor."""
    if tensor.dtype.name == "string":
        return Statistics()
    if not tensor.is_compact:
        tensor = permuted(tensor, range(tensor.ndim)[::-1])  # a file's Fortran order
    flat = reshaped(tensor, tensor.size)
    # Scaling by a power of two is exact, and keeps the sum of huge values finite.
    scale = 2.0 ** -flat.size.bit_length()
    lows, highs, total, count = [], [], 0.0, 0
    with np.errstate(all="ignore"):
        for start in range(0, flat.size, _BLOCK_ELEMENTS):
            values = _values_of(flat[start : start + _BLOCK_ELEMENTS])
            if math.isnan(values.min()):
                values = values[~np.isnan(values)]
            if values.size:
                lows.append(values.min().item())
                highs.append(values.max().item())
                total += float((values * scale).sum())
                count += values.size
    if count == 0:
        return Statistics(nans=flat.size)
    return Statistics(min(lows), max(highs), total / (count * scale), flat.size - count)
