"""`load`, and the mapping that it returns."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any, Self

from tfbuf.io._errors import closed, naming
from tfbuf.io._formats import format_of_content, path_text
from tfbuf.io._interface import Format, Source
from tfbuf_ext.bindings.base.errors import BadType, UnknownName, quoted
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.tensor.tensor import Tensor


class TensorFile(Mapping[str, Tensor]):
    """The tensors of a file, by name. Each lookup reads one afresh."""

    def __init__(self, path: str, *, mmap: bool = False) -> None:
        self._path = path
        self._format: Format = format_of_content(path)
        with naming(path):
            self._source: Source = self._format.open(path, mmap=mmap)
        self._closed = False

    @property
    def metadata(self) -> dict[str, str]:
        """The file's own notes. It is empty for a format that has none."""
        return dict(self._source.metadata)

    def __getitem__(self, name: str) -> Tensor:
        if name not in self:
            suggestion = self._suggestion(name)
            raise UnknownName(f"{self._path}: no tensor is named {quoted(name)}{suggestion}")
        if self._closed:
            raise closed(self._path, name)
        # A tracer would take its copy of the new tensor before the file had filled it.
        with naming(self._path, name), untraced():
            return self._source.read(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def _suggestion(self, name: object) -> str:
        # A checkpoint's names are long, and people type the start of one.
        longer = (known for known in self if isinstance(name, str) and name in known)
        found = next(longer, None)
        return "" if found is None else f"; did you mean {found!r}?"

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._source.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._source.entries)

    def __len__(self) -> int:
        return len(self._source.entries)

    def __repr__(self) -> str:
        count = f"{len(self)} tensor{'' if len(self) == 1 else 's'}"
        return f"<{self._format.name} file {self._path!r} with {count}>"

    def __reduce__(self) -> Any:
        raise BadType(f"{self._path}: an open file cannot be pickled or copied: use dict(file)")

    def close(self) -> None:
        """Lets go of the file now. Tensors that were read or mapped stay valid."""
        self._closed = True
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def load(path: str | os.PathLike[str], *, mmap: bool = False) -> Any:
    """Opens a `.npy`, `.npz` or `.safetensors` file, or a TensorFlow checkpoint.

    The content decides the format. A `.npy` file gives its tensor. The others give a read-only
    mapping from names to tensors, with `metadata` and `close()`, that reads a tensor into aligned
    memory each time it is looked up. With `mmap`, tensors are read-only views of the file instead.
    """
    file = TensorFile(path_text(path), mmap=mmap)
    if file._format.holds_names:
        return file
    with file:
        (tensor,) = file.values()
    return tensor
