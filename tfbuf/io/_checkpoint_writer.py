"""Saving a checkpoint, which is several files, atomically.

A data file's name holds the number of shards, and the index gives that number. So new data under
another number leaves the old checkpoint whole, and renaming the index switches between the two.
"""

from __future__ import annotations

import fcntl
import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from tfbuf.io._atomic import atomic_file
from tfbuf.io._checkpoint_index import Row, entry_message, header_row, table
from tfbuf.io._checkpoint_paths import INDEX, data_files, data_path, follow_lone_link
from tfbuf.io._elements import frozen_pieces_of
from tfbuf.io._interface import Source
from tfbuf_ext.bindings.base.errors import BadValue
from tfbuf_ext.bindings.io.checkpoint import crc32c
from tfbuf_ext.bindings.io.checkpoint_strings import write_strings
from tfbuf_ext.bindings.tensor.tensor import Tensor

_ALIGNMENT = 64  # so that mapped tensors are aligned; the format allows gaps


def _write_numbers(file: BinaryIO, tensor: Tensor) -> int:
    crc = 0
    for piece in frozen_pieces_of(tensor):
        crc = crc32c(piece, crc)
        file.write(piece)
    return crc


def _write_tensor(file: BinaryIO, name: str, tensor: Tensor) -> Row:
    position = file.tell()
    offset = position + file.write(bytes(-position % _ALIGNMENT))
    is_text = tensor.dtype.name == "string"
    crc = write_strings(tensor, file.write) if is_text else _write_numbers(file, tensor)
    nbytes = file.tell() - offset
    return name.encode(), entry_message(tensor.dtype.code, tensor.shape, offset, nbytes, crc)


def _is_at(path: str, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.stat(path), status)
    except FileNotFoundError:
        return False


@contextmanager
def _sole_writer(prefix: str) -> Iterator[None]:
    """Two saves at once would take the same shard count, or delete each other's data."""
    folder, base = os.path.split(prefix)
    path = os.path.join(folder, f".{base}.lock")
    while True:
        with open(path, "ab") as lock:
            with suppress(OSError):  # some file systems have no locks
                fcntl.flock(lock, fcntl.LOCK_EX)
            # Whoever held it before has removed it, and another save may hold a new one.
            if not _is_at(path, os.fstat(lock.fileno())):
                continue
            try:
                yield
            finally:
                _remove([path])
                with suppress(OSError):  # closing is not enough if the process has forked
                    fcntl.flock(lock, fcntl.LOCK_UN)
            return


def _remove(paths: Iterable[str]) -> None:
    for path in paths:
        with suppress(OSError):
            os.unlink(path)


def _replace(index: str, prefix: str, source: Source) -> None:
    old_files = data_files(prefix)
    taken = set(old_files.values())
    count = next(count for count in itertools.count(1) if count not in taken)
    new_files = [data_path(prefix, shard, count) for shard in range(count)]
    model = min(old_files, default=index)
    new_index = None
    try:
        with atomic_file(index) as index_file:
            new_index = os.fstat(index_file.fileno())
            with atomic_file(new_files[0], like=model) as data:
                rows = [_write_tensor(data, name, source.read(name)) for name in source.listing]
            # Nothing refers to these, but a set with a shard missing would look damaged.
            for path in new_files[1:]:
                with atomic_file(path, like=model):
                    pass
            index_file.write(table([header_row(count), *rows]))
    finally:
        # An interrupt can come just after the rename, so only the index can say which is live.
        _remove(old_files if new_index and _is_at(index, new_index) else new_files)


def write_checkpoint(path: str, source: Source) -> None:
    index = follow_lone_link(path)
    if not index.endswith(INDEX):
        raise BadValue(f"{index}: TensorFlow needs a name that ends in {INDEX}, in lower case")
    if os.path.islink(index):
        raise BadValue(
            f"{index}: the checkpoint's files are links, and saving through them would damage the "
            f"checkpoint that they point to: save to {os.path.realpath(index)}, or to a new name"
        )
    prefix = index.removesuffix(INDEX)
    with _sole_writer(prefix):
        _replace(index, prefix, source)
