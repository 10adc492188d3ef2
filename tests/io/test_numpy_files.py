"""`.npy` and `.npz`, both ways against NumPy."""

import io
import zipfile

import numpy as np
import pytest

import tfbuf
from tests.support.files import NUMPY_DTYPES, assert_same_bits, sample, written
from tfbuf.errors import CopyError, DataLossError, UnimplementedError
from tfbuf.io import load, save

SUFFIXES = [".npy", ".npz", ".deflated.npz"]
LAYOUTS = {
    "compact": lambda dtype: sample(dtype, (2, 3, 4)),
    "scalar": lambda dtype: sample(dtype, ()),
    "empty": lambda dtype: sample(dtype, (3, 0, 2)),
    "fortran": lambda dtype: sample(dtype, (2, 3, 4)).T,
    "reversed": lambda dtype: sample(dtype, (4, 6))[::-1, ::2],
    "strided vector": lambda dtype: sample(dtype, (9,))[::3],
    "broadcast": lambda dtype: np.broadcast_to(sample(dtype, (3,)), (2, 3)),
}


def load_only(path, **options):
    loaded = load(path, **options)
    return loaded if path.suffix == ".npy" else loaded["x"]


def npy_bytes(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_reads_what_numpy_writes(tmp_path, suffix, mmap, order, layout):
    for dtype in NUMPY_DTYPES:
        expected = LAYOUTS[layout](dtype)
        stored = expected if order == "<" else expected.copy("K").byteswap()
        path = written(tmp_path, suffix, {"x": stored.view(stored.dtype.newbyteorder(order))})
        tensor = load_only(path, mmap=mmap)
        assert_same_bits(tensor, expected)
        assert tensor.readonly == mmap
        assert mmap or tensor.is_aligned


@pytest.mark.parametrize("layout", LAYOUTS)
def test_writes_the_bytes_that_numpy_writes(tmp_path, layout):
    arrays = {dtype: LAYOUTS[layout](dtype) for dtype in NUMPY_DTYPES}
    save(tmp_path / "all.npz", arrays)
    with np.load(tmp_path / "all.npz") as archive:
        assert archive.files == list(arrays)
        for name, array in arrays.items():
            assert_same_bits(archive[name], array)
            save(tmp_path / "one.npy", array)
            assert (tmp_path / "one.npy").read_bytes() == npy_bytes(array)


@pytest.mark.parametrize("shape", [(1, 700, 900), (2, 600_000), (600_000, 2)])
def test_a_large_strided_tensor_is_written_in_order(tmp_path, shape):
    array = sample("float32", shape)[..., ::-1]
    save(tmp_path / "x.npy", array)
    assert_same_bits(np.load(tmp_path / "x.npy"), array)


@pytest.mark.parametrize("array", [sample("int32", (900_000,)), np.zeros(3_000_001, np.int16)])
def test_a_compressed_member_of_many_pieces(tmp_path, array):
    assert_same_bits(load(written(tmp_path, ".deflated.npz", {"x": array}))["x"], array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_version_of_the_header(tmp_path, version):
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, sample("int16"), version)
    assert_same_bits(load(tmp_path / "x.npy"), sample("int16"))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("dtype", ["<U3", ">U3", "S6"])
@pytest.mark.parametrize("order", "CF")
def test_numpy_strings_load_as_utf8(tmp_path, suffix, dtype, order):
    expected = [[b"a", "é層".encode()], [b"", b"abc"]]
    array = np.array(expected) if dtype == "S6" else np.char.decode(expected, "utf-8")
    path = written(tmp_path, suffix, {"x": array.astype(dtype, order=order)})
    assert load_only(path).tolist() == load_only(path, mmap=True).tolist() == expected


def test_names(tmp_path):
    names = [
        "層/重み",
        "é",
        "",
        "a.npy",
        "../up",
        "/root",
        "dir/",
        "a\\b",
        "new\nline",
        "__MACOSX/x",
    ]
    arrays = {name: np.array([index]) for index, name in enumerate(names)}
    save(tmp_path / "ours.npz", arrays)
    np.savez(tmp_path / "theirs.npz", **arrays)
    with np.load(tmp_path / "ours.npz") as ours:
        for loaded in (ours, load(tmp_path / "theirs.npz")):
            assert [(name, loaded[name].item()) for name in loaded] == [
                (name, array.item()) for name, array in arrays.items()
            ]


def test_an_archive_of_nothing(tmp_path):
    save(tmp_path / "ours.npz", {})
    with np.load(tmp_path / "ours.npz") as archive:
        assert archive.files == []
    assert dict(load(written(tmp_path, ".npz", {}))) == {}


class Trap:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return self.marker.touch, ()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_nothing_is_unpickled(tmp_path, suffix):
    path = written(tmp_path, suffix, {"x": np.array([Trap(tmp_path / "ran")])})
    with pytest.raises(UnimplementedError, match="never unpickles"):
        load_only(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("dtype", ["datetime64[s]", "i4,f4", "V2", "longdouble"])
def test_a_dtype_that_we_lack_raises_only_when_read(tmp_path, dtype):
    loaded = load(written(tmp_path, ".npz", {"odd": np.zeros(2, dtype), "plain": np.arange(2)}))
    assert list(loaded) == ["odd", "plain"]
    assert loaded["plain"].tolist() == [0, 1]
    with pytest.raises(TypeError, match=r"sample\.npz: tensor 'odd': tfbuf has no dtype"):
        loaded["odd"]


def test_an_archive_that_a_zip_tool_made(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.mkdir("model")
        archive.writestr("model/x.npy", npy_bytes(np.arange(3)))
        archive.writestr("__MACOSX/model/._x.npy", b"\0\5\26\7")
        archive.writestr("notes.txt", "hello")
        archive.comment = b"a comment"
    loaded = load(tmp_path / "x.zip")
    assert list(loaded) == ["model/x", "notes.txt"]
    assert loaded["model/x"].tolist() == [0, 1, 2]
    with pytest.raises(UnimplementedError, match=r"'notes\.txt'.*not an array"):
        loaded["notes.txt"]


@pytest.mark.parametrize("limit", [0, 140, 200])
def test_zip64_numbers_in_any_combination(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", limit)
    arrays = {"a": np.arange(1), "b": np.zeros(500), "c": np.arange(1), "d": sample("u1", (300,))}
    loaded = load(written(tmp_path, ".deflated.npz", arrays))
    assert list(loaded) == list(arrays)
    for name, array in arrays.items():
        assert_same_bits(loaded[name], array)


def test_many_strings_are_converted_in_order(tmp_path):
    array = np.arange(30_000).astype("S")
    assert load(written(tmp_path, ".npy", {"x": array})).tolist() == array.tolist()


@pytest.mark.parametrize("mmap", [False, True])
def test_a_checksum_spoils_only_its_own_tensor(tmp_path, mmap):
    path = written(tmp_path, ".npz", {"good": np.arange(3), "bad": np.frombuffer(b"mark", "u1")})
    path.write_bytes(path.read_bytes().replace(b"mark", b"dark"))
    loaded = load(path, mmap=mmap)
    assert loaded["good"].tolist() == [0, 1, 2]
    with pytest.raises(DataLossError, match=r"sample\.npz: tensor 'bad'.*checksum"):
        loaded["bad"]


def test_a_wrong_checksum_of_a_compressed_member_spoils_only_that_one(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("good.npy", npy_bytes(np.arange(3)))
        archive.writestr("bad.npy", npy_bytes(np.arange(3)))
        archive.getinfo("bad.npy").CRC ^= 1
    loaded = load(tmp_path / "x.npz")
    assert loaded["good"].tolist() == [0, 1, 2]
    with pytest.raises(DataLossError, match=r"tensor 'bad'.*checksum"):
        loaded["bad"]


def test_a_member_that_the_directory_loses_is_missed(tmp_path):
    path = written(tmp_path, ".npz", {"a": [1], "b": [2]})
    data = bytearray(path.read_bytes())
    data[data.index(b"PK\1\2") + 32] = 255  # the first member's comment swallows the second
    path.write_bytes(data)
    with pytest.raises(DataLossError, match="1 of 2 members"):
        load(path)


@pytest.mark.parametrize(
    "shape", [(1 << 40,), (1 << 62, 8), (0, 1 << 70), (-1,), (-2, -2), (True,), (1,) * 300]
)
def test_a_false_shape_is_refused(tmp_path, shape):
    with open(tmp_path / "x.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(bytes(4))
    with pytest.raises(DataLossError, match=r"x\.npy: .*shape"):
        load(tmp_path / "x.npy")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_member_cannot_claim_more_than_its_bytes_hold(tmp_path, method):
    with zipfile.ZipFile(tmp_path / "x.npz", "w", method) as archive:
        with archive.open("x.npy", "w") as member:
            header = {"descr": "|u1", "fortran_order": False, "shape": (1 << 40,)}
            np.lib.format.write_array_header_1_0(member, header)
        archive.infolist()[0].file_size += 1 << 40
    with pytest.raises(DataLossError, match=r"tensor 'x'.*cannot hold"):
        load(tmp_path / "x.npz")


def test_a_truncated_archive_is_not_taken_for_one_in_its_data(tmp_path):
    inner = written(tmp_path, ".npz", {"inner": [1]}).read_bytes()
    path = written(tmp_path, ".npz", {"outer": np.frombuffer(inner, "u1")})
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(DataLossError, match="truncated"):
        load(path)


def test_later_arrays_in_one_npy_are_not_dropped_silently(tmp_path):
    (tmp_path / "x.npy").write_bytes(npy_bytes(np.arange(3)) * 2)
    with pytest.raises(DataLossError, match="several arrays"):
        load(tmp_path / "x.npy")


@pytest.mark.parametrize(
    ("suffix", "dtype", "why"),
    [(".deflated.npz", "<i4", "compressed"), (".npy", ">i4", "big-endian"), (".npz", "S2", "str")],
)
def test_what_cannot_be_mapped_is_a_counted_copy(tmp_path, suffix, dtype, why):
    path = written(tmp_path, suffix, {"x": np.arange(3).astype(dtype)})
    before = tfbuf.stats().copies
    with tfbuf.no_copy():
        load_only(path)
        with pytest.raises(CopyError, match=f"cannot be mapped.*{why}"):
            load_only(path, mmap=True)
    load_only(path, mmap=True)
    assert tfbuf.stats().copies == before + 1
