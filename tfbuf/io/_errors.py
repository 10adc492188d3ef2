"""Errors that name the file and the tensor."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tfbuf_ext.bindings.base import errors
from tfbuf_ext.bindings.base.errors import Error, quoted, with_builtin

_CLASS_OF_ERRNO: dict[int | None, Any] = {
    errno.ENOENT: errors.NotFoundError,
    errno.ENOTDIR: errors.NotFoundError,
    errno.EACCES: errors.PermissionDeniedError,
    errno.EPERM: errors.PermissionDeniedError,
    errno.EROFS: errors.PermissionDeniedError,
    errno.ENOSPC: errors.ResourceExhaustedError,
    errno.EDQUOT: errors.ResourceExhaustedError,
    errno.EFBIG: errors.ResourceExhaustedError,
    errno.EMFILE: errors.ResourceExhaustedError,
    errno.ENOMEM: errors.ResourceExhaustedError,
}


def place(path: str, name: str | None = None) -> str:
    return path if name is None else f"{path}: tensor {quoted(name)}"


def corrupt(path: str, name: str | None, why: str) -> Error:
    return with_builtin(errors.DataLossError, ValueError)(f"{place(path, name)}: {why}")


def unreadable(path: str, name: str | None, why: str) -> Error:
    """For what is sound, but has no counterpart among tensors."""
    return with_builtin(errors.UnimplementedError, TypeError)(f"{place(path, name)}: {why}")


def closed(path: str, name: str | None) -> Error:
    return errors.BadState(f"{place(path, name)} cannot be read after close()")


@contextmanager
def naming(path: str, name: str | None = None) -> Iterator[None]:
    """Makes errors of ours, which name the place, from those of the system and the allocator."""
    try:
        yield
    except MemoryError as error:
        if str(error).startswith(place(path, name)):
            raise
        raise errors.OutOfMemory(f"{place(path, name)}: {str(error) or 'out of memory'}") from None
    except errors.PermissionDeniedError as error:
        # The core reports this by its code alone.
        if isinstance(error, OSError):
            raise
        raise with_builtin(type(error), PermissionError)(str(error)) from None
    except Error:
        raise
    except OSError as error:
        base = _CLASS_OF_ERRNO.get(error.errno, errors.FailedPreconditionError)
        builtin: Any = type(error) if type(error).__module__ == "builtins" else OSError
        named = with_builtin(base, builtin)(f"{place(path, name)}: {error.strerror or error}")
        named.errno = error.errno  # type: ignore[attr-defined]
        raise named from None
