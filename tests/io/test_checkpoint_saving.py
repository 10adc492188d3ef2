"""Saving checkpoints: the old one stays whole until the new one is."""

import errno
import os
import signal
import stat
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfbuf
from tests.support import native
from tests.support.checkpoints import GRID, SAMPLE, assert_holds, examples, sample
from tfbuf.io import _checkpoint_writer, load, save
from tfbuf_ext.bindings.io.checkpoint_strings import write_strings

NEW = {"x": GRID}
SAVE = """
import os, resource, signal, sys, numpy, tfbuf
{}
try:
    tfbuf.io.save(sys.argv[1], dict(x=numpy.ones(1 << 17)))
except tfbuf.errors.ResourceExhaustedError as error:
    print(error)
"""
# To a writer, a limit on the size of files is a disk that fills.
FILL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
KILL_AT_CALL = """
def counted(*arguments, real=os.{0}, calls=[]):
    calls.append(1)
    return os.kill(os.getpid(), 9) if len(calls) == {1} else real(*arguments)
os.{0} = counted
"""


@pytest.fixture
def index(tmp_path):
    sample().write(tmp_path / "c")
    return tmp_path / "c.index"


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("mmap", [False, True])
def test_round_trip(tmp_path, mmap):
    arrays = {"é/ünï ✓": GRID, "large": np.arange(700_000).reshape(700, 1000).T}
    for name, array in examples().items():
        views = (array, array.T, array[:0], array[0, 0, ...])
        arrays |= {f"{name}/{number}": view for number, view in enumerate(views)}
    save(tmp_path / "c.index", arrays)
    file = load(tmp_path / "c", mmap=mmap)
    assert_holds(file, arrays)
    assert all(tensor.is_aligned for tensor in file.values())


@pytest.mark.parametrize("count", [0, 8000])
def test_no_tensors_and_several_blocks_of_them(tmp_path, count):
    arrays = {f"{number}/a/long/name/for/a/tensor": np.int32(number) for number in range(count)}
    save(tmp_path / "c.index", arrays)
    assert_holds(load(tmp_path / "c"), arrays)


def test_each_save_takes_a_free_shard_count_and_removes_only_its_own_old_files(index):
    others = ["c-1.data-00000-of-00001", "c.data-00000-of-00001.bak", "c.meta"]
    for name in others:
        index.with_name(name).touch()
    for shards in (["00000-of-00002", "00001-of-00002"], ["00000-of-00001"]):
        save(index, NEW)
        ours = ["c.index", *(f"c.data-{shard}" for shard in shards)]
        assert names_in(index.parent) == sorted(others + ours)
        assert_holds(load(index), NEW)


@pytest.mark.parametrize("mmap", [False, True])
def test_saving_over_the_source(index, mmap):
    source = load(index, mmap=mmap)
    for _ in range(2):
        save(index, source)
        assert_holds(load(index), SAMPLE)
    save(index, NEW)
    assert_holds(source, SAMPLE)


def test_a_full_disk(index):
    before = names_in(index.parent)
    output = native.run(sys.executable, "-c", SAVE.format(FILL_DISK), index)
    assert output.startswith(str(index.with_suffix(""))) and "File too large" in output
    assert names_in(index.parent) == before
    assert_holds(load(index), SAMPLE)


@pytest.mark.parametrize(
    ("call", "number"), [("fsync", 1), ("replace", 2), ("replace", 3), ("unlink", 1)]
)
def test_a_killed_save(index, call, number):
    script = SAVE.format(KILL_AT_CALL.format(call, number))
    assert subprocess.run([sys.executable, "-c", script, index]).returncode == -signal.SIGKILL
    assert_holds(load(index), {"x": np.ones(1 << 17)} if call == "unlink" else SAMPLE)
    save(index, NEW)
    assert_holds(load(index), NEW)
    assert len({name[-5:] for name in names_in(index.parent) if ".data-" in name}) == 1


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
@pytest.mark.parametrize("renamed", [False, True])
def test_a_failure_at_the_last_rename(index, monkeypatch, error, renamed):
    def replace(source, target, real=os.replace):
        if renamed or not target.endswith(".index"):
            real(source, target)
        if target.endswith(".index"):
            raise type(error)(*error.args)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(type(error)):
        save(index, NEW)
    assert_holds(load(index), NEW if renamed else SAMPLE)
    assert len(names_in(index.parent)) == (3 if renamed else 2)


def test_a_corrupt_source_leaves_the_target_whole(index, tmp_path):
    prefix = sample().write(tmp_path / "source")
    os.truncate(f"{prefix}.data-00000-of-00001", 100)
    with pytest.raises(tfbuf.errors.DataLossError, match=r"source\.data"):
        save(index, load(prefix))
    assert_holds(load(index), SAMPLE)


def test_saves_at_once_take_turns(index):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: save(index, {"x": np.full(9999, number)}), range(12)))
    assert len(set(load(index)["x"].tolist())) == 1
    assert len(names_in(index.parent)) == 2


def test_a_tensor_that_changes_during_the_save_still_loads(index, monkeypatch):
    array = np.zeros(10)

    def checksum_and_change(*arguments, real=_checkpoint_writer.crc32c):
        crc = real(*arguments)
        array[:] += 1
        return crc

    monkeypatch.setattr(_checkpoint_writer, "crc32c", checksum_and_change)
    save(index, {"x": array})
    assert_holds(load(index), {"x": np.zeros(10)})


def test_one_tensor_is_held_at_a_time(tmp_path, monkeypatch):
    size = 4 << 20
    save(tmp_path / "a.index", {name: np.zeros(size, np.uint8) for name in "wxyz"})
    source, live = load(tmp_path / "a"), []

    def read(name, real=source._source.read):
        live.append(tfbuf.stats().live_bytes)
        return real(name)

    monkeypatch.setattr(source._source, "read", read)
    tracemalloc.start()
    save(tmp_path / "b.index", source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert live == live[:1] * 4 and peak < size


def test_permissions_are_kept(index):
    for path in index.parent.iterdir():
        path.chmod(0o640)
    save(index, NEW)
    assert {stat.S_IMODE(path.stat().st_mode) for path in index.parent.iterdir()} == {0o640}


def test_links(index):
    link = index.with_name("best.index")
    link.symlink_to(index)
    save(link, NEW)
    assert link.is_symlink()
    assert_holds(load(index), NEW)
    for data in list(index.parent.glob("c.data*")):
        data.with_stem("best").symlink_to(data)
    with pytest.raises(ValueError, match="files are links"):
        save(link, SAMPLE)
    assert_holds(load(link), NEW)


@pytest.mark.parametrize(
    ("name", "tensors", "options", "message"),
    [
        ("c.index", {"": GRID}, {}, "an empty name"),
        ("c.index", {"\0a": GRID}, {}, "a name with a NUL"),
        ("c.index", NEW, {"metadata": {"a": "b"}}, "cannot hold metadata"),
        ("c.INDEX", NEW, {}, "in lower case"),
    ],
)
def test_refusals_come_before_any_writing(tmp_path, name, tensors, options, message):
    with pytest.raises(ValueError, match=message):
        save(tmp_path / name, tensors, **options)
    assert names_in(tmp_path) == []


def test_a_missing_folder_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/c\.index"):
        save(tmp_path / "absent" / "c.index", NEW)


@pytest.mark.parametrize("changed", [0, 1])
def test_strings_that_change_as_they_are_written_are_refused(changed):
    tensor = tfbuf.asarray([b"x" * 200_000, b"y"])
    with pytest.raises(ValueError, match="changed while it was being saved"):
        write_strings(tensor, lambda _: tensor.__setitem__(changed, tfbuf.asarray(b"other")))
