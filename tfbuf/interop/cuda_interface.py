"""Importing CUDA memory that `__cuda_array_interface__` describes, as Numba's arrays do."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfbuf_ext.bindings.base.axes import as_integers
from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.base.errors import BadBuffer, BadType, BadValue, quoted
from tfbuf_ext.bindings.exchange import streams
from tfbuf_ext.bindings.exchange.described import tensor_at
from tfbuf_ext.bindings.tensor.tensor import Tensor

_NAME = "__cuda_array_interface__"
_CUDA = 2  # DLPack's device type
_VERSIONS = range(4)


def _check_entries(interface: Any) -> None:
    if not isinstance(interface, Mapping):
        raise BadType(f"{_NAME} must be a dict, not {type(interface).__name__}")
    for key in ("shape", "typestr", "data", "version"):
        if key not in interface:
            raise BadValue(f"{_NAME} lacks its {key!r}")
    if interface["version"] not in _VERSIONS:
        raise BadBuffer(f"version {quoted(interface['version'])} of {_NAME} is not supported")
    if interface.get("mask") is not None:
        raise BadValue(f"{_NAME} has a mask, which a tensor cannot keep: fill the gaps first")
    data = interface["data"]
    if not isinstance(data, (tuple, list)) or len(data) != 2:
        raise BadType(f"the data of {_NAME} must be an address and a flag, not {quoted(data)}")
    if interface.get("stream") == streams.NO_ORDERING:
        raise BadValue(f"{streams.NO_ORDERING} is not a valid stream in {_NAME}")
    streams.check_stream(_CUDA, interface.get("stream"))


def _dtype(typestr: Any) -> DType:
    try:
        described = np.dtype(typestr) if isinstance(typestr, str) else None
    except (TypeError, ValueError, SyntaxError):
        described = None
    if described is None or described.char not in "?bhilqBHILQefdFD" or not described.isnative:
        raise BadType(f"tfbuf has no dtype for the typestr {quoted(typestr)} of {_NAME}")
    return as_dtype(described)


def _element_strides(strides: Any, dtype: DType) -> list[int] | None:
    if strides is None:
        return None
    strides = as_integers(_NAME, "strides", strides)
    if any(stride % dtype.itemsize for stride in strides):
        raise BadBuffer(
            f"the strides {quoted(strides)} of {_NAME} are not whole elements, and tfbuf cannot "
            "rearrange CUDA memory: copy it in the library that made it"
        )
    return [stride // dtype.itemsize for stride in strides]


def from_cuda_interface(producer: Any, interface: Any) -> Tensor:
    """The tensor keeps the producer alive, since the interface names no other owner."""
    _check_entries(interface)
    dtype = _dtype(interface["typestr"])
    shape = as_integers(_NAME, "shape", interface["shape"])
    strides = _element_strides(interface.get("strides"), dtype)
    address, readonly = interface["data"]

    def on_device(index: int) -> Tensor:
        device = (_CUDA, index)
        return tensor_at(
            address, shape, dtype, producer, strides=strides, device=device, readonly=bool(readonly)
        )

    tensor = on_device(0)  # which checks the description before the driver sees any of it
    if tensor.size == 0:
        return tensor
    index = streams.device_of(tensor.data_ptr())
    streams.precede_default_stream(_CUDA, tensor.data_ptr(), interface.get("stream"))
    return tensor if index == 0 else on_device(index)
