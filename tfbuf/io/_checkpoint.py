"""TensorFlow's V2 checkpoints, as a format. The core reads them."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from tfbuf.io._checkpoint_index import TABLE_MAGIC
from tfbuf.io._checkpoint_paths import (
    INDEX,
    follow_lone_link,
    index_for_data_file,
    index_named_by,
    prefix_of,
)
from tfbuf.io._checkpoint_writer import write_checkpoint
from tfbuf.io._errors import closed, place
from tfbuf.io._interface import Format, Listing, Source, TensorInfo
from tfbuf_ext.bindings.base.copies import check_copy, record_copy
from tfbuf_ext.bindings.io.checkpoint import CheckpointReader
from tfbuf_ext.bindings.tensor.tensor import Tensor

# The empty key, and the first field of the header under it.
_INDEX_HEAD = re.compile(rb"\x00\x00.\x08", re.DOTALL)


class _CheckpointSource(Source):
    def __init__(self, index: str, *, mapped: bool) -> None:
        self._index = index
        self._mapped = mapped
        prefix = prefix_of(index)
        # Some data files are opened later, when the working directory may be another.
        if not os.path.isabs(prefix):
            prefix = os.path.join(os.getcwd(), prefix)
        reader = CheckpointReader(os.fsencode(index), os.fsencode(prefix))
        self._reader: CheckpointReader | None = reader
        self.metadata = {}
        self.listing = Listing(reader.entries())

    def read(self, name: str) -> Tensor:
        # Our own reference keeps the files open, should another thread close them.
        reader = self._reader
        if reader is None:
            raise closed(self._index, name)
        if not self._mapped:
            return reader.read(name)
        tensor = reader.map(name)
        if tensor.size > 0 and not reader.can_map(name):
            is_text = tensor.dtype.name == "string"
            why = "it holds strings" if is_text else "it is sliced or big-endian"
            check_copy(f"{place(self._index, name)} cannot be mapped, as {why}", None)
            record_copy("strings" if is_text else "source", self.listing[name].nbytes)
        return tensor

    def close(self) -> None:
        self._reader = None


def _is_index(path: str) -> bool:
    """Either end will do, so that the reader gets to say what is wrong with a damaged one."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        head = file.read(4)
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(TABLE_MAGIC)))
        return file.read() == TABLE_MAGIC or _INDEX_HEAD.match(head) is not None


def _find_index(path: str) -> str | None:
    return index_for_data_file(path) or (path if _is_index(path) else index_named_by(path))


class Checkpoint(Format):
    name = suffix = INDEX

    def __init__(self, others: Sequence[Format]) -> None:
        self._others = others

    def recognises(self, path: str, head: bytes) -> bool:
        # A data file can begin with any bytes, so its index decides, if it has one. Another
        # format's file can end with any.
        if index_for_data_file(path):
            return True
        if any(other.recognises(path, head) for other in self._others):
            return False
        return _find_index(path) is not None

    def main_file(self, path: str) -> str:
        return follow_lone_link(_find_index(path) or path)

    def open(self, path: str, *, mmap: bool) -> Source:
        return _CheckpointSource(self.main_file(path), mapped=mmap)

    def refusal(self, name: str, info: TensorInfo) -> str | None:
        if not name:
            return "an empty name"
        return "a name with a NUL in it" if "\0" in name else None

    def write(self, path: str, source: Source) -> None:
        write_checkpoint(path, source)
