"""What each file format implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

from tfbuf._typing import Shape
from tfbuf_ext.bindings.base.dtypes import all_dtypes
from tfbuf_ext.bindings.base.errors import Error
from tfbuf_ext.bindings.tensor.tensor import Tensor

DTYPES = {dtype.name: dtype for dtype in all_dtypes()}


class TensorInfo(NamedTuple):
    """What is known of a tensor without reading it."""

    dtype: str  # a key of DTYPES, or else the file's own word for a type that we lack
    shape: Shape
    nbytes: int  # as stored, before any compression


Row = tuple[str, Shape, int]  # a TensorInfo as a plain tuple


class Listing(Mapping[str, TensorInfo]):
    """The `TensorInfo` of each tensor in a file, by name.

    The collector stops tracking plain tuples of plain values, but never named ones or other
    objects. One of those for each tensor would set off full passes as a large file is listed.
    """

    def __init__(self, rows: dict[str, Row]) -> None:
        self._rows = rows

    def __getitem__(self, name: str) -> TensorInfo:
        return TensorInfo(*self._rows[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


class Source(ABC):
    """Named tensors that are listed at once and read one at a time: a file, or what is saved."""

    listing: Mapping[str, TensorInfo]
    metadata: Mapping[str, str]
    # The listed members that are already known to be beyond reading, each with the reason.
    faults: Mapping[str, Error] = MappingProxyType({})
    shard_paths: tuple[str, ...] = ()  # files of the source that a save could replace one by one

    @abstractmethod
    def read(self, name: str) -> Tensor:
        """A tensor in `listing` and not in `faults`. Errors name the file and the tensor."""

    def close(self) -> None:  # noqa: B027
        """Lets go of any files, as being collected also must. It may be called twice."""


class Reader(ABC):
    """What opens one kind of path."""

    name: str
    suffix: str  # in lower case, with the dot
    holds_names = True  # if not, a file is one tensor

    @abstractmethod
    def recognises(self, path: str, head: bytes) -> bool:
        """Whether `path` is in this format.

        `head` is the file's first bytes. It is empty if `path` is a directory or does not exist.
        """

    def main_file(self, path: str) -> str:
        """The file that a recognised `path` stands for, which is the one that a save replaces."""
        return path

    @abstractmethod
    def open(self, path: str, *, mmap: bool) -> Source:
        """Lists the tensors, and checks their sizes against the file.

        The source keeps its files open, so that it outlives a save that replaces them.
        """


class Format(Reader):
    """A kind of file that can be written too."""

    holds_metadata = False

    @abstractmethod
    def refusal(self, name: str, info: TensorInfo) -> str | None:
        """What the format cannot hold of a tensor whose dtype we have, such as "dtype string"."""

    @abstractmethod
    def write(self, path: str, source: Source) -> None:
        """Saves atomically what `refusal` has passed. Holds one tensor at a time, read once."""
