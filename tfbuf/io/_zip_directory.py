"""The directory of a zip archive.

`zipfile` keeps an object for each member, so the collector would make long archives slow to list.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from tfbuf.io._errors import corrupt
from tfbuf.io._input import InputFile

MEMBER_MAGIC = b"PK\x03\x04"
END_MAGIC = b"PK\x05\x06"
UTF8_NAME = 1 << 11

# Each has the number of members, and the size and offset of the directory.
_END = struct.Struct("<10xHII2x")
_WIDE_END = struct.Struct("<4s28xQQQ")
_WIDE_END_MAGIC = b"PK\x06\x06"
_TAIL_BYTES = _END.size + (1 << 16)  # a comment may follow the end
_LOCATOR = struct.Struct("<4s4xQ4x")  # of the wide end, just before the plain one
_LOCATOR_MAGIC = b"PK\x06\x07"
_RECORD = struct.Struct("<4s4xHH4xIIIHHH8xI")
_RECORD_MAGIC = b"PK\x01\x02"
_EXTRA = struct.Struct("<HH")  # the kind and length of an extra field
_WIDE_NUMBERS = 1
_NARROW_COUNT = 0xFFFF
_SEE_WIDE = 0xFFFFFFFF


class Record(NamedTuple):
    """What the directory says of one member."""

    filename: str
    encoded_name: bytes
    flags: int
    method: int
    checksum: int
    size: int
    stored_bytes: int
    header_offset: int


def _find_directory(file: InputFile) -> tuple[int, bytes]:
    """Its count of members, and its bytes."""
    tail_offset = max(0, file.size - _TAIL_BYTES)
    tail = file.bytes_at(tail_offset, _TAIL_BYTES)
    position = tail.rfind(END_MAGIC, 0, max(0, len(tail) - _END.size + len(END_MAGIC)))
    if position < 0:
        raise ValueError("it has no directory at its end")
    count, nbytes, offset = _END.unpack_from(tail, position)
    end = tail_offset + position
    locator = file.bytes_at(end - _LOCATOR.size, _LOCATOR.size)
    # The last member's name could look like a locator, but then the directory would include it.
    if offset + nbytes != end and locator.startswith(_LOCATOR_MAGIC):
        _, end = _LOCATOR.unpack(locator)
        magic, count, nbytes, offset = _WIDE_END.unpack(file.bytes_at(end, _WIDE_END.size))
        if magic != _WIDE_END_MAGIC:
            raise ValueError("its Zip64 record is missing")
    # This also tells the archive's own directory from one in the data of a truncated member.
    if offset + nbytes != end:
        raise ValueError("its directory is out of place")
    return count, file.bytes_at(offset, nbytes)


def _widened(numbers: list[int], extra: bytes) -> list[int]:
    """Each number that was too large follows, in order, in one of the extra fields."""
    while extra:
        kind, length = _EXTRA.unpack_from(extra)
        field, extra = extra[_EXTRA.size :][:length], extra[_EXTRA.size + length :]
        if kind == _WIDE_NUMBERS:
            wide = list(struct.unpack_from(f"<{numbers.count(_SEE_WIDE)}Q", field))
            return [wide.pop(0) if number == _SEE_WIDE else number for number in numbers]
    return numbers


def _records_in(directory: bytes) -> Iterator[Record]:
    position = 0
    while position < len(directory):
        fields = _RECORD.unpack_from(directory, position)
        magic, flags, method, checksum, stored_bytes, size = fields[:6]
        name_bytes, extra_bytes, comment_bytes, header_offset = fields[6:]
        name_start = position + _RECORD.size
        name_end = name_start + name_bytes
        position = name_end + extra_bytes + comment_bytes
        if magic != _RECORD_MAGIC or position > len(directory):
            raise ValueError("its directory is malformed")
        numbers = [size, stored_bytes, header_offset]
        if _SEE_WIDE in numbers:
            numbers = _widened(numbers, directory[name_end : name_end + extra_bytes])
        name = directory[name_start:name_end]
        filename = name.decode("utf-8" if flags & UTF8_NAME or name.isascii() else "cp437")
        yield Record(filename, name, flags, method, checksum, *numbers)


def list_members(file: InputFile) -> Iterator[Record]:
    try:
        count, directory = _find_directory(file)
        found = 0
        lacks_first = file.bytes_at(0, len(MEMBER_MAGIC)) == MEMBER_MAGIC
        for record in _records_in(directory):
            found += 1
            lacks_first &= record.header_offset != 0
            yield record
        # Writers without Zip64 let the count wrap, or stop at its limit.
        if count not in (found, found & _NARROW_COUNT, min(found, _NARROW_COUNT)):
            raise ValueError(f"its directory has {found} of {count} members")
        if lacks_first:
            raise ValueError("its directory lacks a member")
    except (ValueError, struct.error) as error:
        raise corrupt(file.path, None, f"truncated or corrupt zip archive: {error}") from None
