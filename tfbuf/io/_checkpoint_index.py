"""The bytes of a checkpoint's index: protobuf messages, in the sorted table of LevelDB."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator

from tfbuf._typing import Shape
from tfbuf_ext.bindings.io.checkpoint import crc32c, mask

Row = tuple[bytes, bytes]

TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")

_FOOTER_BYTES = 48
_BLOCK_BYTES = 256 << 10
_RESTART_INTERVAL = 16  # every so many keys, one is written in full, for readers to seek to
_UNCOMPRESSED = b"\0"
_FORMAT_VERSION = 1


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def _stored_crc(crc: int) -> bytes:
    return mask(crc).to_bytes(4, "little")


def _number(field: int, value: int) -> bytes:
    return _varint(8 * field) + _varint(value) if value else b""


def _message(field: int, content: bytes) -> bytes:
    return _varint(8 * field + 2) + _varint(len(content)) + content


def header_row(shard_count: int) -> Row:
    """A BundleHeaderProto, under the empty key."""
    return b"", _number(1, shard_count) + _message(3, _number(1, _FORMAT_VERSION))


def entry_message(dtype: int, shape: Shape, offset: int, nbytes: int, crc: int) -> bytes:
    """A BundleEntryProto, for a tensor in the first shard."""
    dims = b"".join(_message(2, _number(1, length)) for length in shape)
    checksum = _varint(8 * 6 + 5) + _stored_crc(crc)
    return (
        _number(1, dtype) + _message(2, dims) + _number(4, offset) + _number(5, nbytes) + checksum
    )


def _shared_length(first: bytes, second: bytes) -> int:
    length = min(len(first), len(second))
    return next((index for index in range(length) if first[index] != second[index]), length)


def _block(rows: list[Row], restart_interval: int) -> bytes:
    block = bytearray()
    restarts = [0]
    previous = b""
    for position, (key, value) in enumerate(rows):
        if position > 0 and position % restart_interval == 0:
            restarts.append(len(block))
            previous = b""
        shared = _shared_length(previous, key)
        block += _varint(shared) + _varint(len(key) - shared) + _varint(len(value))
        block += key[shared:] + value
        previous = key
    return bytes(block) + struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    nbytes = 0
    for key, value in rows:
        if nbytes >= _BLOCK_BYTES:
            yield batch
            batch, nbytes = [], 0
        batch.append((key, value))
        nbytes += len(key) + len(value)
    yield batch


def table(rows: Iterable[Row]) -> bytearray:
    """The whole file, from at least one row."""
    file = bytearray()

    def add(block: bytes) -> bytes:
        place = _varint(len(file)) + _varint(len(block))
        block += _UNCOMPRESSED
        file.extend(block + _stored_crc(crc32c(block)))
        return place

    # The last block lists the others, each under its last key. The one before it stays empty.
    blocks = [
        (batch[-1][0], add(_block(batch, _RESTART_INTERVAL))) for batch in _batches(sorted(rows))
    ]
    footer = add(_block([], 1)) + add(_block(blocks, 1))
    file += footer.ljust(_FOOTER_BYTES - len(TABLE_MAGIC), b"\0") + TABLE_MAGIC
    return file
