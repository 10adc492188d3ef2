"""The files of a checkpoint, from whichever path a user has."""

from __future__ import annotations

import os
import re
from pathlib import Path

from tfbuf.io._checkpoint_state import CheckpointState, read_state
from tfbuf_ext.bindings.base.errors import BadValue, NotFoundError, quoted, with_builtin

INDEX = ".index"

_DATA_FILE = re.compile(r"(.*)\.data-[0-9]{5,}-of-([0-9]{5,})", re.DOTALL)
_STATE_FILE = "checkpoint"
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


def _last_part(prefix: str) -> str:
    """The file may come from Windows."""
    return re.split(r"[/\\]", prefix)[-1]


def _may_have_moved(state: CheckpointState) -> bool:
    """Whether the latest checkpoint may have lain beside the file, when that was written."""
    name = _last_part(state.latest)
    has_namesake = any(path != state.latest and _last_part(path) == name for path in state.kept)
    return not has_namesake and not state.latest.startswith(("../", "..\\"))


def _have_same_bytes(first: str, second: str) -> bool:
    return os.path.samefile(first, second) or Path(first).read_bytes() == Path(second).read_bytes()


def _latest_in(state_file: str) -> str:
    """The index that TensorFlow's `checkpoint` file names as the newest."""
    state = read_state(state_file)
    folder = os.path.dirname(state_file)
    prefix = os.path.join(folder, state.latest)
    own_prefix = os.path.join(folder, _last_part(state.latest))
    named, own = _index_with(prefix), _index_with(own_prefix)
    if named and (own is None or not os.path.isabs(state.latest)):
        return named
    # An absolute path is wrong once the folder has moved, and in a copy it leads back to the
    # original. An index holds the checksum of every tensor, so equal ones mean equal checkpoints.
    if own and (_have_same_bytes(named, own) if named else _may_have_moved(state)):
        return own
    problem = f"{state_file}: it names the checkpoint {quoted(state.latest)}"
    if named:
        raise BadValue(
            f"{problem}, but the folder holds a different one of that name, {quoted(own_prefix)}: "
            "pass the prefix of the one that you mean"
        )
    if os.path.isfile(prefix):
        return prefix  # the V1 format, as the reader will say
    remedy = f": if you mean {quoted(own_prefix)}, pass that" if own else ""
    raise _Missing(f"{problem}, which has no {INDEX} file{remedy}")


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
