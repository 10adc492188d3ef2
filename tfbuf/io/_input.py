"""A file that is open for reading."""

from __future__ import annotations

import math
import mmap
import os

from tfbuf._typing import Shape
from tfbuf.io._elements import bytes_of
from tfbuf.io._errors import corrupt, place
from tfbuf_ext.copies import check_copy, record_copy
from tfbuf_ext.literals import allocate
from tfbuf_ext.memory import from_buffer
from tfbuf_ext.tensor import Tensor

_MAX_RANK = 254


def checked_shape(path: str, name: str | None, dims: object, itemsize: int) -> Shape:
    """A header's shape, if a tensor can have it. Even an empty one needs strides that fit."""
    if (
        not isinstance(dims, list | tuple)
        or len(dims) > _MAX_RANK
        or not all(type(length) is int and 0 <= length < 1 << 63 for length in dims)
        or math.prod(filter(None, dims)) * itemsize >= 1 << 63
    ):
        raise corrupt(path, name, f"no tensor can have the shape {dims!r:.80}")
    return tuple(dims)


class InputFile:
    """Every read gives its own position, so threads and forked processes can share one."""

    _descriptor = -1

    def __init__(self, path: str, *, mapped: bool) -> None:
        self.path = path
        self.mapped = mapped
        self._descriptor = os.open(path, os.O_RDONLY)
        self._version = self._current_version()
        self.size = self._version[0]
        self._mapping: mmap.mmap | None = None

    def _current_version(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def check_unchanged(self, name: str | None) -> None:
        """Other libraries save in place, and the old offsets would then give wrong values."""
        if self._current_version() != self._version:
            raise corrupt(self.path, name, "the file has changed since it was opened")

    def check_holds(self, name: str | None, offset: int, nbytes: int) -> None:
        if offset < 0 or offset + nbytes > self.size:
            raise corrupt(
                self.path,
                name,
                f"truncated or corrupt: it needs bytes {offset} to {offset + nbytes}, "
                f"and the file has {self.size}",
            )

    def bytes_at(self, offset: int, limit: int) -> bytes:
        """Fewer than `limit` bytes if the file ends first."""
        if not 0 <= offset < self.size:
            return b""
        return os.pread(self._descriptor, min(limit, self.size - offset), offset)

    def vector_at(self, name: str | None, offset: int, count: int, dtype: str) -> Tensor:
        """Reads the elements into aligned memory."""
        vector = allocate(count, dtype)
        rest = bytes_of(vector)
        while rest:
            received = os.preadv(self._descriptor, [rest], offset)
            if received == 0:
                raise corrupt(self.path, name, "the file has shrunk since it was opened")
            rest = rest[received:]
            offset += received
        self.check_unchanged(name)
        return vector

    def view_at(self, name: str | None, offset: int, count: int, dtype: str) -> Tensor:
        """Maps the elements, read-only."""
        self.check_unchanged(name)
        if self._mapping is None:
            self._mapping = mmap.mmap(self._descriptor, self.size, access=mmap.ACCESS_READ)
        return from_buffer(self._mapping, dtype, count, offset=offset)

    def count_unmappable(self, name: str | None, reason: str, why: str, nbytes: int) -> None:
        """Reading what was to be mapped is a copy, and no copy is silent."""
        if self.mapped:
            check_copy(f"{place(self.path, name)} cannot be mapped, as {why}", None)
            record_copy(reason, nbytes)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        # The mapping lasts as long as its tensors do.
        self._mapping = None
        if descriptor >= 0:
            os.close(descriptor)

    __del__ = close
