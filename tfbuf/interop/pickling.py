"""`pickle` and `copy`, for tensors, variables and buffers.

A pickle is the call `tfbuf._unpickle(version, kind, dtype, shape, data)`. Stored pickles must load
for good, so a change to any argument's meaning needs a new version. In version 1:

- `kind` is "Tensor", "Variable" or "Buffer", or a subclass of `Variable`.
- `dtype` is a name, and `shape` is a tuple.
- `data` holds the elements in row-major order: a list of `bytes` for strings, and otherwise one
  buffer of little-endian values, which is read-only if the tensor is.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tfbuf.tape.variable import Variable
from tfbuf_ext.bindings.base.copies import check_copy, record_copy
from tfbuf_ext.bindings.base.dtypes import as_dtype
from tfbuf_ext.bindings.base.errors import BadValue, DataLossError, quoted, with_builtin
from tfbuf_ext.bindings.exchange.buffer import Buffer
from tfbuf_ext.bindings.exchange.memory import from_buffer
from tfbuf_ext.bindings.exchange.ndarray import adopt_array, lend
from tfbuf_ext.bindings.ops.views import reshaped
from tfbuf_ext.bindings.tensor.export_check import check_export
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor

_VERSION = 1
_KIND_NAMES: dict[type, str] = {Tensor: "Tensor", Variable: "Variable", Buffer: "Buffer"}


@contextmanager
def _counted_copy(reason: str, why: str, tensor: Tensor) -> Iterator[None]:
    check_copy(why, None)
    yield
    record_copy(reason, tensor.nbytes)


def _data_of(tensor: Tensor, protocol: int) -> object:
    flat = reshaped(tensor if tensor.dtype.name == "string" else tensor.compact(), tensor.size)
    if tensor.dtype.name == "string":
        with _counted_copy("strings", "a pickle holds strings as Python objects", tensor):
            return lend(flat).tolist()
    raw = reshaped(flat.bitcast("uint8"), tensor.nbytes)
    if protocol >= 5:
        from pickle import PickleBuffer

        view = memoryview(raw)
        return PickleBuffer(view.toreadonly() if tensor.readonly else view)
    elements = lend(raw).data
    why = f"pickle protocol {protocol} cannot share memory: use protocol 5"
    with _counted_copy("requested", why, tensor):
        return bytes(elements) if tensor.readonly else bytearray(elements)


def reduce_tensor(value: Tensor | Buffer, protocol: int) -> tuple[Any, ...]:
    if type(value) is Tensor:
        check_export(value, "pickle")
    tensor = from_buffer(value, "uint8") if isinstance(value, Buffer) else value
    with unrecorded():
        data = _data_of(tensor, protocol)
    kind = _KIND_NAMES.get(type(value), type(value))
    call = (_unpickle, (_VERSION, kind, tensor.dtype.name, tensor.shape, data))
    return call if isinstance(kind, str) else (*call, value.__getstate__())


def _variable_over(kind: type[Tensor], tensor: Tensor) -> Tensor:
    variable = kind.__new__(kind)
    variable._become_variable(tensor)
    return variable


def _tensor_from(dtype: str, shape: tuple[int, ...], data: Any) -> Tensor:
    if not all(type(size) is int and 0 <= size < 2**63 for size in shape):
        raise with_builtin(DataLossError, ValueError)(f"the pickled shape is {quoted(shape)}")
    if dtype == "string":
        needed, found = math.prod(shape), len(data)
    else:
        needed, found = math.prod(shape) * as_dtype(dtype).itemsize, memoryview(data).nbytes
    if found != needed:
        raise with_builtin(DataLossError, ValueError)(
            f"the pickled data has length {found}, but {dtype} of shape {shape} needs {needed}"
        )
    if dtype != "string":
        return from_buffer(data, dtype, shape)
    with unrecorded():
        return reshaped(adopt_array(np.fromiter(data, object, found)), shape)


def _unpickle(version: int, *fields: Any) -> Tensor | Buffer:
    if version != _VERSION:
        raise BadValue(
            f"the pickle has format version {quoted(version)}, and this tfbuf reads version "
            f"{_VERSION}: upgrade tfbuf"
        )
    kind, dtype, shape, data = fields
    tensor = _tensor_from(dtype, shape, data)
    if kind == "Tensor":
        return tensor
    if kind == "Buffer":
        return Buffer(tensor)
    if kind == "Variable":
        kind = Variable
    if not (isinstance(kind, type) and issubclass(kind, Tensor)):
        raise BadValue(f"the pickle holds an unknown kind of object, {quoted(kind)}")
    if tensor.readonly:
        with _counted_copy("read-only", "a variable needs writable memory", tensor), unrecorded():
            tensor = tensor.copy()
    return _variable_over(kind, tensor)


def copy_tensor(tensor: Tensor, memo: dict[int, Any] | None) -> Tensor:
    """`copy.copy`, or `copy.deepcopy` if there is a memo. Both give writable memory of its own."""
    if type(tensor) is Tensor:
        return tensor.copy()
    import copy

    with unrecorded():
        twin = _variable_over(type(tensor), tensor.copy())
    state = tensor.__getstate__()
    if memo is not None:
        memo[id(tensor)] = twin
        state = copy.deepcopy(state, memo)
    if state is not None and hasattr(twin, "__setstate__"):
        twin.__setstate__(state)
    elif state is not None:
        # The default state is the instance's dict, or a pair of that and its slots.
        for attributes in state if isinstance(state, tuple) else (state,):
            for name, value in (attributes or {}).items():
                setattr(twin, name, value)
    return twin
