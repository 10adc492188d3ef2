"""Seeing copies and memory, and forbidding or avoiding copies."""

from __future__ import annotations

from contextlib import ContextDecorator
from typing import TYPE_CHECKING

from tfbuf_ext.bindings.base.copies import CopyBan, read_counters
from tfbuf_ext.bindings.exchange.numpy_calls import AlignedBlock

if TYPE_CHECKING:
    from tfbuf._profiling import Profile
    from tfbuf._tracking import StorageTracker


class Stats:
    """The counters of the whole process, C callers included, at the moment `stats` was called.

    Attributes:
        live_storages: How many blocks of memory tensors hold, their own or another library's.
        live_bytes: The total size of those blocks.
        copies: How many times an exchange has had to copy, since the process began.
        bytes_copied: The total size of those copies.
        snapshot_bytes: The bytes copied so far to remember values that might be overwritten, such
            as those that a tape needs.
        copy_reasons: The number of copies for each reason, such as "strided".

    Examples:
        >>> before = tfbuf.stats()
        >>> x = tfbuf.asarray(np.zeros(4), copy=True)
        >>> tfbuf.stats().bytes_copied - before.bytes_copied
        32
    """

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
    """Reads the counters of the memory that tensors hold now, and of the copies made so far.

    Only copies that an exchange needs are counted, and not the results of ops. The counters cover
    all threads, so subtract two readings to measure a piece of code.

    Returns:
        An object with `live_storages`, `live_bytes`, `copies`, `bytes_copied`, `snapshot_bytes` and
        `copy_reasons`. It does not change afterwards.

    Examples:
        >>> before = tfbuf.stats()
        >>> x = tfbuf.ones((2, 3)).T.compact()
        >>> tfbuf.stats().copy_reasons["strided"] - before.copy_reasons["strided"]
        1
    """
    return Stats()


def profile() -> Profile:
    """Returns a context manager that records the ops, allocations and copies of every thread.

    After the block, print the profile for a summary, or read its `events`. Views run no kernel, and
    do not show.

    Examples:
        >>> x = tfbuf.ones(3)
        >>> with tfbuf.profile() as profile:
        ...     y = tfbuf.exp(x) * x
        >>> [event.name for event in profile.events if event.kind == "op"]
        ['Exp', 'Mul']
    """
    from tfbuf._profiling import Profile  # here, to keep `import tfbuf` quick

    return Profile()


def track_storages() -> StorageTracker:
    """Returns a context manager that follows the storages that any thread makes within its block.

    Use it to find a leak. Within the block or after it, print the tracker, or call its `alive`
    method. That shows each storage that is still alive, where it was made, and what holds it.
    Making and dropping tensors is slower for as long as the tracker exists.

    Examples:
        >>> with tfbuf.track_storages() as tracker:
        ...     kept = [tfbuf.ones(1000)[:1].numpy()]
        >>> (storage,) = tracker.alive()
        >>> storage.nbytes, storage.holders[0].endswith("kept[0].base")
        (8000, True)
    """
    from tfbuf._tracking import StorageTracker  # here, to keep `import tfbuf` quick

    return StorageTracker()


class _AlignedNumpy(AlignedBlock, ContextDecorator):
    def _recreate_cm(self) -> _AlignedNumpy:
        """As a decorator, it gives each call a block of its own."""
        return _AlignedNumpy()


def aligned_numpy() -> _AlignedNumpy:
    """Returns a context manager, or decorator, within which NumPy's new arrays are 64-byte aligned.

    TensorFlow and JAX share only memory that is so aligned, and NumPy's own allocator promises 16
    bytes. The block covers the current thread or task. Its arrays are ordinary ones, which own
    their memory and may outlive the block.

    Examples:
        >>> with tfbuf.aligned_numpy():
        ...     array = np.ones(5) * 2
        >>> tfbuf.asarray(array).is_aligned
        True
    """
    return _AlignedNumpy()


class _NoCopy(CopyBan, ContextDecorator):
    def _recreate_cm(self) -> _NoCopy:
        """As a decorator, it gives each call a block of its own."""
        return _NoCopy()


def no_copy() -> _NoCopy:
    """Returns a context manager, or decorator, within which exchanges may not copy.

    It covers the current thread or task. The results of ops are not copies, and are allowed.

    Raises:
        errors.CopyError: From any exchange in the block that would copy. The message says why.

    Examples:
        >>> try:
        ...     with tfbuf.no_copy():
        ...         tfbuf.ones((2, 3)).T.compact()
        ... except tfbuf.errors.CopyError as error:
        ...     print("not compact" in str(error))
        True
    """
    return _NoCopy()
