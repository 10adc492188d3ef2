"""A file that is open for reading."""

from __future__ import annotations

import math
import mmap
import os
import weakref
from typing import NamedTuple

from tfbuf._typing import Shape
from tfbuf.io._elements import bytes_of
from tfbuf.io._errors import closed, corrupt, naming, place
from tfbuf_ext.bindings.base.copies import check_copy, record_copy
from tfbuf_ext.bindings.exchange.literals import allocate
from tfbuf_ext.bindings.exchange.memory import from_buffer
from tfbuf_ext.bindings.tensor.tensor import Tensor

MAX_RANK = 254


def checked_shape(path: str, name: str | None, dims: object, itemsize: int) -> Shape:
    """A header's shape, if a tensor can have it. Even an empty one needs strides that fit."""
    if (
        not isinstance(dims, list | tuple)
        or len(dims) > MAX_RANK
        or not all(type(length) is int and 0 <= length < 1 << 63 for length in dims)
        or math.prod(filter(None, dims)) * itemsize >= 1 << 63
    ):
        raise corrupt(path, name, f"no tensor can have the shape {dims!r:.80}")
    return tuple(dims)


class _Version(NamedTuple):
    size: int
    modified: int
    inode: int


class _OpenFile:
    """It closes with its last reference, so no thread is left with a stale descriptor."""

    descriptor = -1
    mapping: mmap.mmap | None = None  # kept between lookups, though no tensor is using it

    def __init__(self, path: str) -> None:
        self.descriptor = os.open(path, os.O_RDONLY)

    def version(self) -> _Version:
        status = os.fstat(self.descriptor)
        return _Version(status.st_size, status.st_mtime_ns, status.st_ino)

    def __del__(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)


class InputFile:
    """Every read gives its own position, so threads and forked processes can share one."""

    def __init__(self, path: str, *, mapped: bool) -> None:
        self.path = path
        self.mapped = mapped
        self._file: _OpenFile | None = _OpenFile(path)
        self._version = self._file.version()
        self.size = self._version.size
        self._path_to_reopen: str | None = None
        # One mapping serves all the tensors, since each mapping takes a descriptor of its own.
        self._mapping: weakref.ref[mmap.mmap] | None = None

    def reopen_at_each_use(self) -> None:
        """Gives up the descriptor. The file can then no longer be read once it is replaced."""
        is_absolute = os.path.isabs(self.path)
        self._path_to_reopen = self.path if is_absolute else os.path.join(os.getcwd(), self.path)
        self._file = None

    def _held(self, name: str | None) -> _OpenFile:
        file, path = self._file, self._path_to_reopen
        if file is not None:
            return file
        if path is None:
            raise closed(self.path, name)
        with naming(self.path, name):
            return _OpenFile(path)

    def check_unchanged(self, name: str | None, file: _OpenFile | None = None) -> None:
        """Other libraries save in place, and the old offsets would then give wrong values."""
        found = (file or self._held(name)).version()
        # Some file systems give an open file another inode number, though it is the same file.
        is_replaced = self._path_to_reopen is not None and found.inode != self._version.inode
        if is_replaced or (found.size, found.modified) != (self.size, self._version.modified):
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
        file = self._held(None)
        return os.pread(file.descriptor, min(limit, self.size - offset), offset)

    def vector_at(self, name: str | None, offset: int, count: int, dtype: str) -> Tensor:
        """Reads the elements into aligned memory."""
        file = self._held(name)
        vector = allocate(count, dtype)
        rest = bytes_of(vector)
        while rest:
            received = os.preadv(file.descriptor, [rest], offset)
            if received == 0:
                raise corrupt(self.path, name, "the file has shrunk since it was opened")
            rest = rest[received:]
            offset += received
        self.check_unchanged(name, file)
        return vector

    def view_at(self, name: str | None, offset: int, count: int, dtype: str) -> Tensor:
        """Maps the elements, read-only."""
        file = self._held(name)
        self.check_unchanged(name, file)
        mapping = self._mapping() if self._mapping else None
        if mapping is None:
            mapping = file.mapping = mmap.mmap(file.descriptor, self.size, access=mmap.ACCESS_READ)
            self._mapping = weakref.ref(mapping)
        return from_buffer(mapping, dtype, count, offset=offset)

    def count_unmappable(self, name: str | None, reason: str, why: str, nbytes: int) -> None:
        """Reading what was to be mapped is a copy, and no copy is silent."""
        if self.mapped:
            check_copy(f"{place(self.path, name)} cannot be mapped, as {why}", None)
            record_copy(reason, nbytes)

    def close(self) -> None:
        self._file = self._path_to_reopen = None


class InputStream:
    """An `InputFile` with a position of its own, for a library that takes a file object."""

    def __init__(self, file: InputFile, position: int = 0) -> None:
        self._file = file
        self._position = position

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._file.size}
        if origins[whence] + offset < 0:
            raise OSError("cannot seek before the start of the file")
        self._position = origins[whence] + offset
        return self._position

    def read(self, limit: int = -1) -> bytes:
        data = self._file.bytes_at(self._position, self._file.size if limit < 0 else limit)
        self._position += len(data)
        return data
