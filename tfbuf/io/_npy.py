"""NumPy's `.npy`. NumPy reads and writes the header, and the data goes straight to a tensor."""

from __future__ import annotations

import io
import math
import os
import sys
from functools import lru_cache
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as numpy_format

from tfbuf._typing import Shape
from tfbuf.io._atomic import atomic_file
from tfbuf.io._elements import PIECE_BYTES, bytes_of, frozen_pieces_of, pieces_of
from tfbuf.io._errors import corrupt, unreadable
from tfbuf.io._input import InputFile, checked_shape
from tfbuf.io._interface import Format, Source, TensorInfo
from tfbuf_ext.bindings.base.errors import BadValue
from tfbuf_ext.bindings.exchange.literals import allocate
from tfbuf_ext.bindings.exchange.memory import from_buffer
from tfbuf_ext.bindings.exchange.ndarray import adopt_array, lend
from tfbuf_ext.bindings.ops.views import permuted, reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

MAGIC = numpy_format.MAGIC_PREFIX
# NumPy parses no header of more than 10,000 bytes, which follow the magic, version and length.
HEADER_LIMIT = 10_012
_MAX_RANK = 64
_TEXT_OBJECT_BYTES = 100  # roughly, beyond its text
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
            raise corrupt(path, name, f"truncated or corrupt header: {error!s:.120}") from None
        shape = checked_shape(path, name, dims, dtype.itemsize)
        array = cls(path, name, dtype, shape, fortran_order, header_bytes)
        # Objects are pickled, so their size is unknown.
        if size - header_bytes != array.nbytes and not dtype.hasobject:
            cause = "truncated" if size - header_bytes < array.nbytes else "several arrays"
            raise corrupt(
                path,
                name,
                f"{cause}, or corrupt: {dtype} of shape {shape} takes {array.nbytes} bytes, "
                f"and {size - header_bytes} follow the header",
            )
        return array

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
            raise corrupt(self.path, self.name, str(error)) from None
        return strings

    def decode(self, vector: Tensor, *, readonly: bool) -> Tensor:
        if self.is_text:
            vector = self._strings(vector)
        elif not self.dtype.isnative:
            lend(vector).byteswap(inplace=True)
        if readonly and not vector.readonly and not self.is_text:
            vector = from_buffer(bytes_of(vector).toreadonly(), vector.dtype)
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
