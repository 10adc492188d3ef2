"""pyarrow's arrays, in and out, and what they have in common with Arrow's other producers."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.base.errors import BadBuffer, BadType, BadValue
from tfbuf_ext.bindings.exchange.convert import asarray, share_or_defer_copy
from tfbuf_ext.bindings.exchange.literals import allocate
from tfbuf_ext.bindings.exchange.memory import from_buffer
from tfbuf_ext.bindings.exchange.ndarray import frozen_array, lend
from tfbuf_ext.bindings.exchange.pending import PendingCopy
from tfbuf_ext.bindings.exchange.provenance import note_arrow_source
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor

_MAX_NESTING = 254
PACKED_BOOLEANS = "Arrow packs booleans into bits: store them as bool8 or uint8"
OTHER_TRUTHS = "the bool8 array has bytes other than 0 and 1: store true as 1"


def unsupported(kind: object) -> Exception:
    return BadType(
        f"Arrow's {kind} is not supported: a tensor takes numbers and booleans, and fixed-size "
        "lists and fixed-shape tensors of them"
    )


def has_nulls(count: int, length: int) -> Exception:
    return BadValue(
        f"the Arrow array has nulls ({count} of {length}), which a tensor cannot hold: "
        "use fill_null() or drop_null()"
    )


def has_other_truths(booleans: Tensor) -> bool:
    """In bool8 any byte but 0 is true, while a tensor's booleans are only 0 and 1."""
    return bool(lend(booleans).view(np.uint8).max() > 1)


def in_order(stored: Tensor, axes: list[int]) -> Tensor:
    if axes == sorted(axes):
        return stored
    with unrecorded():
        return stored.transpose(axes)


def empty(dtype: DType, shape: list[int], axes: list[int]) -> Tensor:
    return in_order(from_buffer(b"", dtype, shape), axes)


def joined(
    why: str, parts: Callable[[], list[Any]], dtype: DType, shape: list[int], axes: list[int]
) -> PendingCopy:
    """A copy of the flat NumPy arrays that `parts` returns, end to end."""

    def make() -> Tensor:
        tensor = allocate(shape, dtype)
        np.concatenate(parts(), out=lend(tensor).reshape(-1))
        return in_order(tensor, axes)

    return PendingCopy("source", why, make, (dtype, len(shape)))


def _element_form(kind: Any, depth: int = 0) -> tuple[DType, list[int], list[int]]:
    """The dtype and stored shape of one Arrow element, and the order that its axes are read in."""
    pyarrow = sys.modules["pyarrow"]
    if depth == _MAX_NESTING:
        raise BadValue(f"the Arrow type is nested more deeply than the highest rank, {depth}")
    if isinstance(kind, pyarrow.FixedShapeTensorType):
        outer = list(kind.shape)
        order = list(kind.permutation or range(len(outer)))
    elif pyarrow.types.is_fixed_size_list(kind):
        outer, order = [kind.list_size], [0]
    elif pyarrow.types.is_integer(kind) or pyarrow.types.is_boolean(kind):
        return as_dtype(str(kind)), [], []
    elif getattr(kind, "extension_name", None) == "arrow.bool8":
        return as_dtype("bool"), [], []
    elif pyarrow.types.is_floating(kind):
        return as_dtype(f"float{kind.bit_width}"), [], []
    else:
        raise unsupported(kind)
    dtype, inner, inner_order = _element_form(kind.value_type, depth + 1)
    return dtype, outer + inner, order + [len(outer) + axis for axis in inner_order]


def _leaves(array: Any) -> Any:
    """The flat array of numbers under any nesting, cut to what `array` covers."""
    pyarrow = sys.modules["pyarrow"]
    if not getattr(array, "is_cpu", True):  # which pyarrow 16 lacks
        raise BadBuffer("the Arrow array is not in host memory")
    while True:
        if array.null_count:
            raise has_nulls(array.null_count, len(array))
        if isinstance(array, pyarrow.ExtensionArray):
            array = array.storage
        elif isinstance(array, pyarrow.FixedSizeListArray):
            size = array.type.list_size
            array = array.values.slice(array.offset * size, len(array) * size)
        else:
            return array


def _shared(leaves: Any, dtype: DType, shape: list[int]) -> Tensor:
    buffer = leaves.buffers()[1]
    memory = memoryview(buffer).toreadonly()
    tensor = from_buffer(memory, dtype, shape, offset=leaves.offset * dtype.itemsize)
    note_arrow_source(tensor, buffer.address)
    return tensor


def _from_chunks(chunks: list[Any], kind: Any) -> Tensor | PendingCopy:
    dtype, element_shape, order = _element_form(kind)
    shape = [sum(map(len, chunks)), *element_shape]
    axes = [0, *(axis + 1 for axis in order)]
    return _from_leaves([_leaves(chunk) for chunk in chunks], dtype, shape, axes)


def _from_leaves(
    chunks: list[Any], dtype: DType, shape: list[int], axes: list[int]
) -> Tensor | PendingCopy:
    parts = [leaves for leaves in chunks if len(leaves)]
    if not parts:
        return empty(dtype, shape, axes)
    why = f"the Arrow array is in {len(parts)} chunks: call combine_chunks() once"
    if dtype.name == "bool" and parts[0].type.bit_width == 1:
        why = PACKED_BOOLEANS
    elif len(parts) == 1:
        shared = _shared(parts[0], dtype, shape)
        if dtype.name != "bool" or not has_other_truths(shared):
            return in_order(shared, axes)
        why = OTHER_TRUTHS

    def elements() -> list[Any]:
        arrays = [part.to_numpy(zero_copy_only=False) for part in parts]
        return [array.astype(dtype.dtype, copy=False) for array in arrays]

    return joined(why, elements, dtype, shape, axes)


def from_array(array: Any) -> Tensor | PendingCopy:
    return _from_chunks([array], array.type)


def from_chunked_array(array: Any) -> Tensor | PendingCopy:
    return _from_chunks(array.chunks, array.type)


def from_scalar(scalar: Any) -> Tensor | PendingCopy:
    """One element of an array. pyarrow's own DLPack gives a permuted tensor the wrong strides."""
    pyarrow = sys.modules["pyarrow"]
    dtype, shape, order = _element_form(scalar.type)
    if not scalar.is_valid:
        raise BadValue("the Arrow scalar is null, which a tensor cannot hold")
    stored = scalar.value if isinstance(scalar, pyarrow.ExtensionScalar) else scalar
    if not shape:
        why = "an Arrow scalar has no block of elements to share: start from an array"
        return PendingCopy("source", why, lambda: asarray(scalar.as_py(), dtype=dtype), (dtype, 0))
    return _from_leaves([_leaves(stored.values)], dtype, shape, order)


def from_block(block: Any) -> Tensor | PendingCopy:
    """For `pyarrow.Tensor` and `pyarrow.Buffer`."""
    if not getattr(block, "is_cpu", True):
        raise BadBuffer("the Arrow buffer is not in host memory")
    found = share_or_defer_copy(np.asarray(memoryview(block).toreadonly()))
    if isinstance(found, Tensor) and hasattr(block, "address"):
        note_arrow_source(found, block.address)
    return found


def refuse_table(table: Any) -> NoReturn:
    raise BadType(f"an Arrow {type(table).__name__} is not one array: pass one of its columns")


def _shaped(pyarrow: Any, values: Any, shape: tuple[int, ...]) -> Any:
    if len(shape) == 1:
        return values
    rows = pyarrow.list_(values.type, math.prod(shape[1:]))
    storage = pyarrow.Array.from_buffers(rows, shape[0], [None], children=[values])
    kind = pyarrow.fixed_shape_tensor(values.type, shape[1:])
    return pyarrow.ExtensionArray.from_storage(kind, storage)


def share(pyarrow: Any, tensor: Tensor) -> Any:
    kind = pyarrow.from_numpy_dtype(tensor.dtype.dtype)
    memory = pyarrow.py_buffer(frozen_array(tensor))
    values = pyarrow.Array.from_buffers(kind, tensor.size, [None, memory])
    return _shaped(pyarrow, values, tensor.shape)


def pack_booleans(pyarrow: Any, tensor: Tensor) -> Any:
    bits = pyarrow.py_buffer(np.packbits(lend(tensor), axis=None, bitorder="little"))
    values = pyarrow.Array.from_buffers(pyarrow.bool_(), tensor.size, [None, bits])
    return _shaped(pyarrow, values, tensor.shape)
