"""Keeping `share_memory_` from freeing bytes that we share, in a torch that cannot swap them out.

`share_memory_` and `torch.multiprocessing` both move a storage to shared memory through one of two
methods. They look it up on the storage's Python object, of which torch keeps one for each storage.
So an attribute of that object can step in first, and take a second reference to the old bytes.
"""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

from tfbuf_ext.bindings.base.errors import FailedPreconditionError, with_builtin

_MOVES = ("_share_fd_cpu_", "_share_filename_cpu_")


class MoveGuard:
    """Guards one storage, and keeps any bytes that it has left behind, until `remove`."""

    def __init__(self, storage: Any) -> None:
        self._storage = storage
        self._old_bytes: list[Any] = []
        for name in _MOVES:
            setattr(storage, name, partial(self._move, name))

    def _move(self, name: str, *arguments: Any, **options: Any) -> Any:
        torch, storage = sys.modules["torch"], self._storage
        if not storage.is_shared():
            whole = torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)
            try:
                self._old_bytes.append(torch._lazy_clone(whole))  # which copies nothing
            except RuntimeError:
                raise with_builtin(FailedPreconditionError, RuntimeError)(
                    f"torch {torch.__version__} would free memory that a tfbuf tensor is using, by "
                    "moving it to shared memory: share a clone(), or delete that tensor first"
                ) from None
        return getattr(type(storage), name)(storage, *arguments, **options)

    def remove(self) -> None:
        for name in _MOVES:
            vars(self._storage).pop(name, None)
