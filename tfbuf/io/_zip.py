"""The members of a zip archive.

`zipfile` reads the directory. Its member streams share one position in the file, and can fill no
buffer of ours, so the members are read here.
"""

from __future__ import annotations

import os
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator

from tfbuf.io._elements import PIECE_BYTES
from tfbuf.io._errors import corrupt, unreadable
from tfbuf.io._input import InputFile

MEMBER_MAGIC = b"PK\x03\x04"
END_MAGIC = b"PK\x05\x06"

_MEMBER_HEADER = struct.Struct("<4s2xH18xHH")  # magic, flags, lengths of the name and extra field
_END_RECORD = struct.Struct("<10xH10x")  # the number of members
_TAIL_BYTES = _END_RECORD.size + (1 << 16)  # a comment may follow the record
_MANY_MEMBERS = 0xFFFF
_ENCRYPTED = 1 << 0
_UTF8_NAME = 1 << 11
_BEST_DEFLATE_RATIO = 1032


class _Stream:
    """What `zipfile` needs of a file. It never allocates more than the file holds."""

    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position < 0:
            raise OSError("an offset lies before the start of the file")
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def read(self, limit: int = -1, /) -> bytes:
        data = self._file.bytes_at(self._position, self._file.size if limit < 0 else limit)
        self._position += len(data)
        return data


def _check_complete(file: InputFile, members: list[zipfile.ZipInfo]) -> None:
    """`zipfile` stops at a wrong length without a word, and takes any directory that it finds."""
    tail = file.bytes_at(max(0, file.size - _TAIL_BYTES), _TAIL_BYTES)
    end = tail.rfind(END_MAGIC, 0, len(tail) - _END_RECORD.size + len(END_MAGIC))
    (count,) = _END_RECORD.unpack_from(tail, end) if end >= 0 else (None,)
    if count not in (_MANY_MEMBERS, len(members) & _MANY_MEMBERS):
        raise corrupt(file.path, None, f"corrupt zip directory: {len(members)} of {count} members")
    if file.bytes_at(0, 4) == MEMBER_MAGIC and all(info.header_offset for info in members):
        raise corrupt(file.path, None, "truncated or corrupt: the zip directory lacks a member")


def list_members(file: InputFile) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(_Stream(file)) as archive:
            members = archive.infolist()
    except zipfile.BadZipFile as error:
        raise corrupt(file.path, None, f"truncated or corrupt zip archive: {error}") from None
    except (ValueError, NotImplementedError, struct.error) as error:
        raise corrupt(file.path, None, f"corrupt zip directory: {error}") from None
    _check_complete(file, members)
    return members


class Member:
    """One member, whose sizes have been checked against the file. `name` is for errors."""

    def __init__(self, file: InputFile, info: zipfile.ZipInfo, name: str) -> None:
        self._file = file
        self._name = name
        self._checksum = info.CRC
        self._stored_bytes = info.compress_size
        self.size = info.file_size
        self.is_compressed = info.compress_type != zipfile.ZIP_STORED
        self.offset = self._data_offset(info)
        if info.flag_bits & _ENCRYPTED:
            raise unreadable(file.path, name, "it is encrypted")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            why = f"it has zip compression method {info.compress_type}, and only deflate is read"
            raise unreadable(file.path, name, why)
        file.check_holds(name, self.offset, self._stored_bytes)
        if self.size > self._stored_bytes * (_BEST_DEFLATE_RATIO if self.is_compressed else 1):
            raise self._corrupt(f"{self._stored_bytes} stored bytes cannot hold {self.size}")

    def _corrupt(self, why: str) -> Exception:
        return corrupt(self._file.path, self._name, f"corrupt: {why}")

    def _data_offset(self, info: zipfile.ZipInfo) -> int:
        name = info.orig_filename.encode("utf-8" if info.flag_bits & _UTF8_NAME else "cp437")
        length = _MEMBER_HEADER.size + len(name)
        self._file.check_holds(self._name, info.header_offset, length)
        header = self._file.bytes_at(info.header_offset, length)
        magic, flags, name_bytes, extra_bytes = _MEMBER_HEADER.unpack_from(header)
        agrees = magic == MEMBER_MAGIC and name_bytes == len(name) and header.endswith(name)
        if not agrees or ((flags ^ info.flag_bits) & _UTF8_NAME and not name.isascii()):
            raise self._corrupt("its header does not match the zip directory")
        return info.header_offset + length + int(extra_bytes)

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
