"""Reading checkpoints: sound ones in every form, and damaged ones."""

import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tfbuf
from tests.support import checkpoints, native
from tests.support.checkpoints import (
    GRID,
    SAMPLE,
    TEXTS,
    Builder,
    assert_holds,
    assert_same,
    block,
    entry,
    sample,
    table,
)
from tests.support.protos import field, varint
from tfbuf import errors
from tfbuf.io import load, save
from tfbuf_ext.bindings.io.checkpoint import crc32c

DATA = "data-00000-of-00001"


@pytest.fixture(params=[False, True], ids=["read", "mapped"])
def mmap(request):
    return request.param


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("shards", [1, 3])
def test_every_form(shards, order, compressed, mmap, tmp_path):
    file = load(sample(shards, order).write(tmp_path / "c", compressed), mmap=mmap)
    assert_holds(file, SAMPLE)
    assert {tensor.readonly for tensor in file.values()} == {mmap}
    assert mmap or all(tensor.is_aligned for tensor in file.values())
    assert file._source.listing["grid"] == ("int16", GRID.shape, GRID.nbytes)


def test_mapping_shares_the_file_and_counts_what_it_cannot_share(tmp_path):
    file = load(sample().write(tmp_path / "c"), mmap=True)
    with tfbuf.no_copy():
        weights = file["weights"]
        assert file["weights"].data_ptr() == weights.data_ptr()
        for name in ("texts", "grid"):
            with pytest.raises(errors.CopyError, match=f"'{name}' cannot be mapped"):
                file[name]
    file.close()
    assert_same(weights + 0, SAMPLE["weights"])


def test_many_shards_need_few_descriptors(tmp_path, monkeypatch, mmap):
    builder = Builder(shards=200)
    arrays = {f"{shard:03}": np.int32([shard]) for shard in range(200)}
    for name, array in arrays.items():
        builder.add(name.encode(), array, shard=int(name))
    monkeypatch.chdir(tmp_path)
    before = len(os.listdir("/proc/self/fd"))
    with load(builder.write("c"), mmap=mmap) as file:
        monkeypatch.chdir("/")
        assert_holds(file, arrays)
        assert len(os.listdir("/proc/self/fd")) <= before + 64
    assert len(os.listdir("/proc/self/fd")) <= before


def test_threads_share_a_file(tmp_path, mmap):
    arrays = {str(seed): np.random.default_rng(seed).random(100_001) for seed in range(4)}
    save(tmp_path / "c.index", arrays)
    file = load(tmp_path / "c", mmap=mmap)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: assert_holds(file, arrays), range(8)))


@pytest.mark.parametrize(("code", "name"), [(21, "variant"), (20, "resource"), (77, "dtype 77")])
def test_a_dtype_that_we_lack_is_listed_and_raises_when_read(code, name, tmp_path, mmap):
    builder = Builder().add(b"odd", GRID, field(1, code)).add(b"plain", GRID)
    file = load(builder.write(tmp_path / "c"), mmap=mmap)
    assert file._source.listing["odd"] == (name, GRID.shape, GRID.nbytes)
    assert_same(file["plain"], GRID)
    with pytest.raises(TypeError, match=rf"c\.index: tensor 'odd': .*number {code}"):
        file["odd"]


def test_a_name_that_is_not_utf8(tmp_path):
    assert_same(load(Builder().add(b"\xe9", GRID).write(tmp_path / "c"))["\udce9"], GRID)


def test_slice_keys_of_every_width(tmp_path):
    assert checkpoints.ordered(0x424242).hex() == "f0424242"  # as TensorFlow's source has it
    cuts = [0, *(2 ** (7 * size - 1) - less for size in range(1, 10) for less in (1, 0)), 2**62 + 1]
    slices = [[(start, stop - start), (0, -1)] for start, stop in itertools.pairwise(cuts)]
    array = np.empty((cuts[-1], 0), np.int8)
    prefix = Builder().add_sliced(b"a\xffb", array, slices).write(tmp_path / "c")
    assert load(prefix)["a\udcffb"].shape == array.shape


def test_slices_that_no_straight_cut_divides(tmp_path):
    pinwheel = [(0, 2, 0, 1), (2, 1, 0, 2), (1, 2, 2, 1), (0, 1, 1, 2), (1, 1, 1, 1)]
    array = np.arange(18, dtype=np.int8).reshape(3, 2, 3)
    for row, column in itertools.product(range(3), repeat=2):
        pinwheel[-1] = (row, 1, column, 1)
        slices = [[box[:2], (0, -1), box[2:]] for box in pinwheel]
        file = load(Builder().add_sliced(b"x", array, slices).write(tmp_path / "c"))
        if row == column == 1:
            assert_same(file["x"], array)
        else:
            with pytest.raises(errors.DataLossError, match="two slices overlap"):
                file["x"]


@pytest.mark.parametrize("length_bytes", [1, 2, 3, 4])
def test_snappy_literals_of_every_width_and_a_copy_that_overlaps_itself(length_bytes, tmp_path):
    name = "ab" * 33
    builder = Builder().add(name.encode(), GRID)
    prefix, content = builder.write(tmp_path / "c"), builder.block()
    head, tail = content.split(name[2:].encode() + b"\x08")

    def literal(text):
        return (
            bytes([4 * (59 + length_bytes)])
            + (len(text) - 1).to_bytes(length_bytes, "little")
            + text
        )

    packed = varint(len(content)) + literal(head) + b"\xfe\2\0" + literal(b"\x08" + tail)
    (tmp_path / "c.index").write_bytes(table(packed, compression=1))
    assert_holds(load(prefix), {name: GRID})


@pytest.mark.parametrize("lengths", [[1] * 100_000, [0, 22, 23, 1 << 21, 0, 127, 128, 70_000] * 2])
def test_strings_that_straddle_the_buffers(lengths, tmp_path):
    rng = np.random.default_rng(0)
    texts = np.array([rng.bytes(length) for length in lengths], object).reshape(2, -1)
    save(tmp_path / "c.index", {"x": texts, "y": tfbuf.asarray(texts).T})
    assert_holds(load(tmp_path / "c"), {"x": texts, "y": texts.T})


def test_loading_while_another_thread_saves(tmp_path):
    def save_step(step):
        save(tmp_path / "c.index", {f"{n:04}{'x' * 500}": np.int32(step) for n in range(400)})

    save_step(0)
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(lambda: list(map(save_step, range(25))))
        while not saving.done():
            with load(tmp_path / "c.index") as file:
                first, *_, last = file
                assert file[first].item() == file[last].item()
        saving.result()


def small(prefix):
    builder = Builder().add(b"numbers", np.float32([1, 2])).add(b"texts", TEXTS[0])
    return builder.add_sliced(b"sliced", GRID[0], [[(0, 1)], [(1, 2)]]).write(prefix)


def damaged(content):
    for position in range(len(content)):
        yield content[:position]
        flipped = bytes([content[position] ^ 1 << position % 8])
        yield content[:position] + flipped + content[position + 1 :]


def rewrite(path, content):
    path.unlink()
    path.write_bytes(content)


def test_any_damage_to_the_data_names_the_file_and_the_tensor(tmp_path, mmap):
    prefix = small(tmp_path / "c")
    sound = {name: tensor.numpy() for name, tensor in load(prefix).items()}
    for content in damaged(Path(f"{prefix}.{DATA}").read_bytes()):
        rewrite(Path(f"{prefix}.{DATA}"), content)
        file, failures = load(prefix, mmap=mmap), 0
        for name in file:
            try:
                assert_same(file[name], sound[name])
            except errors.DataLossError as error:
                assert str(error).startswith(f"{prefix}.{DATA}: tensor '{name}': ")
                failures += 1
        assert failures > 0


def test_damage_to_the_index_is_an_error_or_harmless(tmp_path):
    prefix = small(tmp_path / "c")
    sound = {name: tensor.numpy() for name, tensor in load(prefix).items()}
    harmless = 0
    for content in damaged(Path(f"{prefix}.index").read_bytes()):
        rewrite(Path(f"{prefix}.index"), content)
        try:
            assert_holds(load(prefix), sound)
            harmless += 1
        except errors.DataLossError as error:
            assert str(error).startswith(f"{prefix}.index: ")
    assert harmless <= 40 + 13  # the footer's padding, and the block that is always empty


def test_damage_in_any_chunk_of_a_large_tensor(tmp_path, mmap):
    save(tmp_path / "c.index", {"x": np.ones(1_000_003, np.uint8)})
    for position in (0, 200_000, 999_999, 1_000_002):
        with open(tmp_path / f"c.{DATA}", "r+b", buffering=0) as data:
            os.pwrite(data.fileno(), b"\0", position)
            with pytest.raises(errors.DataLossError, match="checksum"):
                load(tmp_path / "c", mmap=mmap)["x"]
            os.pwrite(data.fileno(), b"\1", position)


def test_a_data_file_that_shrinks_or_is_missing(tmp_path, mmap):
    prefix = sample().write(tmp_path / "c")
    file = load(prefix, mmap=mmap)
    file["flag"]
    os.truncate(f"{prefix}.{DATA}", 0)
    with pytest.raises(errors.DataLossError, match="'weights': the file is truncated"):
        file["weights"]
    os.unlink(f"{prefix}.{DATA}")
    file = load(prefix, mmap=mmap)
    assert len(file) == len(SAMPLE)
    with pytest.raises(FileNotFoundError, match=f"{DATA}: tensor 'weights'"):
        file["weights"]
    os.mkfifo(f"{prefix}.{DATA}")
    with pytest.raises(ValueError, match=f"{DATA}: tensor 'weights': it is not a regular file"):
        load(prefix, mmap=mmap)["weights"]


def numbers(*fields):
    return Builder().add(b"x", np.float32([1, 2]), *fields)


def sliced(slices, *fields):
    return Builder().add_sliced(b"x", np.float32([1, 2, 3, 4]), slices, *fields)


def with_row(builder, key, value):
    builder.rows[key] = value
    return builder


def axis(length):
    return field(2, field(2, field(1, length)))


HALVES = [[(0, 2)], [(2, 2)]]
# Their checksums are right.
FORGED_ENTRIES = {
    "8 bytes do not make float32": numbers(axis(2**40)),
    "too few for 8796093022208": numbers(axis(2**40), field(5, 2**43)),
    "too few for 8 at offset 18446744073709551612": numbers(field(4, -4)),
    "a data file that the checkpoint does not have": numbers(field(3, 1)),
    "bytes do not make string": Builder().add(b"x", TEXTS, axis(2**40)),
    "negative": numbers(axis(-1)),
    "the rank is unknown": numbers(field(2, field(3, 1))),
    "malformed": numbers(b"\x12\x7f"),
    "leave a gap": sliced([[(0, 1)], [(2, 2)]]),
    "two slices overlap": sliced([[(0, 2)], [(1, 2)]]),
    "slices overlap": sliced(HALVES, field(4, 0)),
    "does not fit": sliced([[(0, 2)], [(3, 2)]]),
    "not fit the tensor": sliced(HALVES, field(1, 3)),
    "a slice is missing": with_row(Builder(), b"x", entry(1, [4], field(7, field(1)))),
    "a slice is malformed": with_row(Builder(), b"x", entry(1, [4], field(7, field(1) * 300))),
}


@pytest.mark.parametrize("message", FORGED_ENTRIES)
def test_forged_entries(message, tmp_path, mmap):
    prefix = FORGED_ENTRIES[message].write(tmp_path / "c")
    with pytest.raises(errors.DataLossError, match=rf"/c\.\S+: tensor 'x': .*{message}"):
        load(prefix, mmap=mmap)["x"]


def test_the_checksum_of_string_lengths_is_verified_too(tmp_path):
    rest = bytes(4) + b"text"
    checksum = varint(8 * 6 + 5) + checkpoints.stored_crc(b"\4\0\0\0" + rest)
    builder = Builder().add(b"x", np.array(b"text", object), checksum)
    builder.shards[0][:] = b"\4" + rest
    with pytest.raises(errors.DataLossError, match="checksum of the strings' lengths"):
        load(builder.write(tmp_path / "c"))["x"]


HEADER = (b"", field(1, 1))
GROWING_KEYS = b"".join(varint(9000 + n) + b"\1\0a" for n in range(2000))
FORGED_INDEXES = {
    "has no header": table(block([(b"x", b"")])),
    "out of order": table(block([HEADER, (b"x", b""), (b"x", b"")])),
    "out of place": table(block([]), repeat_first=True),
    "too short": table(b"\xff" * 4),
    "does not fit its block": table(b"\5\0\0" + block([])),
    "not fit its block": table(block([HEADER, (b"a" * 9000, b"")])[:-8] + GROWING_KEYS + block([])),
    "unknown compression": table(block([HEADER]), compression=2),
    "claims more than it can hold": table(varint(2**40), compression=1),
    "compressed block is malformed": table(b"\4\1\1", compression=1),
    "number of data files": table(block([(b"", field(1, -1))])),
    "later version": table(block([(b"", field(3, field(2, 2)))])),
    "a later version": table(block([(b"", field(3, field(3, b"\7\1")))])),
    "V1 format": table(block([(b"", field(1, "metadata"))])),
}


@pytest.mark.parametrize("message", FORGED_INDEXES)
def test_forged_indexes(message, tmp_path):
    (tmp_path / "c.index").write_bytes(FORGED_INDEXES[message])
    with pytest.raises(errors.Error, match=rf"c\.index: .*{message}"):
        load(tmp_path / "c")


def test_crc32c_in_hardware_and_by_table():
    data = np.random.default_rng(0).bytes(500_001)
    spans = [(0, 0), (0, 7), (1, 9), (3, 1000), (5, 50_006)]
    assert crc32c(b"123456789") == 0xE3069283
    assert [crc32c(data[a:b]) for a, b in spans] == [
        checkpoints.crc32c(data[a:b]) for a, b in spans
    ]
    in_pieces = 0
    for start in range(0, len(data), 1001):
        in_pieces = crc32c(data[start : start + 1001], in_pieces)
    script = (
        "import numpy; from tfbuf_ext.bindings.io.checkpoint import crc32c;"
        "print(crc32c(numpy.random.default_rng(0).bytes(500_001)))"
    )
    by_table = int(native.run(sys.executable, "-c", script, TFBUF_CPU="baseline"))
    assert crc32c(data) == in_pieces == by_table


def test_an_unreadable_file_is_a_permission_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tmp_path.chmod(0o755)
    sample().write("c")
    Path("c.index").chmod(0)
    script = """
import os, tfbuf.io
if os.geteuid() == 0:  # who may read anything
    os.setuid(65534)
try:
    tfbuf.io.load("c")
except PermissionError as error:
    print(error)
"""
    assert native.run(sys.executable, "-c", script).startswith("c.index: ")
