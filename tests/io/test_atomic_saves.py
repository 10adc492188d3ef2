"""A save replaces the old file whole, or leaves it whole."""

import errno
import os
import signal
import stat
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest

from tests.support.files import assert_same_bits, sample
from tfbuf.errors import Error
from tfbuf.io import _atomic, load, save

SUFFIXES = [".npy", ".npz", ".safetensors"]
OLD, NEW = sample("float32", (50, 50)), sample("int16", (7,))

SAVE_A_MEGABYTE = """
import os, sys, numpy, tfbuf
path, array = sys.argv[1], numpy.ones(1 << 17)
{prepare}
try:
    tfbuf.io.save(path, array if path.endswith(".npy") else dict(x=array))
except tfbuf.errors.ResourceExhaustedError as error:
    print(error.errno, isinstance(error, OSError), error)
"""
# To a writer, a limit on the size of files is a disk that fills.
LIMIT_FILE_SIZE = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"


def save_one(path, array):
    save(path, array if path.suffix == ".npy" else {"x": array})


def load_one(path, **options):
    loaded = load(path, **options)
    return loaded if path.suffix == ".npy" else loaded["x"]


@pytest.fixture(params=SUFFIXES)
def path(request, tmp_path):
    path = tmp_path / f"x{request.param}"
    save_one(path, OLD)
    return path


@pytest.fixture(params=["unnamed", "named"])
def each_kind_of_temporary(request, monkeypatch):
    if request.param == "named":
        monkeypatch.setattr(_atomic, "_open_unnamed", lambda folder, mode: None)


# The second leaves room for all but the last buffered bytes.
@pytest.mark.parametrize("room", [100_000, (1 << 20) + 20])
def test_a_full_disk(path, room, run_python):
    output = run_python(SAVE_A_MEGABYTE.format(prepare=LIMIT_FILE_SIZE.format(room)), path)
    assert output == f"{errno.EFBIG} True {path}: File too large\n"
    assert_same_bits(load_one(path), OLD)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(
    ("prepare", "ending"),
    [
        (
            f"import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); "
            f"{LIMIT_FILE_SIZE.format(100_000)}; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))",
            signal.SIGXFSZ,
        ),
        ("os.replace = lambda *paths: os.kill(os.getpid(), 9)", signal.SIGKILL),
    ],
    ids=["while writing", "before the rename"],
)
def test_a_killed_process(path, prepare, ending):
    command = [sys.executable, "-c", SAVE_A_MEGABYTE.format(prepare=prepare), path]
    assert subprocess.run(command).returncode == -ending
    assert_same_bits(load_one(path), OLD)
    save_one(path, NEW)
    assert_same_bits(load_one(path), NEW)


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
@pytest.mark.usefixtures("each_kind_of_temporary")
def test_a_late_failure_leaves_nothing_behind(path, monkeypatch, step, error):
    def fail(*arguments):
        raise type(error)(*error.args)

    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(error)):
        save_one(path, NEW)
    assert_same_bits(load_one(path), OLD)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("mmap", [False, True])
def test_saving_over_the_source(path, mmap):
    loaded = load(path, mmap=mmap)
    save(path, loaded)
    assert_same_bits(load_one(path), OLD)
    save_one(path, NEW)
    assert_same_bits(loaded if path.suffix == ".npy" else loaded["x"], OLD)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
@pytest.mark.usefixtures("each_kind_of_temporary")
def test_permissions_are_kept(path, mode):
    path.chmod(mode)
    owner = (12, 34) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(path, *owner)
    save_one(path, NEW)
    status = path.stat()
    assert (stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid)) == (mode, owner)
    assert os.listdir(path.parent) == [path.name]


def test_a_group_that_cannot_be_kept_passes_no_rights_on(tmp_path, monkeypatch):
    path = tmp_path / "x.npy"
    save(path, OLD)
    path.chmod(0o664)
    fields = list(path.stat())
    fields[stat.ST_GID] += 1
    monkeypatch.setattr(os, "fstat", lambda descriptor: os.stat_result(fields))
    save(path, NEW)
    assert stat.S_IMODE(path.stat().st_mode) == 0o644


def test_a_tensor_that_changes_meanwhile_still_matches_its_checksum(tmp_path, monkeypatch):
    array = np.zeros(100_000)

    def checksum_and_change(data, start=0):
        checksum = zlib.crc32(data, start)
        array[:] += 1
        return checksum

    monkeypatch.setattr(zipfile, "crc32", checksum_and_change)
    save(tmp_path / "x.npz", {"x": array})
    assert 0 < load(tmp_path / "x.npz")["x"][0] < array[0]


@pytest.mark.usefixtures("each_kind_of_temporary")
def test_a_new_file_follows_the_umask(tmp_path):
    previous = os.umask(0o027)
    try:
        save(tmp_path / "x.npy", NEW)
    finally:
        os.umask(previous)
    assert stat.S_IMODE((tmp_path / "x.npy").stat().st_mode) == 0o640


@pytest.mark.parametrize("dangling", [False, True])
def test_links_are_followed(path, dangling):
    link = path.parent / "links" / path.name
    link.parent.mkdir()
    link.symlink_to(f"../{path.name}")
    if dangling:
        path.unlink()
    save_one(link, NEW)
    assert link.is_symlink()
    assert_same_bits(load_one(path), NEW)


def test_the_longest_name_and_a_relative_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("x" * 251 + ".npy", NEW)
    assert_same_bits(np.load("x" * 251 + ".npy"), NEW)


def test_a_read_only_file_is_not_replaced(path, monkeypatch):
    path.chmod(0o444)
    if os.geteuid() == 0:  # who may write anything
        monkeypatch.setattr(os, "access", lambda *arguments, **options: False)
    with pytest.raises(PermissionError, match=path.name):
        save_one(path, NEW)
    assert_same_bits(load_one(path), OLD)


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: os.symlink(path, path)])
def test_only_regular_files_are_replaced(tmp_path, make):
    make(tmp_path / "x.npy")
    with pytest.raises(Error, match=r"x\.npy"):
        save(tmp_path / "x.npy", NEW)
    assert not (tmp_path / "x.npy").is_file()


def test_a_missing_folder_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/x\.npy"):
        save(tmp_path / "absent" / "x.npy", NEW)
