"""Import routes for torch, JAX and TensorFlow, with the checks that their DLPack lacks."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from tfbuf.interop.consumers import JAX, TENSORFLOW, TORCH
from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.base.errors import BadBuffer, BadType
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.exchange.dlpack import from_immutable, from_producer
from tfbuf_ext.bindings.exchange.ndarray import adopt_array
from tfbuf_ext.bindings.exchange.pending import PendingCopy
from tfbuf_ext.bindings.exchange.torch_storage import hold_torch_memory
from tfbuf_ext.bindings.tensor.tensor import Tensor

_NO_MEMORY = (
    "the torch tensor has no memory behind it: its storage was freed or is too short, or it only "
    "stands for a tensor, as in a torch transform"
)


def _share_torch_memory(alias: Any) -> Tensor | PendingCopy:
    """Nobody else can give `alias` another storage, which is all that guards device memory."""
    found = from_producer(alias)
    if isinstance(found, PendingCopy) or found.device != "cpu":
        return found
    held = hold_torch_memory(found, alias)
    if held is None:
        raise BadBuffer(_NO_MEMORY)
    return held


def from_torch(x: Any) -> Tensor | PendingCopy:
    """Most host tensors come through torch's table of C functions, and never get here."""
    torch = sys.modules["torch"]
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
        return _share_torch_memory(x.detach())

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
    dtype = as_dtype(x.dtype)
    if dtype.name not in JAX.shared_dtypes:
        return _through_numpy(x, dtype, "dtype", f"JAX packs {dtype}, and a tensor pads it")
    if len(x.sharding.device_set) > 1:
        why = "the JAX array is spread over several devices: pass one of its addressable_shards"
        return _through_numpy(x, dtype, "source", why)
    return from_immutable(x)


def from_tensorflow(x: Any) -> Tensor | PendingCopy:
    # TensorFlow's __dlpack__ aborts the process on a dtype that it cannot export.
    dtype = as_dtype(x.dtype.name)
    if dtype.name in TENSORFLOW.shared_dtypes:
        return from_immutable(x)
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
    if from_immutable(variable.value()).data_ptr() == found.data_ptr():
        return found
    why = "TensorFlow copies a variable on each read after a sparse access: keep its value()"
    return PendingCopy("source", why, found.copy if found.device == "cpu" else lambda: found)
