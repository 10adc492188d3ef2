"""Remembering what an array of any framework holds, to tell later whether it has changed."""

from __future__ import annotations

import sys
from array import array
from typing import Any, Protocol

import numpy as np

from tfbuf_ext.bindings.base.errors import Error
from tfbuf_ext.bindings.exchange.convert import asarray
from tfbuf_ext.bindings.exchange.ndarray import lend
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.tensor.sharing import holds_same_value, save
from tfbuf_ext.bindings.tensor.tensor import Tensor

# Up to this size, it is quicker to compare copies of the bytes.
_SMALL_BYTES = 1 << 15


class KeptArray(Protocol):
    """The elements that an array had when it was given to `keep`."""

    def matches(self, value: Any) -> bool:
        """Whether `value`, which has the type of the original, holds the kept elements."""

    def restored(self) -> Any:
        """A new array like the original, with the kept elements. None if there can be none."""


def keep(value: object) -> KeptArray | None:
    """Remembers an array's elements. None for what is no array, or is one that cannot change."""
    if isinstance(value, Tensor):
        return KeptTensor(value) if value.device == "cpu" else None
    if isinstance(value, np.ndarray):
        return None if getattr(value, "mode", None) == "r" else _keep_ndarray(value)
    if isinstance(value, (bytearray, memoryview, array)):
        return _KeptBytes(value)
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor) and value.layout == torch.strided:
        return _KeptTorchTensor(value)
    return None


def _same_bits(first: Any, second: Any) -> bool:
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    if first.dtype.hasobject:
        return bool(np.array_equal(first, second))
    if first.nbytes > _SMALL_BYTES and first.itemsize in (1, 2, 4, 8):
        bits = f"u{first.itemsize}"
        return bool((first.view(bits) == second.view(bits)).all())
    return bool(first.tobytes() == second.tobytes())


def _elements(tensor: Tensor) -> Any:
    # Narrow dtypes go as integers, since NumPy needs ml_dtypes for bfloat16 and the 8-bit floats.
    size = tensor.dtype.itemsize
    return lend(tensor.bitcast(f"uint{8 * size}") if size in (1, 2) else tensor)


class KeptTensor:
    """Saves the tensor as a tape does, so it is copied only if it is shared or gets written."""

    def __init__(self, tensor: Tensor) -> None:
        with untraced():
            self.saved = save(tensor, True)

    def matches(self, value: Tensor) -> bool:
        if holds_same_value(self.saved, value):
            return True
        with untraced():
            is_alike = value.dtype is self.saved.dtype and value.device == "cpu"
            return is_alike and _same_bits(_elements(value), _elements(self.saved))

    def restored(self) -> Tensor:
        return self.saved.copy()


class _KeptNdarray:
    def __init__(self, value: Any, copy: Any) -> None:
        self._copy = copy
        self._is_plain = type(value) is np.ndarray

    def matches(self, value: Any) -> bool:
        return _same_bits(np.asarray(value), self._copy)

    def restored(self) -> Any:
        return self._copy.copy() if self._is_plain else None


def _keep_ndarray(value: Any) -> KeptArray | None:
    if value.dtype.hasobject:
        return None
    plain = np.asarray(value)
    try:
        with untraced():
            # Copy it as a tape's snapshot, which `stats()` counts and which expands no broadcast.
            copy = lend(save(asarray(plain, copy=False), True))
    except Error:
        copy = plain.copy()
    return _KeptNdarray(value, copy if copy.dtype == plain.dtype else plain.copy())


class _KeptBytes:
    def __init__(self, value: Any) -> None:
        self._bytes = bytes(value)

    def matches(self, value: Any) -> bool:
        return bytes(value) == self._bytes

    def restored(self) -> None:
        return None


class _KeptTorchTensor:
    def __init__(self, value: Any) -> None:
        self._copy = value.detach().clone()
        self._is_plain = not value.requires_grad

    def matches(self, value: Any) -> bool:
        copy = self._copy
        if (value.shape, value.dtype, value.device) != (copy.shape, copy.dtype, copy.device):
            return False
        return bool(((value == copy) | ((value != value) & (copy != copy))).all())

    def restored(self) -> Any:
        return self._copy.clone() if self._is_plain else None
