"""A model in several `.safetensors` files, with an index that says which holds each tensor."""

from __future__ import annotations

import os
from collections.abc import Callable

from tfbuf.io._errors import corrupt, naming, place
from tfbuf.io._faults import UNREADABLE, renewed
from tfbuf.io._input import InputFile
from tfbuf.io._interface import Listing, Reader, Row, Source
from tfbuf.io._safetensors import Safetensors, SafetensorsSource
from tfbuf.io._shard_index import main_file_in, model_files_in, read_index, starts_json_object
from tfbuf_ext.bindings.base.errors import BadValue, Error
from tfbuf_ext.bindings.tensor.tensor import Tensor

# A process may have only so many open files. Any further shards are opened at each lookup.
_HELD_SHARDS = 64


class _ShardedSource(Source):
    def __init__(self, path: str, open_shard: Callable[[str, bool], Source]) -> None:
        index = read_index(path)
        self._shard_of = index.shard_of
        self._shards: dict[str, Source] = {}
        paths = {
            name: os.path.join(os.path.dirname(path), name) for name in index.shard_of.values()
        }
        failures: dict[str, Error] = {}
        for shard, shard_path in paths.items():
            try:
                self._shards[shard] = open_shard(shard_path, len(self._shards) < _HELD_SHARDS)
            except Error as error:
                failures[shard] = renewed(error)

        rows: dict[str, Row] = {}
        faults: dict[str, Error] = {}
        for name, shard in index.shard_of.items():
            source = self._shards.get(shard)
            if source is None:
                rows[name], faults[name] = UNREADABLE, _about(place(path, name), failures[shard])
            elif name not in source.listing:
                why = f"the index puts it in {shard!r}, which has no such tensor"
                rows[name], faults[name] = UNREADABLE, corrupt(path, name, why)
            else:
                rows[name] = source.listing[name][:]
                if name in source.faults:
                    faults[name] = source.faults[name]
        if faults and not self._shards:
            raise renewed(next(iter(faults.values())))

        self.listing = Listing(rows)
        self.faults = faults
        self.shard_paths = tuple(paths.values())
        metadata = dict(index.metadata)
        for source in self._shards.values():
            for key, value in source.metadata.items():
                metadata.setdefault(key, value)
        self.metadata = metadata

    def read(self, name: str) -> Tensor:
        return self._shards[self._shard_of[name]].read(name)

    def close(self) -> None:
        for source in self._shards.values():
            source.close()


def _about(where: str, failure: Error) -> Error:
    """A shard's error, as that of one tensor in it."""
    error = renewed(failure)
    error.args = (f"{where}: {failure}",)
    return error


class ShardedSafetensors(Reader):
    """It reads an index, or a folder that holds one model, sharded or not."""

    name = suffix = Safetensors.suffix

    def __init__(self, reader_of: Callable[[str], Reader]) -> None:
        self._reader_of = reader_of  # which says what is wrong with a file that none can read

    def recognises(self, path: str, head: bytes) -> bool:
        return bool(model_files_in(path)) if os.path.isdir(path) else starts_json_object(head)

    def main_file(self, path: str) -> str:
        return main_file_in(path) if os.path.isdir(path) else path

    def open(self, path: str, *, mmap: bool) -> Source:
        def open_shard(shard: str, is_held: bool) -> Source:
            if os.path.isdir(shard) or not isinstance(self._reader_of(shard), Safetensors):
                raise BadValue(f"{shard}: this is not a .safetensors file")
            with naming(shard):
                file = InputFile(shard, mapped=mmap)
                source = SafetensorsSource(file)
                if not is_held:
                    file.reopen_at_each_use()
            return source

        main_file = self.main_file(path)
        if os.path.isfile(main_file) and self._reader_of(main_file) is self:
            return _ShardedSource(main_file, open_shard)
        return open_shard(main_file, True)
