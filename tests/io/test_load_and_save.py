"""What `load` and `save` do for every format."""

import copy
import gc
import os
import re
import weakref
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfbuf
from tests.support.files import WRITERS, assert_same_bits, sample, written
from tfbuf.errors import DataLossError, Error, NotFoundError
from tfbuf.io import load, save

NAMED = [".npz", ".safetensors"]
ARRAYS = {"layer/weight": sample("float32", (40, 30)), "layer/bias": sample("int64", (30,))}
WEIGHT = ARRAYS["layer/weight"]


def weight_in(loaded):
    return loaded["layer/weight"] if isinstance(loaded, Mapping) else loaded


def test_importing_tfbuf_does_not_import_io(run_python):
    code = "import sys, tfbuf; assert 'tfbuf.io' not in sys.modules; tfbuf.io.load"
    assert run_python(code) == ""


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("name", ["plain", "X.NPY", "x.npz", "x.safetensors", "x.index", "層 é"])
def test_the_content_decides_the_format(tmp_path, suffix, name):
    path = written(tmp_path, suffix, ARRAYS).rename(tmp_path / name)
    for spelling in (path, str(path), bytes(path)):
        assert_same_bits(weight_in(load(spelling)), WEIGHT)


def test_saving_takes_a_suffix_in_any_case(tmp_path):
    save(tmp_path / "X.NPY", [1, 2])
    assert np.load(tmp_path / "X.NPY").tolist() == [1, 2]


@pytest.mark.parametrize("suffix", NAMED)
def test_the_mapping_is_lazy(tmp_path, suffix):
    before = tfbuf.stats().live_storages
    loaded = load(written(tmp_path, suffix, ARRAYS))
    assert (len(loaded), set(loaded), loaded.metadata) == (2, set(ARRAYS), {})
    assert "layer/bias" in loaded
    assert loaded.get("absent", 7) == 7
    assert repr(loaded).endswith("with 2 tensors>")
    assert tfbuf.stats().live_storages == before
    loaded["layer/bias"][...] = 0
    assert_same_bits(loaded["layer/bias"], ARRAYS["layer/bias"])
    with pytest.raises(KeyError, match=r"sample.*'bias'; did you mean 'layer/bias'"):
        loaded["bias"]
    with pytest.raises(TypeError, match=r"dict\(file\)"):
        copy.deepcopy(loaded)


@pytest.mark.parametrize("suffix", NAMED)
@pytest.mark.parametrize("mmap", [False, True])
def test_files_are_let_go(tmp_path, suffix, mmap):
    path = written(tmp_path, suffix, ARRAYS)
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    with load(path, mmap=mmap) as loaded:
        tensor = weight_in(loaded)
    path.unlink()
    assert_same_bits(tensor, WEIGHT)
    with pytest.raises(RuntimeError, match="after close"):
        weight_in(loaded)
    del tensor
    weight_in(load(written(tmp_path, suffix, ARRAYS), mmap=mmap))
    assert len(os.listdir("/proc/self/fd")) == before


@pytest.mark.parametrize("suffix", [".npy", *NAMED])
def test_a_mapped_tensor_is_the_file(tmp_path, suffix):
    path = written(tmp_path, suffix, {"layer/weight": np.frombuffer(b"mark", "u1")})
    with tfbuf.no_copy():
        tensor = weight_in(load(path, mmap=True))
    with open(path, "r+b") as file:
        file.seek(path.read_bytes().index(b"mark"))
        file.write(b"d")
    assert bytes(tensor.tolist()) == b"dark"
    with pytest.raises(Error, match="read-only"):
        tensor[0] = 1


@pytest.mark.parametrize("suffix", [".deflated.npz", *NAMED])
def test_threads_share_a_mapping(tmp_path, suffix):
    loaded = load(written(tmp_path, suffix, ARRAYS))
    names = list(ARRAYS) * 100
    with ThreadPoolExecutor(4) as pool:
        for name, tensor in zip(names, pool.map(loaded.get, names), strict=True):
            assert_same_bits(tensor, ARRAYS[name])


def test_closing_in_the_middle_of_a_mapped_lookup_gives_no_wrong_values(tmp_path, monkeypatch):
    loaded = load(written(tmp_path, ".safetensors", ARRAYS), mmap=True)
    fstat = os.fstat
    with monkeypatch.context() as patch:
        patch.setattr(os, "fstat", lambda descriptor: (fstat(descriptor), loaded.close())[0])
        tensor = weight_in(loaded)
    assert_same_bits(tensor, WEIGHT)


@pytest.mark.parametrize("suffix", [*NAMED, ".index"])
def test_listing_keeps_nothing_for_the_collector_to_walk(tmp_path, suffix):
    save(tmp_path / f"x{suffix}", dict.fromkeys(map(str, range(1000)), WEIGHT))
    gc.collect()
    before = len(gc.get_objects())
    with load(tmp_path / f"x{suffix}"):
        gc.collect()
        assert len(gc.get_objects()) - before < 500


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_truncation_is_an_error(tmp_path, suffix):
    path = written(tmp_path, suffix, {"w": np.arange(4)})
    for size in reversed(range(path.stat().st_size)):
        os.truncate(path, size)
        with pytest.raises(DataLossError, match=re.escape(str(path))):
            load(path)


@pytest.mark.parametrize("suffix", [".deflated.npz", *NAMED])
@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("shrinks", [False, True])
def test_a_file_that_changes_in_place_is_not_misread(tmp_path, suffix, mmap, shrinks):
    path = written(tmp_path, suffix, ARRAYS)
    os.utime(path, (1, 1))
    loaded = load(path, mmap=mmap)
    path.write_bytes(bytes(10 if shrinks else path.stat().st_size))
    with pytest.raises(DataLossError, match=r"sample.*'layer/weight'.*since it was opened"):
        weight_in(loaded)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"1,2,3\n", "not a .*npy"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\x80\x04K\x01.", "a pickle"),
        (b"\x89HDF\r\n", "HDF5"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, content, message):
    (tmp_path / "x.npy").write_bytes(content)
    with pytest.raises(ValueError, match=rf"x\.npy: .*{message}"):
        load(tmp_path / "x.npy")


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.npy") as caught:
        load(tmp_path / "absent.npy")
    assert isinstance(caught.value, NotFoundError)
    os.mkfifo(tmp_path / "pipe")
    for path, message in [(tmp_path / "pipe", "regular"), ("", "valid path"), ("a\0", "valid")]:
        with pytest.raises(ValueError, match=message):
            load(path)
    with pytest.raises(Error, match="directory"):
        load(tmp_path)
    with pytest.raises(TypeError, match="expected a path"):
        load(3)


def zeros(dtype):
    return tfbuf.from_buffer(bytes(16), dtype)


REFUSALS = [
    ("x.npy", lambda: zeros("bfloat16"), None, "hold dtype bfloat16: use .*safetensors"),
    ("x.npy", lambda: zeros("float8_e5m2"), None, "hold dtype float8_e5m2: use .*safetensors"),
    ("x.npy", lambda: zeros("qint8"), None, "hold dtype qint8"),
    ("x.npy", lambda: [b"text"], None, "hold dtype string: use .index"),
    ("x.npy", lambda: tfbuf.from_buffer(b"a", "uint8", (1,) * 65), None, "rank 65.*safetensors"),
    ("x.npy", lambda: 1.0, {"a": "b"}, "hold metadata: use .safetensors"),
    ("x.npy", lambda: {"a": 1}, None, "not a mapping: use .*npz"),
    ("x.npz", lambda: [1], None, "holds a mapping"),
    ("x.npz", lambda: {"a": 1, "b": zeros("bfloat16")}, None, "'b'.*bfloat16: use .*safetensors"),
    ("x.npz", lambda: {"a\0b": 1}, None, "NUL.*safetensors"),
    ("x.npz", lambda: {"é" * 40_000: 1}, None, "65531 bytes.*safetensors"),
    ("x.npz", lambda: {"a": 1, "a.npy": 2}, None, "in place of 'a.npy'"),
    ("x.npz", lambda: {"\udc80": 1}, None, "Unicode"),
    ("x.npz", lambda: {1: 1}, None, "must be a str"),
    ("x.npz", lambda: {"a": {"b": 1}}, None, "'a'.*nested"),
    ("x.npz", lambda: {"a": 1, "b": object()}, None, "tensor 'b'"),
    ("x.npz", lambda: {"a": 1, "b": [[1], [2, 3]]}, None, "tensor 'b'"),
    ("x.safetensors", lambda: {"a": zeros("complex128")}, None, "complex128: use .*npz"),
    ("x.safetensors", lambda: {"a": [b"text"]}, None, "hold dtype string"),
    ("x.safetensors", lambda: {"__metadata__": 1}, None, "reserves: use .*npz"),
    ("x.safetensors", lambda: {"a": 1}, {"step": 1}, "str to str"),
    ("x.safetensors", lambda: {"a": 1}, {"a": "\udc80"}, "Unicode"),
    ("x.safetensors", lambda: {"a": 1}, "text", "must be a mapping"),
    ("x.bin", lambda: {"a": 1}, None, "suffix.*safetensors"),
]


@pytest.mark.parametrize(("name", "make", "metadata", "message"), REFUSALS)
def test_refusals_come_before_any_write(tmp_path, name, make, metadata, message):
    # Any attempt to write would fail on the missing folder instead.
    with pytest.raises((ValueError, TypeError), match=f"(?s){name}: .*{message}") as caught:
        save(tmp_path / "absent" / name, make(), metadata=metadata)
    assert isinstance(caught.value, Error)
    del caught


def test_a_loaded_file_is_saved_with_its_metadata(tmp_path):
    save(tmp_path / "a.safetensors", ARRAYS, metadata={"step": "7"})
    loaded = load(tmp_path / "a.safetensors")
    save(tmp_path / "b.safetensors", loaded)
    assert load(tmp_path / "b.safetensors").metadata == {"step": "7"}
    with pytest.raises(ValueError, match=r"pass metadata=\{\}"):
        save(tmp_path / "b.npz", loaded)
    save(tmp_path / "b.npz", loaded, metadata={})
    assert_same_bits(weight_in(load(tmp_path / "b.npz")), WEIGHT)


class Generated(Mapping):
    """Makes an array at each lookup, and notes how many were ever alive at once."""

    def __init__(self, lengths):
        self.lengths = iter(lengths)
        self.made = []
        self.most_alive = 0

    def __getitem__(self, name):
        array = np.full(next(self.lengths), ord(name))
        self.made.append(weakref.ref(array))
        self.most_alive = max(self.most_alive, sum(ref() is not None for ref in self.made))
        return array

    def __iter__(self):
        return iter("abc")

    def __len__(self):
        return 3


@pytest.mark.parametrize("suffix", NAMED)
def test_a_lazy_mapping_is_saved_one_tensor_at_a_time(tmp_path, suffix):
    arrays = Generated([1] * 6)
    save(tmp_path / f"x{suffix}", arrays)
    assert arrays.most_alive == 1
    assert [tensor.item() for tensor in load(tmp_path / f"x{suffix}").values()] == list(b"abc")
    with pytest.raises(ValueError, match="'b' changed"):
        save(tmp_path / f"x{suffix}", Generated([1, 1, 1, 1, 2]))


@pytest.mark.parametrize("suffix", NAMED)
def test_saving_leaves_variables_and_tapes_alone(tmp_path, suffix):
    weight = tfbuf.Variable([[1.0, 2.0], [3.0, 4.0]])
    with tfbuf.GradientTape() as tape, tfbuf.no_copy():
        before = tfbuf.stats()
        save(tmp_path / f"x{suffix}", {"w": weight, "column": weight[:, 0]})
        assert tfbuf.stats().snapshot_bytes == before.snapshot_bytes
        loss = (weight * load(tmp_path / f"x{suffix}")["w"]).sum()
    assert tape.gradient(loss, weight).tolist() == weight.tolist()
