"""Seeing copies and memory, and forbidding copies."""

from __future__ import annotations

from contextlib import ContextDecorator
from typing import TYPE_CHECKING

from tfbuf_ext.bindings.base.copies import CopyBan, read_counters

if TYPE_CHECKING:
    from tfbuf._profiling import Profile


class Stats:
    """The counters of the whole process, C callers included, at one moment."""

    __slots__ = (  # noqa: RUF023, the order in which they print
        "live_storages",
        "live_bytes",
        "copies",
        "bytes_copied",
        "snapshot_bytes",
        "copy_reasons",
    )

    live_storages: int
    live_bytes: int
    copies: int
    bytes_copied: int
    snapshot_bytes: int
    copy_reasons: dict[str, int]

    def __init__(self) -> None:
        for name, value in zip(self.__slots__, read_counters(), strict=True):
            setattr(self, name, value)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Stats):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in self.__slots__)

    def __repr__(self) -> str:
        return f"Stats({', '.join(f'{name}={getattr(self, name)}' for name in self.__slots__)})"


def stats() -> Stats:
    """Reads the counters: memory that is held now, and the copies and snapshots made so far."""
    return Stats()


def profile() -> Profile:
    """Within a `with` block, records the ops, allocations and copies of every thread."""
    from tfbuf._profiling import Profile  # here, to keep `import tfbuf` quick

    return Profile()


class _NoCopy(CopyBan, ContextDecorator):
    def _recreate_cm(self) -> _NoCopy:
        """As a decorator, it gives each call a block of its own."""
        return _NoCopy()


def no_copy() -> _NoCopy:
    """Within this block, on this thread, an exchange that would copy raises `errors.CopyError`."""
    return _NoCopy()
