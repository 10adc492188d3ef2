"""Sharded `.safetensors` models, whose shards the `safetensors` package has written."""

import json
import os
import shutil
import sys

import numpy as np
import pytest
import safetensors.numpy

import tfbuf
from tests.support.files import assert_same_bits, sample
from tests.support.native import run
from tfbuf.cli import main
from tfbuf.errors import DataLossError
from tfbuf.io import load, save

INDEX = "model.safetensors.index.json"
FIRST, SECOND = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))
ARRAYS = {"z": sample("float32"), "層": sample("int16", (4,)), "a": sample("uint8", ())}
WEIGHT_MAP = {"z": FIRST, "層": SECOND, "a": FIRST}


def write_model(folder, weight_map=WEIGHT_MAP, arrays=ARRAYS):
    for shard in set(weight_map.values()):
        held = {name: arrays[name] for name in weight_map if weight_map[name] == shard}
        safetensors.numpy.save_file(held, folder / shard, metadata={"format": "pt"})
    write_index(folder, weight_map)


def write_index(folder, weight_map):
    index = {"metadata": {"total_size": 69, "step": 7}, "weight_map": weight_map}
    (folder / INDEX).write_text(json.dumps(index))


@pytest.fixture
def model(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    write_model(folder)
    (folder / "config.json").write_text("{}")
    (folder / f"._{INDEX}").write_bytes(b"\0\5\26\7")
    return folder


def assert_whole(loaded):
    assert list(loaded) == list(ARRAYS)
    for name, array in ARRAYS.items():
        assert_same_bits(loaded[name], array)


def open_files():
    return len(os.listdir("/proc/self/fd"))


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("path", ["model", "model/", f"model/{INDEX}"])
def test_by_its_index_or_its_folder(model, monkeypatch, path, mmap):
    monkeypatch.chdir(model.parent)
    before = open_files()
    with tfbuf.no_copy(), load(path, mmap=mmap) as loaded:
        assert_whole(loaded)
        assert loaded["z"].readonly == mmap
        assert loaded.metadata == {"step": "7", "format": "pt"}
    assert open_files() <= before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_index_of_any_name_as_an_editor_saves_it(model, encoding):
    text = json.dumps({"weight_map": WEIGHT_MAP}, indent=2, ensure_ascii=False)
    (model / "parts").write_text(f"\n{text}\n", encoding, newline="\r\n")
    assert_whole(load(model / "parts"))


def test_a_download_cache_whose_files_are_all_links(model, tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for number, name in enumerate([INDEX, FIRST, SECOND]):
        (model / name).rename(model / str(number))
        (snapshot / name).symlink_to(f"../model/{number}")
    assert_whole(load(snapshot))


def test_shards_in_a_subfolder(tmp_path):
    (tmp_path / "parts").mkdir()
    write_model(tmp_path, {"z": "parts/1", "層": "./2", "a": "parts/1"})
    assert_whole(load(tmp_path))


def test_the_index_says_which_tensors_there_are(model):
    write_index(model, {"a": FIRST, "z": SECOND})
    loaded = load(model)
    assert list(loaded) == ["a", "z"]
    assert_same_bits(loaded["a"], ARRAYS["a"])
    with pytest.raises(DataLossError, match=f"tensor 'z'.*{SECOND}', which has no such tensor"):
        loaded["z"]


@pytest.mark.parametrize("name", ["../outside", "sub/../../outside", "{folder}/outside"])
def test_an_index_cannot_name_a_file_outside_its_folder(model, tmp_path, name):
    (model / "sub").mkdir()
    (model / FIRST).rename(tmp_path / "outside")
    write_index(model, {"層": SECOND, "z": name.format(folder=tmp_path)})
    with pytest.raises(ValueError, match="tensor 'z': an index cannot name a file outside"):
        load(model)


SPOILERS = {
    "No such file": lambda path: None,
    "truncated": lambda path: path.write_bytes((path.parent / FIRST).read_bytes()[:-1]),
    "git lfs pull": lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"),
    "not a regular file": os.mkfifo,
    "not a .safetensors file": lambda path: path.symlink_to(INDEX),
    "this is not a .safetensors": lambda path: path.symlink_to("."),
}


@pytest.mark.parametrize("message", SPOILERS)
def test_a_bad_shard_spoils_only_its_own_tensors(model, capsys, message):
    (model / SECOND).unlink()
    SPOILERS[message](model / SECOND)
    loaded = load(model)
    assert list(loaded) == list(ARRAYS)
    assert_same_bits(loaded["z"], ARRAYS["z"])
    with pytest.raises(tfbuf.errors.Error, match=f"tensor '層': .*{SECOND}: .*{message}"):
        loaded["層"]
    with pytest.raises(tfbuf.errors.Error, match=message):
        save(model / "copy.safetensors", loaded)

    assert main(["inspect", "--stats", str(model)]) == 1
    output, errors = capsys.readouterr()
    assert ("float32" in output, "unreadable" in output, message in errors) == (True, True, True)
    assert main(["convert", "--skip-unsupported", str(model), str(model / "copy.npz")]) == 1
    assert not list(model.glob("copy.*"))


def test_an_index_with_none_of_its_shards(tmp_path):
    write_index(tmp_path, WEIGHT_MAP)
    with pytest.raises(FileNotFoundError, match=FIRST):
        load(tmp_path)


BAD_INDEXES = {
    "no weight_map": '{"architectures": []}',
    "truncated or corrupt JSON": '{"weight_map": {"a": ',
    "JSON that starts with": '// by hand\n{"weight_map": {}}',
    "must be JSON objects": '{"weight_map": []}',
    "7 is not the name of a file": '{"weight_map": {"a": 7}}',
    "'' is not the name": '{"weight_map": {"a": ""}}',
    "x00' is not the name": r'{"weight_map": {"a": "\u0000"}}',
    "ud800' is not the name": r'{"weight_map": {"a": "\ud800"}}',
    "'a' appears twice": '{"weight_map": {"a": "1", "a": "2"}}',
    "while decoding a JSON array": '{"weight_map":' + "[" * 100_000,
}


@pytest.mark.parametrize("message", BAD_INDEXES)
def test_a_bad_index(model, message):
    (model / INDEX).write_text(BAD_INDEXES[message])
    with pytest.raises(ValueError, match=f"{INDEX}: .*{message}"):
        load(model)


def test_which_model_a_folder_stands_for(model):
    (model / "model.safetensors.index.fp16.json").write_text('{"weight_map": {}}')
    save(model / "consolidated.safetensors", {"other": 1})
    assert_whole(load(model))
    for rival in ("model.safetensors", "adapter.safetensors.index.json"):
        (model / rival).touch()
        with pytest.raises(ValueError, match=f"more than one model.*'{rival}'"):
            load(model)
        (model / rival).unlink()
    (model / INDEX).unlink()
    assert list(load(model)) == []
    for name in ("model.safetensors.index.fp16.json", SECOND):
        (model / name).unlink()
    with pytest.raises(FileNotFoundError, match=r"no \.safetensors\.index\.json"):
        load(model)
    (model / FIRST).unlink()
    assert list(load(model)) == ["other"]
    save(model / "ckpt.index", {"step": 1})
    assert list(load(model)) == ["step"]


@pytest.mark.parametrize("mmap", [False, True])
def test_more_shards_than_are_held_open(tmp_path, monkeypatch, mmap):
    arrays = {str(number): np.array([number]) for number in range(300)}
    write_model(tmp_path, {name: f"shard{int(name) // 3}" for name in arrays}, arrays)
    monkeypatch.chdir(tmp_path)
    before = open_files()
    loaded = load(".", mmap=mmap)
    assert open_files() - before <= 64
    monkeypatch.chdir("/")
    tensors = dict(loaded)
    assert [tensor.item() for tensor in tensors.values()] == list(range(300))
    assert open_files() - before <= 64 + 100 * mmap
    for shard in ("shard0", "shard99"):
        # Another file of the same size and time.
        shutil.copy2(tmp_path / shard, tmp_path / "new")
        (tmp_path / "new").rename(tmp_path / shard)
    assert loaded["0"].item() == 0
    with pytest.raises(DataLossError, match="has changed"):
        loaded["299"]


def test_the_commands(model, tmp_path, capsys):
    assert main(["inspect", "--json", str(model)]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["format"] == "safetensors"
    assert [(row["name"], row["nbytes"]) for row in report["tensors"]] == [
        (name, array.nbytes) for name, array in ARRAYS.items()
    ]
    assert main(["convert", str(model / INDEX), str(tmp_path / "whole.safetensors")]) == 0
    for name, array in safetensors.numpy.load_file(tmp_path / "whole.safetensors").items():
        assert_same_bits(array, ARRAYS[name])
    assert_whole(load(tmp_path / "whole.safetensors"))
    assert main(["convert", str(model), str(model / FIRST)]) == 1
    assert "a shard of the source" in capsys.readouterr().err


def test_names_that_the_locale_cannot_print(model):
    ascii_locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert "\\u5c64" in run(sys.executable, "-m", "tfbuf", "inspect", model, **ascii_locale)
