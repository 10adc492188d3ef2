"""NumPy's `.npz`: a zip archive with a `.npy` member for each name.

`zipfile` lists the members and inflates the compressed ones. A stored member is read or mapped
straight from the file, which `zipfile` cannot do.
"""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from tfbuf.io._atomic import atomic_file
from tfbuf.io._elements import PIECE_BYTES, bytes_of
from tfbuf.io._errors import corrupt, place, unreadable
from tfbuf.io._faults import UNREADABLE, is_damage, renewed
from tfbuf.io._input import InputFile, InputStream
from tfbuf.io._interface import Format, Listing, Row, Source, TensorInfo
from tfbuf.io._npy import HEADER_LIMIT, MAGIC, StoredArray, array_refusal, write_array
from tfbuf_ext.bindings.base.errors import BadValue, Error
from tfbuf_ext.bindings.exchange.literals import allocate
from tfbuf_ext.bindings.tensor.tensor import Tensor

_MAX_NAME_BYTES = 0xFFFF - len(".npy")
_BEST_DEFLATE_RATIO = 1032

_MEMBER_MAGIC = b"PK\x03\x04"
_MEMBER_HEADER = struct.Struct("<4s2xH18xHH")  # magic, flags, lengths of the name and extra field
_ENCRYPTED_FLAG = 1 << 0
_UTF8_NAME_FLAG = 1 << 11
_END_MAGIC = b"PK\x05\x06"
_END_RECORD = struct.Struct("<10xH10x")  # the number of members
_ZIP64_END_MAGIC = b"PK\x06\x06"
_ZIP64_END_RECORD = struct.Struct("<32xQ36x")  # the same in 64 bits, just before that record
_MAX_COMMENT_BYTES = 1 << 16  # a comment may follow the end record


def _declared_member_count(file: InputFile) -> int:
    tail_bytes = min(file.size, _END_RECORD.size + _MAX_COMMENT_BYTES)
    tail = file.bytes_at(file.size - tail_bytes, tail_bytes)
    position = tail.rindex(_END_MAGIC, 0, len(tail) - _END_RECORD.size + len(_END_MAGIC))
    zip64_offset = file.size - tail_bytes + position - _ZIP64_END_RECORD.size
    zip64_record = file.bytes_at(zip64_offset, _ZIP64_END_RECORD.size)
    if zip64_record.startswith(_ZIP64_END_MAGIC):
        return int(_ZIP64_END_RECORD.unpack(zip64_record)[0])
    return int(_END_RECORD.unpack_from(tail, position)[0])


def _list_members(file: InputFile) -> list[zipfile.ZipInfo]:
    """Adds two checks to those of `zipfile`, which would silently lose tensors without them."""
    try:
        with zipfile.ZipFile(InputStream(file)) as archive:
            members = archive.infolist()
        found, declared = len(members), _declared_member_count(file)
        # A writer without Zip64 lets the count wrap round, or stop at its limit.
        if declared not in (found, found & 0xFFFF, min(found, 0xFFFF)):
            raise ValueError(f"its directory has {found} of {declared} members")
        # In a truncated file, `zipfile` may have found an archive that is a member's data.
        starts_with_member = file.bytes_at(0, len(_MEMBER_MAGIC)) == _MEMBER_MAGIC
        if starts_with_member and all(member.header_offset != 0 for member in members):
            raise ValueError("its directory lacks the first member")
    except NotImplementedError as error:
        raise unreadable(file.path, None, f"tfbuf cannot read {error}") from None
    except (zipfile.BadZipFile, ValueError) as error:
        raise corrupt(file.path, None, f"truncated or corrupt zip archive: {error}") from None
    return members


def _data_offset(file: InputFile, listed: zipfile.ZipInfo, name: str) -> int | None:
    """Where a member's data starts, after a header of its own. `zipfile` does not say.

    None if that header is gone. If it has another name, the directory may be what is wrong, and
    then no listing can be trusted.
    """
    # A character of the name takes at most four bytes.
    limit = _MEMBER_HEADER.size + 4 * len(listed.orig_filename)
    header = file.bytes_at(listed.header_offset, limit).ljust(_MEMBER_HEADER.size)
    magic, flags, name_bytes, extra_bytes = _MEMBER_HEADER.unpack_from(header)
    name_end = _MEMBER_HEADER.size + name_bytes
    filename = header[_MEMBER_HEADER.size : name_end]
    encoding = "utf-8" if flags & _UTF8_NAME_FLAG or filename.isascii() else "cp437"
    if magic != _MEMBER_MAGIC:
        return None
    if len(filename) != name_bytes or filename.decode(encoding, "replace") != listed.orig_filename:
        raise corrupt(file.path, name, "corrupt: its header does not match the zip directory")
    return listed.header_offset + int(name_end + extra_bytes)


class _Member(NamedTuple):
    """Where the data of one member of the archive lies."""

    offset: int
    is_compressed: bool
    stored_bytes: int
    size: int  # once it is inflated
    checksum: int


def _checked_member(
    file: InputFile, listed: zipfile.ZipInfo, name: str, offset: int | None
) -> _Member:
    """Refuses a member that cannot be read, or that claims more bytes than the file can hold."""
    if offset is None:
        raise corrupt(file.path, name, "corrupt: it has no header where the zip directory says")
    if listed.flag_bits & _ENCRYPTED_FLAG:
        raise unreadable(file.path, name, "it is encrypted")
    is_compressed = listed.compress_type != zipfile.ZIP_STORED
    if is_compressed and listed.compress_type != zipfile.ZIP_DEFLATED:
        why = f"it has zip compression method {listed.compress_type}, and only deflate is read"
        raise unreadable(file.path, name, why)
    stored_bytes, size = listed.compress_size, listed.file_size
    file.check_holds(name, offset, stored_bytes)
    if size > stored_bytes * (_BEST_DEFLATE_RATIO if is_compressed else 1):
        raise corrupt(file.path, name, f"corrupt: {stored_bytes} stored bytes cannot hold {size}")
    return _Member(offset, is_compressed, stored_bytes, size, listed.CRC)


def _inflated(file: InputFile, member: _Member, name: str, piece_bytes: int) -> Iterator[bytes]:
    """All the bytes of a compressed member, a piece at a time."""
    # With no checksum, so that a wrong one spoils this tensor's lookup and not the listing.
    description = zipfile.ZipInfo()
    description.compress_type = zipfile.ZIP_DEFLATED
    description.compress_size, description.file_size = member.stored_bytes, member.size
    # `ZipFile.open` would read under a lock, which a fork can leave held in the child.
    stream = zipfile.ZipExtFile(InputStream(file, member.offset), "r", description)
    remaining = member.size
    try:
        while piece := stream.read(piece_bytes):
            remaining -= len(piece)
            yield piece
    except zlib.error as error:
        raise corrupt(file.path, name, f"corrupt: {error}") from None
    except EOFError:
        raise corrupt(file.path, name, "the file has shrunk since it was opened") from None
    if remaining:
        raise corrupt(file.path, name, "corrupt: its compressed data ends early")


def _head_of(file: InputFile, member: _Member, name: str) -> bytes:
    """The member's first bytes, which hold the whole of a `.npy` header."""
    if member.is_compressed:
        return next(_inflated(file, member, name, HEADER_LIMIT), b"")
    return file.bytes_at(member.offset, min(HEADER_LIMIT, member.size))


def _has_its_checksum(file: InputFile, member: _Member, name: str) -> bool:
    if member.is_compressed:
        pieces = _inflated(file, member, name, PIECE_BYTES)
    else:
        end = member.offset + member.size
        starts = range(member.offset, end, PIECE_BYTES)
        pieces = (file.bytes_at(start, min(PIECE_BYTES, end - start)) for start in starts)
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return checksum == member.checksum


class _NpzSource(Source):
    def __init__(self, file: InputFile) -> None:
        self._file = file
        # Each is a `_Member` as a plain tuple: `Listing` says why.
        self._arrays: dict[str, tuple[int, bool, int, int, int]] = {}
        rows: dict[str, Row] = {}
        faults: dict[str, Error] = {}
        shared: dict[Row, Row] = {}  # models repeat a few shapes
        # As in NumPy, a member that was appended replaces an earlier one of its name.
        for listed in _list_members(file):
            filename = listed.orig_filename
            name = filename.removesuffix(".npy")
            offset = _data_offset(file, listed, name)
            try:
                row = self._list_array(listed, name, offset)
            except Error as error:
                if name != filename or name not in rows:
                    rows[name] = (*UNREADABLE[:2], listed.file_size)
                    faults[name] = renewed(error)
                continue
            if row is not None:
                rows[name] = shared.setdefault(row, row)
                faults.pop(name, None)
            elif not filename.endswith("/") and not filename.startswith("__MACOSX/"):
                rows.setdefault(name, ("file", (), listed.file_size))
        if not self._arrays:
            self._check_not_hopeless(rows, faults)
        self.listing = Listing(rows)
        self.faults = faults
        self.metadata = {}

    def _list_array(self, listed: zipfile.ZipInfo, name: str, offset: int | None) -> Row | None:
        """None for a member that is not an array."""
        member = _checked_member(self._file, listed, name, offset)
        head = _head_of(self._file, member, name)
        if not head.startswith(MAGIC):
            if name != listed.orig_filename and not _has_its_checksum(self._file, member, name):
                raise corrupt(self._file.path, name, "corrupt: its checksum does not match")
            return None
        array = StoredArray.parse(self._file.path, name, head, member.size)
        array.check_size(member.size)
        self._arrays[name] = member[:]
        return array.info()[:]

    def _check_not_hopeless(self, rows: dict[str, Row], faults: dict[str, Error]) -> None:
        """For an archive with no array to read. One that is a sound `.npz` can still be listed."""
        path = self._file.path
        if any(name.endswith("/data.pkl") for name in rows):
            raise BadValue(f"{path}: this is a PyTorch pickle, which tfbuf never loads")
        for error in filter(is_damage, faults.values()):
            raise renewed(error)
        if rows and not faults:
            raise BadValue(f"{path}: this is a zip archive with no .npy members")

    def _inflate(self, member: _Member, name: str, array: StoredArray) -> Tensor:
        elements = array.stored_elements()
        self._file.count_unmappable(name, "source", "it is compressed", array.nbytes)
        vector = allocate(*elements)
        target = bytes_of(vector)
        position = -array.header_bytes
        for piece in _inflated(self._file, member, name, PIECE_BYTES):
            data = piece[max(0, -position) :]
            position += len(piece)
            if data:
                target[position - len(data) : position] = data
        return vector

    def read(self, name: str) -> Tensor:
        if name not in self._arrays:
            raise unreadable(self._file.path, name, "this member of the archive is not an array")
        self._file.check_unchanged(name)
        member = _Member(*self._arrays[name])
        head = _head_of(self._file, member, name)
        array = StoredArray.parse(self._file.path, name, head, member.size)
        array.check_size(member.size)
        if member.is_compressed:
            vector = self._inflate(member, name, array)
        else:
            vector = array.fetch(self._file, member.offset + array.header_bytes)
        checksum_of_header = zlib.crc32(head[: array.header_bytes])
        if zlib.crc32(bytes_of(vector), checksum_of_header) != member.checksum:
            raise corrupt(self._file.path, name, "corrupt: its checksum does not match")
        return array.decode(vector, readonly=self._file.mapped)

    def close(self) -> None:
        self._file.close()


class Npz(Format):
    name = suffix = ".npz"

    def recognises(self, path: str, head: bytes) -> bool:
        return head.startswith((_MEMBER_MAGIC, _END_MAGIC))

    def open(self, path: str, *, mmap: bool) -> Source:
        return _NpzSource(InputFile(path, mapped=mmap))

    def refusal(self, name: str, info: TensorInfo) -> str | None:
        if "\0" in name:
            return "a name with a NUL character"
        if len(name.encode()) > _MAX_NAME_BYTES:
            return f"a name of more than {_MAX_NAME_BYTES} bytes"
        return array_refusal(info)

    def write(self, path: str, source: Source) -> None:
        for name in source.listing:
            if f"{name}.npy" in source.listing:
                raise BadValue(
                    f"{place(path, name)}: NumPy would read it in place of {name + '.npy'!r}: "
                    "rename one, or use .safetensors"
                )
        with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name in source.listing:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    write_array(member, source.read(name), checksummed=True)
