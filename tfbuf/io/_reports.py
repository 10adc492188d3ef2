"""Saving what is not a tensor: timings, traces and plots."""

from __future__ import annotations

import os

from tfbuf.io._atomic import atomic_file
from tfbuf.io._errors import naming
from tfbuf.io._formats import path_text


def _is_stream(path: str) -> bool:
    """A pipe, a device or an open descriptor, none of which a rename could replace."""
    names_descriptor = path in ("/dev/stdout", "/dev/stderr") or path.startswith(
        ("/dev/fd/", "/proc/self/fd/")
    )
    return names_descriptor or (os.path.exists(path) and not os.path.isfile(path))


def save_report(path: str | os.PathLike[str], contents: bytes) -> None:
    """Replaces the file atomically, or writes to the stream."""
    path = path_text(path)
    with naming(path), open(path, "ab") if _is_stream(path) else atomic_file(path) as file:
        file.write(contents)
