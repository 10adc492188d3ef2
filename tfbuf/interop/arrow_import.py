"""Arrays and streams from any producer of Arrow's PyCapsule interface, with no need for pyarrow."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from tfbuf.interop import arrow
from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted
from tfbuf_ext.bindings.exchange.arrow_reader import Chunk, Stream, read_schema, take_array
from tfbuf_ext.bindings.exchange.described import tensor_at
from tfbuf_ext.bindings.exchange.ndarray import lend
from tfbuf_ext.bindings.exchange.pending import PendingCopy
from tfbuf_ext.bindings.exchange.provenance import note_arrow_source
from tfbuf_ext.bindings.tensor.tensor import Tensor

# The format and metadata of a type, then of its only child, and so on.
Schema: TypeAlias = list[tuple[str, dict[bytes, bytes]]]

FIXED_SIZE_LIST = "+w:"
EXTENSION_NAME = b"ARROW:extension:name"
EXTENSION_METADATA = b"ARROW:extension:metadata"
BOOL8 = b"arrow.bool8"
FIXED_SHAPE_TENSOR = b"arrow.fixed_shape_tensor"
DTYPE_NAMES = {
    **{"b": "bool", "e": "float16", "f": "float32", "g": "float64"},
    **{"c": "int8", "s": "int16", "i": "int32", "l": "int64"},
    **{"C": "uint8", "S": "uint16", "I": "uint32", "L": "uint64"},
}
# For messages, by how a format starts.
_OTHER_TYPES = {
    ("dictionary",): "dictionary",
    ("n",): "null",
    ("u", "U", "vu"): "string",
    ("z", "Z", "vz", "w:"): "binary",
    ("d:",): "decimal",
    ("t",): "date or time",
    ("+l", "+L", "+v"): "variable-size list",
}
_UINT8 = as_dtype("uint8")


class _Type:
    """What a schema says of the elements of its arrays."""

    def __init__(self, schema: Schema) -> None:
        *lists, (code, metadata) = schema
        self.list_sizes: list[int] = []
        # The shape that one element is stored in, and the order that its axes are read in.
        self.shape: list[int] = []
        self.order: list[int] = []
        for list_code, list_metadata in lists:
            self._add_list(list_code, list_metadata)
        extension = metadata.get(EXTENSION_NAME)
        self.is_bool8 = extension == BOOL8 and code == "c"
        if code not in DTYPE_NAMES or not (extension is None or self.is_bool8):
            raise _unsupported(code, extension)
        self.dtype: DType = as_dtype("bool" if self.is_bool8 else DTYPE_NAMES[code])
        self.is_packed = code == "b"

    def _add_list(self, code: str, metadata: dict[bytes, bytes]) -> None:
        size, extension = list_size(code), metadata.get(EXTENSION_NAME)
        if size is None or extension not in (None, FIXED_SHAPE_TENSOR):
            raise _unsupported(code, extension)
        shape, order = [size], [0]
        if extension is not None:
            shape, order = _tensor_form(metadata.get(EXTENSION_METADATA, b""), size)
        self.list_sizes.append(size)
        self.order += [len(self.shape) + axis for axis in order]
        self.shape += shape


def list_size(code: str) -> int | None:
    """None unless this is the format of a fixed-size list."""
    digits = code.removeprefix(FIXED_SIZE_LIST)
    return int(digits) if digits != code and digits.isdecimal() else None


def _unsupported(code: str, extension: bytes | None) -> Exception:
    if extension is not None:
        return arrow.unsupported(f"extension type {quoted(extension.decode('latin-1'))}")
    if code == "+s":
        return BadType("an Arrow table or struct is not one array: pass one of its columns")
    names = (name for starts, name in _OTHER_TYPES.items() if code.startswith(starts))
    return arrow.unsupported(f"{next(names, 'type')} (format {quoted(code)})")


def _tensor_form(text: bytes, size: int) -> tuple[list[int], list[int]]:
    import json  # late, because few arrays need it

    try:
        described = json.loads(text)
        shape = described["shape"]
        order = described.get("permutation") or list(range(len(shape)))
        is_valid = (
            all(type(number) is int and number >= 0 for number in shape + order)
            and math.prod(shape) == size
            and sorted(order) == list(range(len(shape)))
        )
    except (ValueError, TypeError, KeyError, RecursionError):
        is_valid = False
    if not is_valid:
        raise BadValue(f"{quoted(text)} does not describe an Arrow tensor of {size} elements")
    return shape, order


def _unpacked(chunk: Chunk, address: int, start: int, count: int) -> np.ndarray[Any, Any]:
    """A run of bits, as booleans."""
    skipped = start % 8
    packed = tensor_at(address + start // 8, [(skipped + count + 7) // 8], _UINT8, chunk)
    return np.unpackbits(lend(packed), bitorder="little")[skipped : skipped + count].view(bool)


class _Values:
    """The numbers under any nesting, cut to what one chunk covers, and checked for nulls."""

    def __init__(self, chunk: Chunk, kind: _Type) -> None:
        levels = chunk.levels(len(kind.list_sizes) + 1)
        self.chunk = chunk
        self.kind = kind
        self.rows = levels[0][0]
        start, count = 0, self.rows
        for (length, offset, null_count, buffers), size in zip(
            levels, [*kind.list_sizes, 1], strict=True
        ):
            if min(offset, count) < 0 or start + count > length or not buffers:
                raise BadValue("the Arrow array's lengths and offsets do not match its type")
            start += offset
            if null_count != 0 and count > 0:
                self._refuse_nulls(buffers[0], start, count, null_count)
            start, count = start * size, count * size
        if len(buffers) != 2 or (count > 0 and buffers[1] == 0):
            raise BadValue("the Arrow array has no buffer of values")
        self.address, self.start, self.count = buffers[1], start, count

    def _refuse_nulls(self, validity: int, start: int, count: int, null_count: int) -> None:
        if validity != 0:
            valid = _unpacked(self.chunk, validity, start, count)
            null_count = count - int(np.count_nonzero(valid))
        if null_count > 0:
            raise arrow.has_nulls(null_count, count)

    def shared(self, shape: list[int]) -> Tensor:
        dtype = self.kind.dtype
        tensor = tensor_at(self.address + self.start * dtype.itemsize, shape, dtype, self.chunk)
        note_arrow_source(tensor, self.address)
        return tensor

    def elements(self) -> np.ndarray[Any, Any]:
        if self.kind.is_packed:
            return _unpacked(self.chunk, self.address, self.start, self.count)
        elements: np.ndarray[Any, Any] = lend(self.shared([self.count]))
        return elements.view(np.uint8) != 0 if self.kind.is_bool8 else elements


def _from_chunks(kind: _Type, chunks: Iterable[Chunk]) -> Tensor | PendingCopy:
    found = [_Values(chunk, kind) for chunk in chunks]
    parts = [values for values in found if values.count > 0]
    shape = [sum(values.rows for values in found), *kind.shape]
    axes = [0, *(axis + 1 for axis in kind.order)]
    if not parts:
        return arrow.empty(kind.dtype, shape, axes)
    if kind.is_packed:
        why = arrow.PACKED_BOOLEANS
    elif len(parts) > 1:
        why = f"the Arrow data is in {len(parts)} chunks: call rechunk() or combine_chunks() once"
    elif kind.is_bool8 and arrow.has_other_truths(parts[0].shared([parts[0].count])):
        why = arrow.OTHER_TRUTHS
    else:
        return arrow.in_order(parts[0].shared(shape), axes)
    return arrow.joined(why, lambda: [part.elements() for part in parts], kind.dtype, shape, axes)


def from_array(producer: Any) -> Tensor | PendingCopy:
    capsules = producer.__arrow_c_array__()
    if not isinstance(capsules, tuple) or len(capsules) != 2:
        name = type(producer).__name__
        raise BadType(f"{name}.__arrow_c_array__ returned {quoted(capsules)}, not two capsules")
    return _from_chunks(_Type(read_schema(capsules[0])), [take_array(capsules[1])])


def from_stream(producer: Any) -> Tensor | PendingCopy:
    """Reads the stream to its end, unless its type is refused."""
    stream = Stream(producer.__arrow_c_stream__())
    return _from_chunks(_Type(stream.schema()), stream)
