"""`.safetensors`: eight bytes of length, a JSON header of that length, and then the data."""

from __future__ import annotations

import json
import math
from collections import Counter
from typing import Any

from tfbuf._typing import Shape
from tfbuf.io._atomic import atomic_file
from tfbuf.io._elements import as_readonly, pieces_of
from tfbuf.io._errors import corrupt, unreadable
from tfbuf.io._faults import UNREADABLE
from tfbuf.io._float4 import FLOAT4, packed_pieces_of, read_unpacked
from tfbuf.io._input import MAX_RANK, InputFile, checked_shape
from tfbuf.io._interface import DTYPES, Format, Listing, Row, Source, TensorInfo
from tfbuf_ext.bindings.base.errors import BadValue
from tfbuf_ext.bindings.ops.views import reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

_DTYPE_OF_TAG = {
    "BOOL": "bool",
    "I8": "int8",
    "I16": "int16",
    "I32": "int32",
    "I64": "int64",
    "U8": "uint8",
    "U16": "uint16",
    "U32": "uint32",
    "U64": "uint64",
    "F4": FLOAT4,
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "BF16": "bfloat16",
    "F16": "float16",
    "F32": "float32",
    "F64": "float64",
    "C64": "complex64",
}
_TAG_OF_DTYPE = {dtype: tag for tag, dtype in _DTYPE_OF_TAG.items()}

_METADATA = "__metadata__"
_LENGTH_BYTES = 8
_HEADER_LIMIT = 100_000_000  # the format's own
_ALIGNMENT = 64


def _parse_object(pairs: list[tuple[str, Any]]) -> object:
    """A tensor's entry at once becomes a flat tuple: `Listing` says why. JSON itself has none."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} appears twice")
    tag, dims, offsets = fields.get("dtype"), fields.get("shape"), fields.get("data_offsets")
    if type(tag) is str and type(dims) is type(offsets) is list and len(offsets) == 2:
        begin, end = offsets
        if type(begin) is type(end) is int and 0 <= begin <= end and tag not in DTYPES:
            return tag, begin, end - begin, *dims
    return fields


def _read_header(file: InputFile) -> tuple[dict[str, Any], int]:
    """The header, and the offset of the data."""
    length = int.from_bytes(file.bytes_at(0, _LENGTH_BYTES), "little")
    if length > min(_HEADER_LIMIT, file.size - _LENGTH_BYTES):
        raise corrupt(
            file.path,
            None,
            f"truncated or corrupt: a header of {length} bytes, in a file of {file.size}",
        )
    try:
        text = file.bytes_at(_LENGTH_BYTES, length).decode()
        header = json.loads(text, object_pairs_hook=_parse_object)
    except (ValueError, RecursionError) as error:
        raise corrupt(file.path, None, f"corrupt header: {error}") from None
    if not isinstance(header, dict):
        raise corrupt(file.path, None, "corrupt header: it is not a JSON object")
    return header, _LENGTH_BYTES + length


def _stored_bytes(dtype: str, shape: Shape) -> int:
    count = math.prod(shape)
    return count // 2 if dtype == FLOAT4 else count * DTYPES[dtype].itemsize


def _parse_entry(path: str, name: str, fields: object) -> tuple[Row, int]:
    """The tensor's row, and its offset within the data."""
    if not isinstance(fields, tuple):
        raise corrupt(path, name, f"corrupt header entry {fields!r:.120}")
    tag, begin, stored, *dims = fields
    if len(dims) > MAX_RANK:
        return (*UNREADABLE[:2], stored), begin
    if tag not in _DTYPE_OF_TAG:
        return (tag, checked_shape(path, name, dims, 1), stored), begin
    dtype = DTYPES[_DTYPE_OF_TAG[tag]]
    shape = checked_shape(path, name, dims, dtype.itemsize)
    if dtype.name == FLOAT4 and math.prod(shape) % 2:
        raise corrupt(path, name, f"corrupt: {dtype} of shape {shape} ends in half a byte")
    nbytes = _stored_bytes(dtype.name, shape)
    if nbytes != stored:
        why = f"corrupt: {dtype} of shape {shape} takes {nbytes} bytes, not {stored}"
        raise corrupt(path, name, why)
    return (dtype.name, shape, nbytes), begin


class SafetensorsSource(Source):
    def __init__(self, file: InputFile) -> None:
        self._file = file
        header, start = _read_header(file)
        metadata = header.pop(_METADATA, None)
        self.metadata = {} if metadata is None else metadata
        if not isinstance(self.metadata, dict) or not all(
            isinstance(value, str) for value in self.metadata.values()
        ):
            raise corrupt(file.path, None, "corrupt header: the metadata is not a map of strings")
        rows = {}
        shared: dict[Row, Row] = {}  # models repeat a few shapes
        spans = []
        faults = {}
        self._offsets = {}
        for name, fields in header.items():
            row, begin = _parse_entry(file.path, name, fields)
            rows[name] = shared.setdefault(row, row)
            self._offsets[name] = offset = start + begin
            spans.append((offset, row[2], name))
            if row[0] == UNREADABLE[0]:
                faults[name] = unreadable(file.path, name, f"it has more than {MAX_RANK} axes")
        self.listing = Listing(rows)
        self.faults = faults
        self._check_tiling(spans, start)

    def _check_tiling(self, spans: list[tuple[int, int, str]], position: int) -> None:
        """The format has no checksum, but every byte of the data must belong to one tensor."""
        path = self._file.path
        for offset, nbytes, name in sorted(spans):
            self._file.check_holds(name, offset, nbytes)
            if offset != position:
                fault = "overlaps another tensor's" if offset < position else "follows a gap"
                raise corrupt(path, name, f"corrupt: its data {fault}")
            position += nbytes
        if extra := self._file.size - position:
            raise corrupt(path, None, f"corrupt: {extra} bytes follow the last tensor")

    def read(self, name: str) -> Tensor:
        dtype, shape, nbytes = self.listing[name]
        if dtype not in DTYPES:
            raise unreadable(self._file.path, name, f"tfbuf has no dtype {dtype}")
        if dtype == FLOAT4:
            self._file.count_unmappable(name, "dtype", "it packs two to a byte", 2 * nbytes)
            vector = read_unpacked(self._file, name, self._offsets[name], nbytes)
            return reshaped(as_readonly(vector) if self._file.mapped else vector, shape)
        fetch = self._file.view_at if self._file.mapped else self._file.vector_at
        return reshaped(fetch(name, self._offsets[name], math.prod(shape), dtype), shape)

    def close(self) -> None:
        self._file.close()


def _header_for(source: Source, data_order: list[str]) -> bytes:
    offsets = {}
    position = 0
    for name in data_order:
        dtype, shape, _ = source.listing[name]
        offsets[name] = (position, position + _stored_bytes(dtype, shape))
        position = offsets[name][1]
    header: dict[str, object] = {_METADATA: dict(source.metadata)} if source.metadata else {}
    for name, (dtype, shape, _) in source.listing.items():
        header[name] = {
            "dtype": _TAG_OF_DTYPE[dtype],
            "shape": shape,
            "data_offsets": offsets[name],
        }
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    return text + b" " * (-(_LENGTH_BYTES + len(text)) % _ALIGNMENT)


class Safetensors(Format):
    name = suffix = ".safetensors"
    holds_metadata = True

    def recognises(self, path: str, head: bytes) -> bool:
        # There is no magic number. The length is small, and a JSON object follows it.
        return head[4:_LENGTH_BYTES] == bytes(4) and head[_LENGTH_BYTES:].lstrip()[:1] == b"{"

    def open(self, path: str, *, mmap: bool) -> Source:
        return SafetensorsSource(InputFile(path, mapped=mmap))

    def refusal(self, name: str, info: TensorInfo) -> str | None:
        if name == _METADATA:
            return "a tensor of this name, which it reserves"
        if info.dtype == FLOAT4 and math.prod(info.shape) % 2:
            return f"an odd number of {FLOAT4} elements, which it packs in pairs"
        return None if info.dtype in _TAG_OF_DTYPE else f"dtype {info.dtype}"

    def write(self, path: str, source: Source) -> None:
        # The data may have no gaps, so wide elements go first to keep each aligned when mapped.
        listing = source.listing
        data_order = sorted(listing, key=lambda name: -DTYPES[listing[name].dtype].itemsize)
        header = _header_for(source, data_order)
        if len(header) > _HEADER_LIMIT:
            raise BadValue(
                f"{path}: the names and metadata take {len(header)} bytes, and .safetensors "
                f"allows {_HEADER_LIMIT}: split the file"
            )
        with atomic_file(path) as file:
            file.write(len(header).to_bytes(_LENGTH_BYTES, "little") + header)
            for name in data_order:
                split = packed_pieces_of if listing[name].dtype == FLOAT4 else pieces_of
                file.writelines(split(source.read(name)))
