"""The files of a checkpoint, from whichever path a user has."""

from __future__ import annotations

import codecs
import os
import re

from tfbuf.io._errors import corrupt
from tfbuf_ext.errors import BadValue, NotFoundError, with_builtin

INDEX = ".index"

_DATA_FILE = re.compile(r"(.*)\.data-[0-9]{5,}-of-([0-9]{5,})", re.DOTALL)
_STATE_FILE = "checkpoint"
_STATE_FIELD = re.compile(rb"""^\s*model_checkpoint_path\s*:\s*(["'])((?:\\.|[^\\])*?)\1""", re.M)
_STATE_LIMIT = 1 << 20
_SAVED_MODELS = ("saved_model.pb", "saved_model.pbtxt")

_Missing = with_builtin(NotFoundError, FileNotFoundError)


def data_path(prefix: str, shard: int, count: int) -> str:
    return f"{prefix}.data-{shard:05}-of-{count:05}"


def data_files(prefix: str) -> dict[str, int]:
    """The data files with this prefix, each with the number of shards in its name."""
    folder, base = os.path.split(prefix)
    matches = (_DATA_FILE.fullmatch(name) for name in os.listdir(folder or "."))
    return {
        os.path.join(folder, match[0]): int(match[2])
        for match in matches
        if match and match[1] == base
    }


def follow_lone_link(index: str) -> str:
    """A link to an index stands for its target, unless it has data files beside it."""
    if os.path.islink(index) and not data_files(os.path.splitext(index)[0]):
        return os.path.realpath(index)
    return index


def prefix_of(index: str) -> str:
    """TensorFlow's suffix is `.index`, but a renamed index may have another, or none."""
    stem, suffix = os.path.splitext(index)
    if index.endswith(INDEX):
        return index.removesuffix(INDEX)
    return index if suffix and data_files(index) else stem


def _index_with(prefix: str) -> str | None:
    return next(filter(os.path.isfile, (prefix + INDEX, prefix + INDEX.upper())), None)


def _latest_in(state_file: str) -> str:
    """The index that TensorFlow's `checkpoint` file, a text protobuf, names as the newest."""
    with open(state_file, "rb") as file:
        text = file.read(_STATE_LIMIT)
    # People edit this file to go back a step, and Windows tools add a byte order mark.
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = text.decode("utf-16", "replace").encode()
    field = _STATE_FIELD.search(b"\n".join(text.removeprefix(codecs.BOM_UTF8).splitlines()))
    try:
        prefix = os.fsdecode(codecs.escape_decode(field[2])[0]) if field else ""
    except ValueError:
        prefix = ""
    if not prefix or "\0" in prefix:
        raise corrupt(state_file, None, "corrupt: it has no valid model_checkpoint_path")
    folder = os.path.dirname(state_file)
    # The path is often absolute. Once the folder has been moved it is wrong, and in a copy it
    # leads back to the original, so the folder's own file of that name comes first.
    name = re.split(r"[/\\]", prefix)[-1]
    for candidate in (name, prefix) if os.path.isabs(prefix) else (prefix, name):
        if index := _index_with(os.path.join(folder, candidate)):
            return index
    if os.path.isfile(os.path.join(folder, prefix)):
        return os.path.join(folder, prefix)  # the V1 format, as the reader will say
    raise _Missing(f"{state_file}: it names the checkpoint {prefix!r}, which has no {INDEX} file")


def _variables_of(saved_model: str) -> str:
    prefix = os.path.join(saved_model, "variables", "variables")
    if index := _index_with(prefix):
        return index
    raise _Missing(f"{prefix}{INDEX}: there is no such file, so the SavedModel has no variables")


def _index_in(folder: str) -> str | None:
    if any(os.path.isfile(os.path.join(folder, name)) for name in _SAVED_MODELS):
        return _variables_of(folder)
    if os.path.isfile(os.path.join(folder, _STATE_FILE)):
        return _latest_in(os.path.join(folder, _STATE_FILE))
    names = sorted(name for name in os.listdir(folder) if name.lower().endswith(INDEX))
    if len(names) > 1:
        raise BadValue(
            f"{folder}: it holds {len(names)} checkpoints, and no `checkpoint` file says which is "
            f"the latest: pass one, such as {names[-1]!r}"
        )
    return os.path.join(folder, names[0]) if names else None


def index_for_data_file(path: str) -> str | None:
    match = _DATA_FILE.fullmatch(path)
    return _index_with(match[1]) if match and os.path.isfile(path) else None


def index_named_by(path: str) -> str | None:
    """For a prefix, a folder, or one of the files that TensorFlow writes beside a checkpoint."""
    folder, name = os.path.split(path)
    if os.path.isdir(path):
        return _index_in(path) or _index_with(path)
    if index := _index_with(path):
        return index
    if not os.path.isfile(path):
        # With data files and no index, it is the index that is missing.
        return path + INDEX if os.path.isdir(folder or ".") and data_files(path) else None
    if match := _DATA_FILE.fullmatch(path):
        return match[1] + INDEX
    if name == _STATE_FILE:
        return _latest_in(path)
    if name in _SAVED_MODELS:
        return _variables_of(folder)
    return _index_with(path.removesuffix(".meta"))
