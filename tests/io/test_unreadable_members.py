"""A member that cannot be read spoils no other, and is called corrupt only if it is."""

import io
import json
import zipfile

import ml_dtypes
import numpy as np
import pytest

from tests.support.files import safetensors_bytes, written
from tfbuf.cli import main
from tfbuf.errors import DataLossError, UnimplementedError
from tfbuf.io import load

SOUND_ARRAYS = {
    "float8_e5m2": np.ones(3, ml_dtypes.float8_e5m2),
    "float8_e4m3fn": np.ones(3, ml_dtypes.float8_e4m3fn),
    "records of float8": np.zeros(2, [("a", ml_dtypes.float8_e5m2)]),
    "a long header": np.zeros(2, [(f"field {number}", "u1") for number in range(900)]),
    "a lone surrogate": np.array(["\udcff"]),
}


def npy_bytes(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def archive_with(path, data, method=zipfile.ZIP_STORED, name="odd.npy", flags=0):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("plain.npy", npy_bytes(np.arange(2)))
        archive.writestr(name, data, method)
        archive.getinfo(name).flag_bits |= flags
    return path


def error_of_the_other_member(path, kind):
    loaded = load(path)
    assert loaded["plain"].tolist() == [0, 1]
    (name,) = set(loaded) - {"plain"}
    with pytest.raises(kind, match=f"{path.name}: tensor '{name}'") as caught:
        loaded[name]
    return str(caught.value).removeprefix(str(path))


@pytest.mark.parametrize("case", SOUND_ARRAYS)
def test_what_numpy_saves_is_never_corrupt(tmp_path, case):
    arrays = {"odd": SOUND_ARRAYS[case], "plain": np.arange(2)}
    for suffix in (".npz", ".deflated.npz"):
        path = written(tmp_path, suffix, arrays)
        assert "corrupt" not in error_of_the_other_member(path, UnimplementedError)
    assert list(load(written(tmp_path, ".npz", {"odd": arrays["odd"]}))) == ["odd"]
    with pytest.raises(UnimplementedError):
        load(written(tmp_path, ".npy", arrays))


ARRAY = npy_bytes(np.arange(3))
SOUND_MEMBERS = {
    "compression method 12": {"data": ARRAY, "method": zipfile.ZIP_BZIP2},
    "encrypted": {"data": ARRAY, "flags": 1},
    "not an array": {"data": b"some text"},
    "is not an array": {"data": b"\x80\x02", "name": "extra/data.pkl"},
}


@pytest.mark.parametrize("message", SOUND_MEMBERS)
def test_sound_members_of_other_kinds(tmp_path, message):
    path = archive_with(tmp_path / "x.npz", **SOUND_MEMBERS[message])
    assert message in error_of_the_other_member(path, UnimplementedError)


FLOAT8 = npy_bytes(SOUND_ARRAYS["float8_e5m2"])


@pytest.mark.parametrize("data", [ARRAY[:-1], ARRAY[:20], ARRAY.replace(b"(", b"?"), FLOAT8[:-1]])
def test_a_damaged_array(tmp_path, data):
    path = archive_with(tmp_path / "x.npz", data)
    assert "corrupt" in error_of_the_other_member(path, DataLossError)


@pytest.mark.parametrize("mark", [b"PK\3\4", b"\x93NUMPY"])
def test_a_member_whose_start_is_overwritten(tmp_path, mark):
    path = archive_with(tmp_path / "x.npz", ARRAY)
    path.write_bytes(bytes(len(mark)).join(path.read_bytes().rsplit(mark, 1)))
    assert "corrupt" in error_of_the_other_member(path, DataLossError)


def test_a_safetensors_tensor_of_too_many_axes(tmp_path):
    header = {
        "plain": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]},
        "odd": {"dtype": "U8", "shape": [1] * 300, "data_offsets": [2, 3]},
    }
    (tmp_path / "x").write_bytes(safetensors_bytes(header, b"\0\1\2"))
    assert "254 axes" in error_of_the_other_member(tmp_path / "x", UnimplementedError)


def test_the_commands_pass_over_a_sound_member(tmp_path, capsys):
    source, target = str(archive_with(tmp_path / "x.npz", FLOAT8)), str(tmp_path / "y.npz")
    assert main(["inspect", "--stats", source]) == 0
    assert main(["convert", source, target]) == 1
    assert main(["convert", "--skip-unsupported", source, target]) == 0
    assert capsys.readouterr().err.count("tensor 'odd': tfbuf has no dtype '<f1'") == 3
    assert list(load(target)) == ["plain"]


def test_statistics_go_on_past_a_wrong_checksum(tmp_path, capsys):
    path = written(tmp_path, ".npz", {"bad": np.frombuffer(b"mark", "u1"), "plain": [3, 4]})
    path.write_bytes(path.read_bytes().replace(b"mark", b"dark"))
    assert main(["inspect", "--stats", "--json", str(path)]) == 1
    output, errors = capsys.readouterr()
    assert [row["max"] for row in json.loads(output)["tensors"]] == [None, 4]
    assert "tensor 'bad': corrupt" in errors
