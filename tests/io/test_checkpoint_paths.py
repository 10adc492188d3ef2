"""`load` finds a checkpoint from whichever path a user has."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.checkpoints import GRID, SAMPLE, assert_holds, assert_same, sample
from tfbuf import errors
from tfbuf.io import load, save


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("run", "model/variables", "lone", "links"):
        Path(folder).mkdir(parents=True)
    for prefix in ("run/é.ckpt-2", "model/variables/variables", "lone/c"):
        sample(shards=2).write(prefix)
    save("run/other.index", {"x": GRID})
    Path("run/é.ckpt-2.meta").write_bytes(b"\n graph")
    Path("model/saved_model.pb").write_bytes(b"\x08\x01")
    name_latest(r'"\303\251.ckpt-2"')


def name_latest(quoted):
    lines = f'all_model_checkpoint_paths: "other"\nmodel_checkpoint_path: {quoted}\n'
    Path("run/checkpoint").write_text(lines, encoding="utf-8")


@pytest.mark.parametrize(
    "path",
    [
        "run/é.ckpt-2",
        "run/é.ckpt-2.index",
        "run/é.ckpt-2.data-00000-of-00002",
        "run/é.ckpt-2.data-00001-of-00002",
        "run/é.ckpt-2.meta",
        "run",
        "run/",
        "run/checkpoint",
        "model",
        "model/saved_model.pb",
        "model/variables",
        "lone",
    ],
)
def test_each_path(path):
    assert_holds(load(path), SAMPLE)
    assert_holds(load(Path(path).absolute()), SAMPLE)


@pytest.mark.parametrize(
    "quoted",
    ['"é.ckpt-2"', "'../lone/c'", '"{}/lone/c"', '"/moved/é.ckpt-2"', r'"C:\\run\\é.ckpt-2"'],
)
def test_what_the_checkpoint_file_may_name(quoted, tmp_path):
    name_latest(quoted.format(tmp_path))
    assert_holds(load("run"), SAMPLE)


@pytest.mark.parametrize("name", ["c.INDEX", "c.npz", "c"])
def test_an_index_with_another_suffix(name):
    assert_holds(load(Path("lone/c.index").rename(f"lone/{name}")), SAMPLE)


def test_links_to_the_index_alone_or_to_every_file():
    Path("links/best.index").symlink_to("../lone/c.index")
    assert_holds(load("links/best"), SAMPLE)
    for number, file in enumerate(list(Path("lone").iterdir())):
        Path("links", file.name).symlink_to(file.rename(f"blob{number}").absolute())
    assert_holds(load("links/c"), SAMPLE)


def test_one_format_inside_another_is_not_mistaken():
    index = np.frombuffer(Path("lone/c.index").read_bytes(), np.uint8)
    save("index.npy", index)
    assert_same(load("index.npy"), index)
    npy = np.frombuffer(Path("index.npy").read_bytes(), np.uint8)
    save("c.index", {"x": npy})
    assert_same(load("c.data-00000-of-00001")["x"], npy)


@pytest.mark.parametrize("suffix", [".npz", ".safetensors"])
def test_a_data_files_name_alone_makes_no_checkpoint(suffix):
    save(f"x{suffix}", {"x": GRID})
    assert_same(load(Path(f"x{suffix}").rename("x.data-00000-of-00001"))["x"], GRID)


def test_what_is_missing_is_named():
    for index in ("lone/c.index", "model/variables/variables.index", "run/é.ckpt-2.index"):
        Path(index).unlink()
    for path, message in {
        "lone/c": r"lone/c\.index",
        "lone/c.data-00000-of-00002": r"lone/c\.index",
        "lone/absent": "lone/absent",
        "absent/c": "absent/c",
        "model": r"variables\.index: .* has no variables",
        "run": "run/checkpoint: it names the checkpoint 'é.ckpt-2'",
    }.items():
        with pytest.raises(FileNotFoundError, match=message):
            load(path)


@pytest.mark.parametrize("quoted", ["", '""', r'"\x"', r'"a\000"', '"open'])
def test_a_corrupt_checkpoint_file(quoted):
    name_latest(quoted)
    with pytest.raises(errors.DataLossError, match="run/checkpoint: corrupt"):
        load("run")


def test_no_guess_among_several():
    Path("run/checkpoint").unlink()
    with pytest.raises(ValueError, match="run: it holds 2 checkpoints"):
        load("run")
