"""Checkpoints put together by hand, in the forms that tfbuf does not write, and in broken ones."""

import struct
from pathlib import Path

import numpy as np

import tfbuf
from tests.support.protos import field, varint
from tfbuf_ext.bindings.base.dtypes import all_dtypes

MAGIC = bytes.fromhex("57fb808b247547db")
STRING, VARIANT = 7, 21


def crc32c(data):
    state = 0xFFFFFFFF
    for byte in data:
        state ^= byte
        for _ in range(8):
            state = state >> 1 ^ 0x82F63B78 * (state & 1)
    return state ^ 0xFFFFFFFF


def stored_crc(data, order="little"):
    crc = crc32c(data)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32).to_bytes(4, order)


def block(rows):
    """Every key is written in full."""
    content = b"".join(b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in rows)
    return content + struct.pack("<2I", 0, 1)


def snappy(data):
    """Greedy and slow. It takes turns among the three kinds of copy."""
    packed, literal, position = varint(len(data)), b"", 0

    def flushed():
        if len(literal) > 60:
            return b"\xf4" + struct.pack("<H", len(literal) - 1) + literal
        return bytes([4 * len(literal) - 4]) + literal if literal else b""

    while position < len(data):
        wanted = data[position : position + 5]
        found = data.rfind(wanted, max(0, position - 2000), position + 4)
        if found < 0 or len(wanted) < 5:
            literal += wanted[:1]
            position += 1
            continue
        distance = position - found
        copies = [
            bytes([distance // 256 * 32 + 4 + 1, distance % 256]),
            struct.pack("<BH", 4 * 4 + 2, distance),
            struct.pack("<BI", 4 * 4 + 3, distance),
        ]
        packed += flushed() + copies[position % 3]
        literal = b""
        position += 5
    return packed + flushed()


def table(*blocks, compression=0, repeat_first=False):
    """From blocks as they are to be stored. The keys that locate them suit only a single block."""
    file = bytearray()

    def add(content, kind=0):
        place = varint(len(file)) + varint(len(content))
        file.extend(content + bytes([kind]) + stored_crc(content + bytes([kind])))
        return place

    places = [add(content, compression) for content in blocks]
    places += places[:1] * repeat_first
    listing = block([(b"\xff" * (1 + n), place) for n, place in enumerate(places)])
    footer = add(block([])) + add(listing)
    return bytes(file) + footer.ljust(40, b"\0") + MAGIC


def entry(dtype, shape, *fields):
    return field(1, dtype) + field(2, *(field(2, field(1, n)) for n in shape)) + b"".join(fields)


def ordered(value):
    size = next(size for size in range(1, 11) if max(value, ~value) < 1 << 7 * size - 1)
    flipped = (2**size - 1) << 7 * size
    return (value % 256**size ^ flipped).to_bytes(size, "big")


class Builder:
    """Collects rows and data. Fields that are passed last override the right ones."""

    def __init__(self, shards=1, order="little"):
        self.order = order
        self.shards = [bytearray() for _ in range(shards)]
        self.rows = {b"": field(1, shards) + field(2, int(order == "big")) + field(3, field(1, 1))}

    def add(self, key, array, *fields, shard=0):
        array = np.asarray(array)
        if array.dtype == object:
            texts = array.ravel().tolist()
            lengths = b"".join(len(text).to_bytes(4, self.order) for text in texts)
            rest = stored_crc(lengths, self.order) + b"".join(texts)
            content = b"".join(varint(len(text)) for text in texts) + rest
            summed = lengths + rest
        else:
            content = summed = (array.byteswap() if self.order == "big" else array).tobytes()
        place = field(3, shard) + field(4, len(self.shards[shard])) + field(5, len(content))
        checksum = varint(8 * 6 + 5) + stored_crc(summed)
        code = tfbuf.asarray(array).dtype.code
        self.rows[key] = entry(code, array.shape, place, checksum, *fields)
        self.shards[shard] += content
        return self

    def add_sliced(self, name, array, slices, *fields):
        """Each slice is a (start, length) for each axis, with a length of -1 for all of it."""
        listed = []
        for number, extents in enumerate(slices):
            key = b"\0" + name.replace(b"\xff", b"\xff\0") + b"\0\1\1" + bytes([array.ndim])
            key += b"".join(ordered(start) + ordered(length) for start, length in extents)
            part = array[tuple(slice(a, None if n < 0 else a + n) for a, n in extents)]
            self.add(key, part, *fields, shard=number % len(self.shards))
            spans = [field(1, field(1, a), b"" if n < 0 else field(2, n)) for a, n in extents]
            listed.append(field(7, *spans))
        self.rows[name] = entry(tfbuf.asarray(array).dtype.code, array.shape, *listed)
        return self

    def block(self):
        return block(sorted(self.rows.items()))

    def write(self, prefix, compressed=False):
        content = snappy(self.block()) if compressed else self.block()
        Path(f"{prefix}.index").write_bytes(table(content, compression=int(compressed)))
        for shard, data in enumerate(self.shards):
            Path(f"{prefix}.data-{shard:05}-of-{len(self.shards):05}").write_bytes(data)
        return str(prefix)


GRID = np.arange(140 * 3, dtype=np.int16).reshape(140, 3)
TEXTS = np.array([[b"", b"a\0b"], [b"\xff" * 130, b"a text too long to be inline"]], dtype=object)
SAMPLE = {
    "complex": np.array([1 + 2j, -3j], np.complex64),
    "empty": np.zeros((0, 3), np.float64),
    "flag": np.array(True),
    "grid": GRID,
    "sliced texts": TEXTS,
    "texts": TEXTS,
    "weights": np.array([[1.5, -2, 3], [4, 5, 6]], np.float32),
}


def sample(shards=1, order="little"):
    """SAMPLE, with two of its tensors in slices."""
    builder = Builder(shards, order)
    for number, (name, array) in enumerate(SAMPLE.items()):
        if name not in ("grid", "sliced texts"):
            builder.add(name.encode(), array, shard=number % shards)
    quarters = [[(0, 70), (0, -1)], [(70, 70), (0, 1)], [(70, 70), (1, 2)]]
    builder.add_sliced(b"grid", GRID, quarters)
    return builder.add_sliced(b"sliced texts", TEXTS, [[(0, -1), (0, 1)], [(0, -1), (1, 1)]])


def assert_same(tensor, array):
    """Bit for bit."""
    array = np.asarray(array)
    found = tensor.numpy() if isinstance(tensor, tfbuf.Tensor) else np.asarray(tensor, array.dtype)
    assert (found.dtype, found.shape) == (array.dtype, array.shape)
    if array.dtype == object:
        assert found.tolist() == array.tolist()
    else:
        assert found.tobytes() == array.tobytes()


def assert_holds(file, arrays):
    assert list(file) == sorted(arrays, key=str.encode)
    for name, array in arrays.items():
        assert_same(file[name], array)


def examples():
    """A 2x3 array of each dtype that NumPy or ml_dtypes has."""
    arrays = {"string": np.concatenate([TEXTS, TEXTS[:, :1]], axis=1)}
    for dtype in all_dtypes():
        if dtype._kind not in ("string", "quantized"):
            numbers = np.array([[0, 1, -1], [2, -2, 100]])
            arrays[dtype.name] = (
                numbers * (1 - 2j) if dtype._kind == "complex" else numbers
            ).astype(dtype.dtype)
    return arrays
