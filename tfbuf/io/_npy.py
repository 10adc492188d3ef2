"""NumPy's `.npy`. NumPy reads and writes the header, and the data goes straight to a tensor."""

from __future__ import annotations

import ast
import io
import math
import os
import re
import sys
from functools import lru_cache
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as numpy_format

from tfbuf._typing import Shape
from tfbuf.io._atomic import atomic_file
from tfbuf.io._elements import PIECE_BYTES, as_readonly, frozen_pieces_of, pieces_of
from tfbuf.io._errors import corrupt, unreadable
from tfbuf.io._input import InputFile, checked_shape
from tfbuf.io._interface import Format, Source, TensorInfo
from tfbuf_ext.bindings.base.errors import BadValue, Error
from tfbuf_ext.bindings.exchange.literals import allocate
from tfbuf_ext.bindings.exchange.ndarray import adopt_array, lend
from tfbuf_ext.bindings.ops.views import permuted, reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

MAGIC = numpy_format.MAGIC_PREFIX
# NumPy parses no header of more than 10,000 bytes, which follow the magic, version and length.
HEADER_LIMIT = 10_012
_MAX_RANK = 64
_TEXT_OBJECT_BYTES = 100  # roughly, beyond its text
# How NumPy describes a dtype that another package adds: its byte order, kind and size.
_ADDED_DTYPE = re.compile(r"[<>|=][A-Za-z]([0-9]{1,3})")
_RECORDS_START = b"{'descr': [("
_NUMPY_DTYPES = frozenset(np.dtype(character).name for character in "?bhilBHILefdFD")


@lru_cache(maxsize=256)
def _parse(header: bytes) -> tuple[Shape, bool, np.dtype[Any]]:
    stream = io.BytesIO(header)
    version = numpy_format.read_magic(stream)
    if version == (1, 0):
        return numpy_format.read_array_header_1_0(stream)
    # Version 3 differs only in how it encodes the names of fields, which tensors do not have.
    if version in ((2, 0), (3, 0)):
        return numpy_format.read_array_header_2_0(stream)
    raise ValueError(f"unknown version {version[0]}.{version[1]}")


@lru_cache(maxsize=256)
def _name_of(dtype: np.dtype[Any]) -> str:
    """NumPy works it out in Python each time."""
    return dtype.name


def _added_dtype_in(text: bytes, data_bytes: int) -> str | None:
    """The dtype in a header, if all else in the header is sound and agrees with the data's size."""
    try:
        fields = ast.literal_eval(text.decode("latin-1"))
        descr, shape = fields["descr"], fields["shape"]
        match = _ADDED_DTYPE.fullmatch(descr)
        is_sound = (
            match is not None
            and type(fields["fortran_order"]) is bool
            and all(type(length) is int and length >= 0 for length in shape)
            and math.prod(shape) * int(match[1]) == data_bytes
        )
    except Exception:  # whatever the damage makes it
        return None
    return descr if is_sound else None


def _why_unparsed(
    path: str, name: str | None, text: bytes, data_bytes: int, error: Exception
) -> Error:
    """NumPy writes some headers that it cannot read back, and those are not corrupt."""
    if data_bytes >= 0 and text.startswith(_RECORDS_START):
        return unreadable(path, name, "tfbuf has no dtype for records")
    if descr := _added_dtype_in(text, data_bytes):
        why = f"tfbuf has no dtype {descr!r}, which is all that NumPy saves of a dtype that it "
        return unreadable(path, name, why + "lacks, such as float8_e5m2: use .safetensors")
    return corrupt(path, name, f"truncated or corrupt header: {error!s:.120}")


class StoredArray(NamedTuple):
    """An array in the `.npy` layout: a whole file, or a member of a `.npz`."""

    path: str
    name: str | None
    dtype: np.dtype[Any]
    shape: Shape
    fortran_order: bool
    header_bytes: int

    @classmethod
    def parse(cls, path: str, name: str | None, head: bytes, size: int) -> StoredArray:
        """From the first `HEADER_LIMIT` of its `size` bytes."""
        length_end = 10 if head[6:7] == b"\x01" else 12
        header_bytes = length_end + int.from_bytes(head[8:length_end], "little")
        try:
            dims, fortran_order, dtype = _parse(head[:header_bytes])
        # The header is Python source, and what NumPy's parser raises depends on the damage.
        except Exception as error:
            text = head[length_end:header_bytes]
            raise _why_unparsed(path, name, text, size - header_bytes, error) from None
        shape = checked_shape(path, name, dims, dtype.itemsize)
        return cls(path, name, dtype, shape, fortran_order, header_bytes)

    def check_size(self, size: int) -> None:
        """Against that of its file or member. Objects are pickled, so their size is unknown."""
        found = size - self.header_bytes
        if found != self.nbytes and not self.dtype.hasobject:
            raise corrupt(
                self.path,
                self.name,
                f"{'truncated' if found < self.nbytes else 'several arrays'}, or corrupt: "
                f"{self.dtype} of shape {self.shape} takes {self.nbytes} bytes, and {found} follow "
                "the header",
            )

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_text(self) -> bool:
        return self.dtype.kind in "SU" and self.dtype.itemsize > 0

    def info(self) -> TensorInfo:
        return TensorInfo(
            "string" if self.is_text else _name_of(self.dtype), self.shape, self.nbytes
        )

    def stored_elements(self) -> tuple[int, str]:
        """The count and the dtype of the vector that `decode` takes."""
        if self.is_text:
            return self.nbytes, "uint8"
        if (name := _name_of(self.dtype)) in _NUMPY_DTYPES:
            return math.prod(self.shape), name
        why = f"tfbuf has no dtype {self.dtype!s:.80}"
        if self.dtype.hasobject:
            why = "it holds pickled Python objects, and tfbuf never unpickles"
        elif self.dtype.kind == "V" and self.dtype.names is None:
            why += ", which is all that NumPy saves of bfloat16 and float8: use .safetensors"
        raise unreadable(self.path, self.name, why)

    def fetch(self, file: InputFile, offset: int) -> Tensor:
        """The stored vector, which lies at `offset`: mapped, if that is wanted and possible."""
        count, dtype = self.stored_elements()
        if self.is_text:
            file.count_unmappable(self.name, "strings", "it holds strings", self.nbytes)
        elif not self.dtype.isnative:
            file.count_unmappable(self.name, "byte order", "it is big-endian", self.nbytes)
        elif file.mapped:
            return file.view_at(self.name, offset, count, dtype)
        return file.vector_at(self.name, offset, count, dtype)

    def _strings(self, vector: Tensor) -> Tensor:
        raw = lend(vector)
        if self.dtype.kind == "U":
            code_points = raw.view(self.dtype.str[0] + "u4")
            if code_points.max(initial=0) > sys.maxunicode:
                raise corrupt(self.path, self.name, "its text is not Unicode")
        # The texts pass through Python objects, so only a few at a time.
        texts = raw.view(self.dtype)
        strings = allocate(len(texts), "string")
        step = max(1, PIECE_BYTES // (self.dtype.itemsize + _TEXT_OBJECT_BYTES))
        try:
            for start in range(0, len(texts), step):
                strings[start : start + step] = adopt_array(texts[start : start + step])
        except BadValue as error:
            raise unreadable(self.path, self.name, str(error)) from None  # a lone surrogate
        return strings

    def decode(self, vector: Tensor, *, readonly: bool) -> Tensor:
        if self.is_text:
            vector = self._strings(vector)
        elif not self.dtype.isnative:
            lend(vector).byteswap(inplace=True)
        if readonly and not vector.readonly and not self.is_text:
            vector = as_readonly(vector)
        if self.fortran_order:
            return _reversed_axes(reshaped(vector, self.shape[::-1]))
        return reshaped(vector, self.shape)


def _reversed_axes(tensor: Tensor) -> Tensor:
    return permuted(tensor, range(tensor.ndim)[::-1])


def write_array(file: IO[bytes], tensor: Tensor, *, checksummed: bool = False) -> None:
    """The bytes of `numpy.save`, whose own writer does not say why a write failed."""
    fortran_order = not tensor.is_compact and _reversed_axes(tensor).is_compact
    descr = numpy_format.dtype_to_descr(tensor.dtype.dtype)
    header = {"descr": descr, "fortran_order": fortran_order, "shape": tensor.shape}
    numpy_format.write_array_header_1_0(file, header)
    split = frozen_pieces_of if checksummed else pieces_of
    file.writelines(split(_reversed_axes(tensor) if fortran_order else tensor))


def array_refusal(info: TensorInfo) -> str | None:
    if info.dtype not in _NUMPY_DTYPES:
        return f"dtype {info.dtype}"
    if len(info.shape) > _MAX_RANK:
        return f"rank {len(info.shape)}, as NumPy's limit is {_MAX_RANK}"
    return None


class _NpySource(Source):
    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._array = StoredArray.parse(file.path, None, file.bytes_at(0, HEADER_LIMIT), file.size)
        if file.bytes_at(self._array.header_bytes + self._array.nbytes, len(MAGIC)) == MAGIC:
            why = "it holds several arrays in a row, and all but one would be lost: use .npz"
            raise corrupt(file.path, None, why)
        self._array.check_size(file.size)
        stem = os.path.splitext(os.path.basename(file.path))[0]
        self.listing = {stem: self._array.info()}
        self.metadata = {}

    def read(self, name: str) -> Tensor:
        vector = self._array.fetch(self._file, self._array.header_bytes)
        return self._array.decode(vector, readonly=self._file.mapped)

    def close(self) -> None:
        self._file.close()


class Npy(Format):
    name = suffix = ".npy"
    holds_names = False

    def recognises(self, path: str, head: bytes) -> bool:
        return head.startswith(MAGIC)

    def open(self, path: str, *, mmap: bool) -> Source:
        return _NpySource(InputFile(path, mapped=mmap))

    def refusal(self, name: str, info: TensorInfo) -> str | None:
        return array_refusal(info)

    def write(self, path: str, source: Source) -> None:
        (name,) = source.listing
        with atomic_file(path) as file:
            write_array(file, source.read(name))
