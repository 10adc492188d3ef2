"""The JSON index of a sharded `.safetensors` model: finding it in a folder, and reading it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from tfbuf.io._errors import corrupt, place
from tfbuf.io._input import InputFile
from tfbuf_ext.bindings.base.errors import BadValue, NotFoundError, quoted, with_builtin

_SUFFIX = ".safetensors"
# A variant of a model, such as "fp16", has its name before ".json".
_INDEX_NAME = re.compile(r".*\.safetensors\.index(\.[^.]+)?\.json", re.IGNORECASE)
_SHARD_NAME = re.compile(r".*-[0-9]+-of-0*([0-9]+)(\.[^.]+)?\.safetensors", re.IGNORECASE)
_SIZE_LIMIT = 100_000_000  # that of a `.safetensors` header
# These describe the set of files, and would be wrong for any selection of its tensors.
_TOTALS = ("total_size", "total_parameters")


class ShardIndex(NamedTuple):
    shard_of: dict[str, str]  # for each tensor, a path that is relative to the index's folder
    metadata: dict[str, str]


def starts_json_object(head: bytes) -> bool:
    """In any encoding that `json` reads."""
    return head.decode(json.detect_encoding(head), "ignore").lstrip().startswith("{")


def _without_contradictions(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if fields.setdefault(key, value) is not value and fields[key] != value:
            raise ValueError(f"the key {quoted(key)} appears twice, with different values")
    return fields


def _parse(path: str) -> Any:
    file = InputFile(path, mapped=False)
    try:
        if file.size > _SIZE_LIMIT:
            raise BadValue(f"{path}: JSON of {file.size:,} bytes is too long for a model's index")
        text = file.bytes_at(0, file.size)
    finally:
        file.close()
    try:
        return json.loads(text, object_pairs_hook=_without_contradictions)
    except (ValueError, RecursionError) as error:
        raise corrupt(path, None, f"truncated or corrupt JSON: {error}") from None


def _checked_shard(path: str, name: str, shard: object) -> str:
    """It goes by the name alone, since in a download cache every file is a link to elsewhere."""
    try:
        is_valid = isinstance(shard, str) and shard != "" and b"\0" not in os.fsencode(shard)
    except UnicodeEncodeError:
        is_valid = False
    if not isinstance(shard, str) or not is_valid:
        raise corrupt(path, name, f"corrupt index: {quoted(shard)} is not the name of a file")
    if os.path.isabs(shard) or os.pardir in shard.split("/"):
        raise BadValue(
            f"{place(path, name)}: an index cannot name a file outside its folder, so a path must "
            f"be relative and have no '..', unlike {quoted(shard)}"
        )
    return os.path.normpath(shard)


def read_index(path: str) -> ShardIndex:
    fields = _parse(path)
    if not isinstance(fields, dict) or "weight_map" not in fields:
        raise BadValue(f"{path}: this is JSON with no weight_map, so not a sharded model's index")
    weight_map, notes = fields["weight_map"], fields.get("metadata") or {}
    if not isinstance(weight_map, dict) or not isinstance(notes, dict):
        raise corrupt(path, None, "corrupt index: weight_map and metadata must be JSON objects")
    shard_of = {name: _checked_shard(path, name, shard) for name, shard in weight_map.items()}
    metadata = {
        key: value if isinstance(value, str) else json.dumps(value)
        for key, value in notes.items()
        if key not in _TOTALS
    }
    return ShardIndex(shard_of, metadata)


def model_files_in(folder: str) -> list[str]:
    """The names of its indexes and `.safetensors` files. macOS leaves hidden twins of them."""
    return sorted(
        name
        for name in os.listdir(folder)
        if not name.startswith(".")
        and (name.lower().endswith(_SUFFIX) or _INDEX_NAME.fullmatch(name))
    )


def _ambiguous(folder: str, names: Iterable[str]) -> Exception:
    first, second, *_ = names
    return BadValue(
        f"{folder}: it holds more than one model: pass one, such as {first!r} or {second!r}"
    )


def _only_index(folder: str, indexes: list[str], names: list[str]) -> str:
    plain = [name for name in indexes if name.lower().endswith(".index.json")]
    index, *others = plain or indexes
    if others:
        raise _ambiguous(folder, [index, *others])
    # Saving a model again, with another size of shard, can leave either of these out of date.
    whole = index[: -len(".index.json")]
    if whole in names and whole not in read_index(os.path.join(folder, index)).shard_of.values():
        raise _ambiguous(folder, [index, whole])
    return index


def main_file_in(folder: str) -> str:
    """The index, or else the only `.safetensors` file, of a folder that has model files."""
    names = model_files_in(folder)
    if indexes := [name for name in names if _INDEX_NAME.fullmatch(name)]:
        return os.path.join(folder, _only_index(folder, indexes, names))
    for name in names:
        if (match := _SHARD_NAME.fullmatch(name)) and match[1] != "1":
            raise with_builtin(NotFoundError, FileNotFoundError)(
                f"{folder}: it holds the shard {name!r}, but no .safetensors.index.json file to "
                "list the others: fetch that, or pass one shard"
            )
    if len(names) != 1:
        raise _ambiguous(folder, names)
    return os.path.join(folder, names[0])
