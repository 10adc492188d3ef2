"""`load`, and the mapping that it returns."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any, Self

from tfbuf.io._errors import closed, naming
from tfbuf.io._faults import renewed
from tfbuf.io._formats import format_of_content, path_text
from tfbuf.io._interface import Reader, Source
from tfbuf_ext.bindings.base.errors import BadType, UnknownName, quoted
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.tensor.tensor import Tensor


class TensorFile(Mapping[str, Tensor]):
    """An open file of tensors, as `load` returns it: a read-only mapping from names to tensors.

    Each lookup reads the tensor afresh, and `dict(file)` reads them all. The file stays open until
    `close`, the end of a `with` block, or the mapping's collection.

    Examples:
        >>> tfbuf.io.save("model.safetensors", {"bias": [1.0, 2.0]}, metadata={"step": "7"})
        >>> with tfbuf.io.load("model.safetensors") as file:
        ...     print(list(file), file.metadata, file["bias"])
        ['bias'] {'step': '7'} [1. 2.]
    """

    def __init__(self, path: str, *, mmap: bool = False) -> None:
        self._path = path
        self._format: Reader = format_of_content(path)
        with naming(path):
            self._source: Source = self._format.open(path, mmap=mmap)
        self._closed = False

    @property
    def metadata(self) -> dict[str, str]:
        """The file's own notes, as a dict of strings. It is empty for a format that has none."""
        return dict(self._source.metadata)

    def __getitem__(self, name: str) -> Tensor:
        if name not in self:
            suggestion = self._suggestion(name)
            raise UnknownName(f"{self._path}: no tensor is named {quoted(name)}{suggestion}")
        if self._closed:
            raise closed(self._path, name)
        if name in self._source.faults:
            raise renewed(self._source.faults[name])
        # A tracer would take its copy of the new tensor before the file had filled it.
        with naming(self._path, name), untraced():
            return self._source.read(name)

    def get(self, name: str, default: Any = None) -> Any:
        """Reads the tensor of this name, or returns `default` if the file has none.

        Examples:
            >>> tfbuf.io.save("model.npz", {"bias": [1.0, 2.0]})
            >>> tfbuf.io.load("model.npz").get("scale", 1.0)
            1.0
        """
        return self[name] if name in self else default  # noqa: SIM401

    def _suggestion(self, name: object) -> str:
        # A checkpoint's names are long, and people type the start of one.
        longer = (known for known in self if isinstance(name, str) and name in known)
        found = next(longer, None)
        return "" if found is None else f"; did you mean {found!r}?"

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._source.listing

    def __iter__(self) -> Iterator[str]:
        return iter(self._source.listing)

    def __len__(self) -> int:
        return len(self._source.listing)

    def __repr__(self) -> str:
        count = f"{len(self)} tensor{'' if len(self) == 1 else 's'}"
        return f"<{self._format.name} file {self._path!r} with {count}>"

    def __reduce__(self) -> Any:
        raise BadType(f"{self._path}: an open file cannot be pickled or copied: use dict(file)")

    def close(self) -> None:
        """Lets go of the file now, after which lookups raise.

        Tensors that were already read or mapped stay valid.

        Examples:
            >>> tfbuf.io.save("model.npz", {"bias": [1.0, 2.0]})
            >>> file = tfbuf.io.load("model.npz")
            >>> bias = file["bias"]
            >>> file.close()
            >>> bias.tolist()
            [1.0, 2.0]
        """
        self._closed = True
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def load(path: str | os.PathLike[str], *, mmap: bool = False) -> Any:
    """Opens a `.npy`, `.npz` or `.safetensors` file, or a TensorFlow checkpoint.

    The content decides the format, whatever the suffix. Nothing is ever unpickled.

    Args:
        path: The file. For a checkpoint, also its prefix or its directory. For a sharded
            `.safetensors` model, its JSON index or its directory.
        mmap: Whether tensors are read-only views of the file, and not copies in aligned memory. The
            file must then not be cut short while they live.

    Returns:
        For a `.npy` file, its tensor. For the others, a read-only mapping from names to tensors,
        which reads one at each lookup, and has `metadata` and `close()`.

    Raises:
        FileNotFoundError: If there is no such file.
        errors.DataLossError: If the file is truncated or corrupt. Damage to one member or shard is
            raised only when its tensors are looked up.

    Examples:
        >>> np.savez("model.npz", kernel=np.eye(2), bias=np.zeros(2))
        >>> with tfbuf.io.load("model.npz") as file:
        ...     print(list(file), file["kernel"].shape)
        ['kernel', 'bias'] (2, 2)
    """
    file = TensorFile(path_text(path), mmap=mmap)
    if file._format.holds_names:
        return file
    with file:
        (tensor,) = file.values()
    return tensor
