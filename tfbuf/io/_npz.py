"""NumPy's `.npz`: a zip archive with a `.npy` member for each name."""

from __future__ import annotations

import zipfile
from typing import Any

from tfbuf.io._atomic import atomic_file
from tfbuf.io._elements import bytes_of
from tfbuf.io._errors import place, unreadable
from tfbuf.io._input import InputFile
from tfbuf.io._interface import Entry, Format, Listing, Row, Source
from tfbuf.io._npy import HEADER_LIMIT, MAGIC, StoredArray, array_refusal, write_array
from tfbuf.io._zip import Member
from tfbuf.io._zip_directory import END_MAGIC, MEMBER_MAGIC, Record, list_members
from tfbuf_ext.bindings.base.errors import BadValue
from tfbuf_ext.bindings.exchange.literals import allocate
from tfbuf_ext.bindings.tensor.tensor import Tensor

_MAX_NAME_BYTES = 0xFFFF - len(".npy")


class _NpzSource(Source):
    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._records: dict[str, tuple[Any, ...]] = {}  # of the arrays; plain, as in `Listing`
        rows: dict[str, Row] = {}
        shared: dict[Row, Row] = {}  # models repeat a few shapes
        # As in NumPy, a member that was appended replaces an earlier one of its name.
        for record in list_members(file):
            if record.filename.endswith("/data.pkl"):
                raise BadValue(f"{file.path}: this is a PyTorch pickle, which tfbuf never loads")
            name = record.filename.removesuffix(".npy")
            head = Member(file, record, name).head(HEADER_LIMIT)
            if head.startswith(MAGIC) or name != record.filename:
                if name.startswith("__MACOSX/") and not head.startswith(MAGIC):
                    continue
                self._records[name] = tuple(record)
                row = StoredArray.parse(file.path, name, head, record.size).entry()[:]
                rows[name] = shared.setdefault(row, row)
            elif not name.endswith("/"):
                rows.setdefault(name, ("file", (), record.size))
        if rows and not self._records:
            raise BadValue(f"{file.path}: this is a zip archive with no .npy members")
        self.entries = Listing(rows)
        self.metadata = {}

    def _inflate(self, member: Member, array: StoredArray) -> Tensor:
        elements = array.stored_elements()
        self._file.count_unmappable(array.name, "source", "it is compressed", array.nbytes)
        vector = allocate(*elements)
        target = bytes_of(vector)
        position = -array.header_bytes
        for piece in member.inflate():
            data = piece[max(0, -position) :]
            position += len(piece)
            if data:
                target[position - len(data) : position] = data
        return vector

    def read(self, name: str) -> Tensor:
        if name not in self._records:
            raise unreadable(self._file.path, name, "this member of the archive is not an array")
        self._file.check_unchanged(name)
        member = Member(self._file, Record(*self._records[name]), name)
        head = member.head(HEADER_LIMIT)
        array = StoredArray.parse(self._file.path, name, head, member.size)
        if member.is_compressed:
            vector = self._inflate(member, array)
        else:
            vector = array.fetch(self._file, member.offset + array.header_bytes)
        member.verify([head[: array.header_bytes], bytes_of(vector)])
        return array.decode(vector, readonly=self._file.mapped)

    def close(self) -> None:
        self._file.close()


class Npz(Format):
    name = suffix = ".npz"

    def recognises(self, path: str, head: bytes) -> bool:
        return head.startswith((MEMBER_MAGIC, END_MAGIC))

    def open(self, path: str, *, mmap: bool) -> Source:
        return _NpzSource(InputFile(path, mapped=mmap))

    def refusal(self, name: str, entry: Entry) -> str | None:
        if "\0" in name:
            return "a name with a NUL character"
        if len(name.encode()) > _MAX_NAME_BYTES:
            return f"a name of more than {_MAX_NAME_BYTES} bytes"
        return array_refusal(entry)

    def write(self, path: str, source: Source) -> None:
        for name in source.entries:
            if f"{name}.npy" in source.entries:
                raise BadValue(
                    f"{place(path, name)}: NumPy would read it in place of {name + '.npy'!r}: "
                    "rename one, or use .safetensors"
                )
        with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name in source.entries:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    write_array(member, source.read(name), checksummed=True)
