"""The members of a zip archive.

The streams of `zipfile` share one position in the file, and can fill no buffer of ours.
"""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator

from tfbuf.io._elements import PIECE_BYTES
from tfbuf.io._errors import corrupt, unreadable
from tfbuf.io._input import InputFile
from tfbuf.io._zip_directory import MEMBER_MAGIC, UTF8_NAME, Record

_MEMBER_HEADER = struct.Struct("<4s2xH18xHH")  # magic, flags, lengths of the name and extra field
_ENCRYPTED = 1 << 0
_BEST_DEFLATE_RATIO = 1032


class Member:
    """One member, whose sizes have been checked against the file. `name` is for errors."""

    def __init__(self, file: InputFile, record: Record, name: str) -> None:
        self._file = file
        self._name = name
        self._checksum = record.checksum
        self._stored_bytes = record.stored_bytes
        self.size = record.size
        self.is_compressed = record.method != zipfile.ZIP_STORED
        self.offset = self._data_offset(record)
        if record.flags & _ENCRYPTED:
            raise unreadable(file.path, name, "it is encrypted")
        if record.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            why = f"it has zip compression method {record.method}, and only deflate is read"
            raise unreadable(file.path, name, why)
        file.check_holds(name, self.offset, self._stored_bytes)
        if self.size > self._stored_bytes * (_BEST_DEFLATE_RATIO if self.is_compressed else 1):
            raise self._corrupt(f"{self._stored_bytes} stored bytes cannot hold {self.size}")

    def _corrupt(self, why: str) -> Exception:
        return corrupt(self._file.path, self._name, f"corrupt: {why}")

    def _data_offset(self, record: Record) -> int:
        name = record.encoded_name
        length = _MEMBER_HEADER.size + len(name)
        self._file.check_holds(self._name, record.header_offset, length)
        header = self._file.bytes_at(record.header_offset, length)
        magic, flags, name_bytes, extra_bytes = _MEMBER_HEADER.unpack_from(header)
        agrees = magic == MEMBER_MAGIC and name_bytes == len(name) and header.endswith(name)
        if not agrees or ((flags ^ record.flags) & UTF8_NAME and not name.isascii()):
            raise self._corrupt("its header does not match the zip directory")
        return record.header_offset + length + int(extra_bytes)

    def inflate(self, piece_bytes: int = PIECE_BYTES) -> Iterator[bytes]:
        """The `size` bytes of a compressed member."""
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        position, end = self.offset, self.offset + self._stored_bytes
        remaining = self.size
        while remaining:
            data = inflater.unconsumed_tail
            if not data:
                data = self._file.bytes_at(position, min(piece_bytes, end - position))
                position += len(data)
            try:
                piece = inflater.decompress(data, min(piece_bytes, remaining))
            except zlib.error as error:
                raise self._corrupt(str(error)) from None
            if not piece and (inflater.eof or not data):
                raise self._corrupt("its compressed data ends early")
            remaining -= len(piece)
            yield piece

    def head(self, limit: int) -> bytes:
        """The first bytes, with no checksum."""
        if not self.is_compressed:
            return self._file.bytes_at(self.offset, min(limit, self.size))
        head = b""
        for piece in self.inflate(limit):
            head += piece
            if len(head) >= limit:
                break
        return head[:limit]

    def verify(self, pieces: Iterable[bytes | memoryview]) -> None:
        checksum = 0
        for piece in pieces:
            checksum = zlib.crc32(piece, checksum)
        if checksum != self._checksum:
            raise self._corrupt("its checksum does not match")
