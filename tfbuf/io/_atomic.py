"""Replaces a file all at once, or not at all."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from tfbuf.io._errors import naming


def _check_replaceable(target: str) -> None:
    """A rename would replace a device or a read-only file, which a plain write leaves in place."""
    try:
        mode = os.stat(target).st_mode
    except FileNotFoundError:
        return
    if stat.S_ISDIR(mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "not a regular file")
    if not os.access(target, os.W_OK, effective_ids=True):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))


def _open_unnamed(folder: str, mode: int) -> int | None:
    """A file that vanishes if the process is killed, where the system has those."""
    if not os.path.isdir("/proc/self/fd"):
        return None
    try:
        return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    except OSError:
        return None


def _copy_permissions(model: str, descriptor: int) -> None:
    """As far as the user's rights and the file system allow."""
    status = os.stat(model)
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(OSError):
        # Access control lists are among these.
        for attribute in os.listxattr(model):
            with suppress(OSError):
                os.setxattr(descriptor, attribute, os.getxattr(model, attribute))
    mode = stat.S_IMODE(status.st_mode)
    if os.fstat(descriptor).st_gid != status.st_gid:
        # Another group must not gain the old group's rights: it gets those of everyone else.
        mode = (mode & ~stat.S_IRWXG) | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):
        os.fchmod(descriptor, mode)


def _sync_folder(folder: str) -> None:
    # The file is in place by now, and some file systems cannot sync a folder.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def atomic_file(path: str, *, like: str | None = None) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` once the block has ended with no error.

    Symbolic links are followed. The permissions are those of the file that is replaced, or else
    those of `like`, if that exists.
    """
    with naming(path):
        target = os.path.realpath(path)
        _check_replaceable(target)
        folder = os.path.dirname(target)
        model = next((file for file in (target, like) if file and os.path.exists(file)), None)
        mode = 0o666 if model is None else 0o600
        temporary = os.path.join(folder, f".tfbuf-{os.urandom(8).hex()}.tmp")
        try:
            descriptor = _open_unnamed(folder, mode)
            unnamed = descriptor is not None
            if descriptor is None:
                descriptor = os.open(temporary, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode)
            with open(descriptor, "wb") as file:
                if model is not None:
                    _copy_permissions(model, descriptor)
                yield file
                file.flush()
                os.fsync(descriptor)
                if unnamed:
                    # The paths are absolute, so the descriptor only selects `linkat`, which can
                    # follow the link in /proc.
                    os.link(f"/proc/self/fd/{descriptor}", temporary, src_dir_fd=descriptor)
            os.replace(temporary, target)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary)
            raise
        _sync_folder(folder)
