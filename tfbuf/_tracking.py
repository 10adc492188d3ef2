"""`StorageTracker`: which storages are still alive, where they were made, and what holds them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tfbuf._referrers import paths_to
from tfbuf_ext.bindings.exchange.tracking import Tracking
from tfbuf_ext.bindings.tensor.sharing import is_saved

if TYPE_CHECKING:
    from tfbuf_ext.bindings.tensor.tensor import Tensor


class LiveStorage(NamedTuple):
    """One storage that is still alive, as `StorageTracker.alive` lists it.

    Attributes:
        nbytes: The size of its memory.
        line: The line of your code that made it, or that first saw it. None if only C has.
        holders: A phrase for each thing that keeps it alive.

    Examples:
        >>> with tfbuf.track_storages() as tracker:
        ...     x = tfbuf.empty(4)
        >>> [(storage.nbytes, len(storage.holders)) for storage in tracker.alive()]
        [(32, 1)]
    """

    nbytes: int
    line: str | None
    holders: tuple[str, ...]


def _tensor_text(tensor: Tensor, line: str | None, path: str | None) -> str:
    kind = "a tape's saved value" if is_saved(tensor) else f"a {type(tensor).__name__}"
    text = f"{kind} of {tensor.dtype} {tensor._shape_for_checks}"
    if line is not None:
        text += f" from {line}"
    return f"{text}, held by {path or 'native code or uncollected garbage'}"


def _others_text(exported_at: str | None) -> str:
    text = "a C pointer, an export or a traced function"
    return text if exported_at is None else f"{text}; last exported at {exported_at}"


class StorageTracker(Tracking):
    """Follows the storages that were made within one `with tfbuf.track_storages()` block.

    It keeps none of them alive. Printing it shows what `alive` returns, as a report.

    Examples:
        >>> with tfbuf.track_storages() as tracker:
        ...     total = tfbuf.ones(1000).sum().item()
        >>> print(tracker)
        no storage from the block is alive
    """

    def alive(self) -> list[LiveStorage]:
        """Returns the storages from the block that are alive now, oldest first.

        Call it within the block or after it. To name the variable that holds each tensor, it may
        search all of Python's objects, which can take a second in a large program.

        Examples:
            >>> with tfbuf.track_storages() as tracker:
            ...     cache = {"row": tfbuf.zeros((100, 100))[0]}
            >>> (storage,) = tracker.alive()
            >>> storage.nbytes, storage.holders[0].endswith("cache['row']")
            (80000, True)
            >>> cache.clear()
            >>> tracker.alive()
            []
        """
        rows = self._rows()
        wanted = {id(tensor) for row in rows for tensor, _ in row[3]}
        paths = paths_to(wanted) if wanted else {}
        storages = []
        for nbytes, made_at, exported_at, tensors, has_others in rows:
            holders = [
                _tensor_text(tensor, line, paths.get(id(tensor))) for tensor, line in tensors
            ]
            if has_others:
                holders.append(_others_text(exported_at))
            storages.append(LiveStorage(nbytes, made_at, tuple(holders)))
        return storages

    def __str__(self) -> str:
        lines = []
        for storage in self.alive():
            place = "outside Python" if storage.line is None else f"at {storage.line}"
            lines.append(f"{storage.nbytes:,} bytes, made {place}")
            lines.extend(f"  - {holder}" for holder in storage.holders)
        return "\n".join(lines) or "no storage from the block is alive"
