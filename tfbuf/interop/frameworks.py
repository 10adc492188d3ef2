"""Import routes for torch, JAX and TensorFlow, with the checks that their DLPack lacks."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from typing import Any

import numpy as np

from tfbuf.interop.consumers import JAX, TENSORFLOW, TORCH
from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.base.errors import BadBuffer, BadType
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.exchange.dlpack import (
    complete_unversioned_import,
    from_immutable,
    from_producer,
)
from tfbuf_ext.bindings.exchange.ndarray import adopt_array
from tfbuf_ext.bindings.exchange.pending import PendingCopy
from tfbuf_ext.bindings.exchange.torch_storage import hold_torch_memory
from tfbuf_ext.bindings.tensor.tensor import Tensor

_NO_MEMORY = (
    "the torch tensor has no memory behind it: its storage was freed or is too short, or it only "
    "stands for a tensor, as in a torch transform"
)
# The number of the default stream, for DLPack's device types CUDA and ROCm.
_DEFAULT_STREAMS = {2: 1, 10: 0}


class _TorchProducer:
    """A torch tensor's `__dlpack__`, mended where it is that of torch 2.8 or earlier.

    That has no versioned capsules and no float8, and orders nothing for a stream of None.
    """

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor
        self.is_unversioned = False

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> object:
        tensor = self.tensor
        if not self.is_unversioned:
            try:
                return tensor.__dlpack__(stream=stream, **options)
            except TypeError as error:
                if "argument" not in str(error):
                    raise
            self.is_unversioned = True
        torch = sys.modules["torch"]
        if stream is None:
            stream = _DEFAULT_STREAMS.get(tensor.__dlpack_device__()[0])
        if tensor.itemsize == 1 and tensor.is_floating_point():
            tensor = tensor.view(torch.uint8)
        # It orders the streams of the current GPU, whichever the tensor is on.
        with torch.cuda.device(tensor.device) if tensor.is_cuda else nullcontext():
            return tensor.__dlpack__(stream=stream)


def _share_torch_memory(alias: Any, dtype: DType) -> Tensor | PendingCopy:
    """Nobody else can give `alias` another storage, which is all that guards device memory."""
    producer = _TorchProducer(alias)
    found = from_producer(producer)
    if producer.is_unversioned and isinstance(found, Tensor):
        complete_unversioned_import(found, dtype)
    if isinstance(found, PendingCopy) or found.device != "cpu":
        return found
    held = hold_torch_memory(found, alias)
    if held is None:
        raise BadBuffer(_NO_MEMORY)
    return held


def from_torch(x: Any) -> Tensor | PendingCopy:
    """Most host tensors come through torch's table of C functions, and never get here."""
    torch = sys.modules["torch"]
    TORCH.fit(torch)
    if x.requires_grad:
        raise BadBuffer(
            "the torch tensor requires grad, which cannot follow it out of torch: "
            "pass tensor.detach()"
        )
    if x.layout != torch.strided or x.is_nested:
        raise BadBuffer(
            f"the torch tensor is {'nested' if x.is_nested else x.layout}, not one strided block: "
            "make it dense first"
        )
    if x.is_meta:
        raise BadBuffer("the torch tensor is on the meta device, and has no data")
    if x.is_quantized:
        raise BadBuffer("the torch tensor is quantized: pass its dequantize() or int_repr()")
    name = str(x.dtype).removeprefix("torch.")
    if name not in TORCH.shared_dtypes:
        # torch's DLPack would pass its integers of 1 to 7 bits off as bytes.
        raise BadType(f"tfbuf has no dtype for {x.dtype}: cast it, or view() it as integers")
    dtype = as_dtype(name)
    # A view of a storage with no memory points at its own offset from NULL.
    if not x._is_zerotensor() and x.numel() and x.data_ptr() == x.storage_offset() * x.itemsize:
        raise BadBuffer(_NO_MEMORY)
    if x.is_conj():
        why = "torch's conjugate bit is set, so memory holds other values: call resolve_conj() once"
    elif x.is_neg():
        why = "torch's negative bit is set, so memory holds other values: call resolve_neg() once"
    elif x._is_zerotensor():
        why = "torch has no memory behind these zeros: call clone() once"
    else:
        return _share_torch_memory(x.detach(), dtype)

    def make() -> Tensor:
        return as_tensor(torch.empty(x.shape, dtype=x.dtype, device=x.device).copy_(x))

    return PendingCopy("source", why, make, (dtype, x.ndim) if x.is_cpu else None)


def _through_numpy(x: Any, dtype: DType, reason: str, why: str) -> PendingCopy:
    def make() -> Tensor:
        if dtype.name == "string":
            # As objects, since NumPy's own string types would drop trailing NULs.
            return adopt_array(np.array(x.__array__(), dtype=object))
        tensor = adopt_array(np.array(x.__array__()))
        return tensor if tensor.dtype is dtype else tensor.bitcast(dtype)

    return PendingCopy(reason, why, make, (dtype, len(x.shape)))


def from_jax(x: Any) -> Tensor | PendingCopy:
    JAX.fit(sys.modules["jax"])
    dtype = as_dtype(x.dtype)
    if dtype.name not in JAX.shared_dtypes:
        why = f"JAX packs {dtype}, and a tensor pads it"
        if dtype.name.startswith("float8"):
            why = f"JAX {JAX.version} cannot export {dtype} memory: upgrade it"
        return _through_numpy(x, dtype, "dtype", why)
    if len(x.sharding.device_set) > 1:
        why = "the JAX array is spread over several devices: pass one of its addressable_shards"
        return _through_numpy(x, dtype, "source", why)
    return from_immutable(x)


class _TensorFlowProducer:
    """For the tensors of an older TensorFlow, which have no `__dlpack__`."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    def __dlpack__(self, **_: object) -> object:
        return sys.modules["tensorflow"].experimental.dlpack.to_dlpack(self.tensor)


def _share_tensorflow_memory(x: Any) -> Tensor:
    return from_immutable(x if hasattr(x, "__dlpack__") else _TensorFlowProducer(x))


def from_tensorflow(x: Any) -> Tensor | PendingCopy:
    TENSORFLOW.fit(sys.modules["tensorflow"])
    # TensorFlow's __dlpack__ aborts the process on a dtype that it cannot export.
    dtype = as_dtype(x.dtype.name)
    if dtype.name in TENSORFLOW.shared_dtypes:
        return _share_tensorflow_memory(x)
    reason = "strings" if dtype.name == "string" else "dtype"
    return _through_numpy(x, dtype, reason, f"TensorFlow cannot export {dtype} memory")


def from_tensorflow_variable(variable: Any) -> Tensor | PendingCopy:
    """The present value. TensorFlow moves the variable to other memory at its next assignment."""
    value = variable.value()
    if not hasattr(value, "numpy"):
        raise BadBuffer("a tf.Variable has no value to share inside a tf.function or a graph")
    found = from_tensorflow(value)
    if isinstance(found, PendingCopy) or found.size == 0:
        return found
    # After a sparse access, TensorFlow copies on each read, and nothing else shows that.
    if _share_tensorflow_memory(variable.value()).data_ptr() == found.data_ptr():
        return found
    why = "TensorFlow copies a variable on each read after a sparse access: keep its value()"
    return PendingCopy("source", why, found.copy if found.device == "cpu" else lambda: found)
