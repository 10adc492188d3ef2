"""The table of formats, and the choice of one."""

from __future__ import annotations

import os
import stat

from tfbuf.io._checkpoint import Checkpoint
from tfbuf.io._errors import corrupt, naming
from tfbuf.io._interface import Format, Reader
from tfbuf.io._npy import Npy
from tfbuf.io._npz import Npz
from tfbuf.io._safetensors import Safetensors
from tfbuf.io._sharded import ShardedSafetensors
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted

_SINGLE_FILES = (Npy(), Safetensors(), Npz())
# In the order in which they are tried. A checkpoint's data file can begin with any bytes, so
# checkpoints belong first.
FORMATS: tuple[Format, ...] = (Checkpoint(_SINGLE_FILES), *_SINGLE_FILES)

_HEAD_BYTES = 64

# What people often take for a tensor file.
_LOOKALIKES = {
    b"version https://git-lfs": "a Git LFS pointer: fetch the file with `git lfs pull`",
    b"\x89HDF": "an HDF5 file",
    b"GGUF": "a GGUF file",
    b"\x1f\x8b": "compressed with gzip: unpack it first",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle, which tfbuf never loads",
}


def path_text(path: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise BadType(f"expected a path, not {type(path).__name__}")
    text = os.fsdecode(path)
    if not text or "\0" in text:
        raise BadValue(f"{quoted(text)} is not a valid path")
    try:
        os.fsencode(text)
    except UnicodeEncodeError as error:
        raise BadValue(
            f"{quoted(text)} is not a valid path: the file system's encoding, {error.encoding}, "
            f"cannot hold {text[error.start]!r}"
        ) from None
    return text


def suffixes(formats: list[Format] | tuple[Format, ...]) -> str:
    *others, last = sorted(format.suffix for format in formats)
    return f"{', '.join(others)} or {last}" if others else last


def _head_of(path: str) -> bytes:
    # Opening a pipe could wait for ever.
    if not os.path.isfile(path):
        return b""
    with open(path, "rb", buffering=0) as file:
        return file.read(_HEAD_BYTES)


def _why_unknown(path: str, head: bytes) -> Exception:
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        return BadValue(f"{path}: a directory that holds no checkpoint, SavedModel or .safetensors")
    if not stat.S_ISREG(mode):
        return BadValue(f"{path}: not a regular file")
    if not head:
        return corrupt(path, None, "the file is empty")
    for start, what in _LOOKALIKES.items():
        if head.startswith(start):  # type: ignore[arg-type]
            return BadValue(f"{path}: this is {what}")
    if path.lower().endswith(".json"):
        return BadValue(f"{path}: not a sharded model's index, which is JSON that starts with '{{'")
    return corrupt(path, None, f"corrupt, or not a {suffixes(FORMATS)} file")


def format_of_content(path: str) -> Reader:
    with naming(path):
        head = _head_of(path)
        for reader in _READERS:
            if reader.recognises(path, head):
                return reader
        raise _why_unknown(path, head)


_READERS: tuple[Reader, ...] = (*FORMATS, ShardedSafetensors(format_of_content))


def format_of_suffix(path: str) -> Format:
    for format in FORMATS:
        if path.lower().endswith(format.suffix):
            return format
    raise BadValue(f"{path}: the suffix picks the format, and must be {suffixes(FORMATS)}")
