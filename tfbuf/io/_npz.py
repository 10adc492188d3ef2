"""NumPy's `.npz`: a zip archive with a `.npy` member for each name."""

from __future__ import annotations

import zipfile

from tfbuf.io._atomic import atomic_file
from tfbuf.io._elements import bytes_of
from tfbuf.io._errors import place, unreadable
from tfbuf.io._input import InputFile
from tfbuf.io._interface import Entry, Format, Source
from tfbuf.io._npy import HEADER_LIMIT, MAGIC, StoredArray, array_refusal, write_array
from tfbuf.io._zip import END_MAGIC, MEMBER_MAGIC, Member, list_members
from tfbuf_ext.errors import BadValue
from tfbuf_ext.literals import allocate
from tfbuf_ext.tensor import Tensor

_MAX_NAME_BYTES = 0xFFFF - len(".npy")


class _NpzSource(Source):
    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._arrays: dict[str, tuple[Member, StoredArray]] = {}
        entries = {}
        members = list_members(file)
        if any(info.filename.endswith("/data.pkl") for info in members):
            raise BadValue(f"{file.path}: this is a PyTorch pickle, which tfbuf never loads")
        # As in NumPy, a member that was appended replaces an earlier one of its name.
        for info in members:
            name = info.filename.removesuffix(".npy")
            member = Member(file, info, name)
            head = member.head(HEADER_LIMIT)
            if head.startswith(MAGIC) or name != info.filename:
                if name.startswith("__MACOSX/") and not head.startswith(MAGIC):
                    continue
                array = StoredArray.parse(file.path, name, head, member.size)
                self._arrays[name] = member, array
                entries[name] = array.entry()
            elif not name.endswith("/"):
                entries.setdefault(name, Entry("file", (), member.size))
        if entries and not self._arrays:
            raise BadValue(f"{file.path}: this is a zip archive with no .npy members")
        self.entries = entries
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
        if name not in self._arrays:
            raise unreadable(self._file.path, name, "this member of the archive is not an array")
        member, array = self._arrays[name]
        self._file.check_unchanged(name)
        if member.is_compressed:
            vector = self._inflate(member, array)
        else:
            vector = array.fetch(self._file, member.offset + array.header_bytes)
        member.verify([member.head(array.header_bytes), bytes_of(vector)])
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
