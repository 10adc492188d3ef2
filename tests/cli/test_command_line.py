"""`tfbuf inspect` and `tfbuf convert`."""

import json
import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress
from itertools import pairwise

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import tfbuf
from tests.support.files import NUMPY_DTYPES, assert_same_bits, safetensors_bytes, sample, written
from tfbuf.cli import convert, main
from tfbuf.cli._statistics import statistics_of
from tfbuf.io import load, save

ARRAYS = {"層/w": np.array([[1, np.nan], [-2, 7]], "float32"), "step": np.array(2**60 + 1)}
NARROW_DTYPES = [name for name in dir(tfbuf) if re.fullmatch(r"float[48]_.*|u?int[24]", name)]
COMMAND = [sys.executable, "-m", "tfbuf"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main([*map(str, arguments)]), *capsys.readouterr())


def test_the_table(run):
    save("x.safetensors", ARRAYS, metadata={"format": "pt"})
    assert run("inspect", "x.safetensors") == (
        0,
        "name  dtype    shape   size\n"
        "層/w  float32  (2, 2)  16 B\n"
        "step  int64    ()       8 B\n"
        "2 tensors, 24 B\n"
        "metadata format: pt\n",
        "",
    )
    rows = [line.split()[-4:] for line in run("inspect", "--stats", "x.safetensors")[1].split("\n")]
    assert rows[:2] == [["min", "max", "mean", "nans"], ["-2", "7", "2", "1"]]
    assert rows[2][0] == str(2**60 + 1)


def test_json_is_strict(run):
    np.savez("x.npz", far=[-np.inf, np.inf], none=np.zeros(0), odd=np.array([None]), text=["a"])
    status, output, _ = run("inspect", "--json", "--stats", "x.npz")
    report = json.loads(output, parse_constant=pytest.fail)
    assert (status, report["format"], report["metadata"]) == (0, "npz", {})
    assert list(report["tensors"][0]) == [
        *("name", "dtype", "shape", "nbytes"),
        *("min", "max", "mean", "nans"),
    ]
    assert [list(tensor.values()) for tensor in report["tensors"]] == [
        ["far", "float64", [2], 16, "-inf", "inf", "nan", 0],
        ["none", "float64", [0], 0, None, None, None, 0],
        ["odd", "object", [1], 8, None, None, None, None],
        ["text", "string", [1], 4, None, None, None, None],
    ]


@pytest.mark.parametrize("dtype", [*NUMPY_DTYPES, "bfloat16"])
def test_statistics_match_numpy(dtype):
    array = (np.random.default_rng(0).random((300, 500)) * 100).astype(dtype).T
    if array.dtype.kind not in "biu":
        array[::7, 3] = np.nan
    wide = np.abs(array).astype("float64")
    expected = np.nanmin(wide), np.nanmax(wide), np.nanmean(wide), np.isnan(wide).sum()
    assert statistics_of(tfbuf.asarray(array)) == pytest.approx(expected)


def test_the_mean_of_huge_values_is_finite():
    assert statistics_of(tfbuf.asarray([1.5e308] * 4)).mean == 1.5e308


@pytest.mark.parametrize("name", NARROW_DTYPES)
def test_statistics_of_each_narrow_value(name):
    for code in range(256):
        tensor = tfbuf.from_buffer(bytes([code]), name)
        expected = tensor.numpy().astype("float64").item()
        assert statistics_of(tensor).min == (None if np.isnan(expected) else expected)


def test_listing_reads_no_data(run, tmp_path):
    path = written(tmp_path, ".npz", {"w": np.frombuffer(b"mark", "u1")})
    path.write_bytes(path.read_bytes().replace(b"mark", b"dark"))
    assert run("inspect", path)[0] == 0
    assert run("inspect", "--stats", path) == (
        1,
        "",
        f"tfbuf: {path}: tensor 'w': corrupt: its checksum does not match\n",
    )


def test_control_characters_are_escaped(run, tmp_path):
    nasty = "a\x1b[2J\n\x9b\u202e\ud800"
    entry = {"dtype": nasty, "shape": [], "data_offsets": [0, 0]}
    header = {nasty: entry, "__metadata__": {nasty: nasty}}
    (tmp_path / "x\r").write_bytes(safetensors_bytes(header))
    for arguments in (["inspect"], ["inspect", "--json"], ["convert"]):
        _, output, errors = run(*arguments, "x\r", *(["y.npz"] if "convert" in arguments else []))
        assert (output + errors).replace("\n", "").isprintable()
        assert "[2J\\n" in output + errors
    assert json.loads(run("inspect", "--json", "x\r")[1])["tensors"][0]["name"] == nasty


def test_a_chain_of_conversions(run):
    array = sample("float32").T
    np.save("weights.npy", array.astype(">f4"))
    names = ["weights.npy", "a.npz", "a.npz", "b.safetensors", "c.index", "c.npz", "d.npy"]
    for source, target in pairwise(names):
        assert run("convert", source, target) == (0, f"{target}: 1 tensor, 60 B\n", "")
    assert_same_bits(safetensors.numpy.load_file("b.safetensors")["weights"], array)
    assert_same_bits(np.load("d.npy"), array)


def test_convert_says_what_the_target_cannot_hold(run):
    arrays = {**ARRAYS, "half": np.ones(2, ml_dtypes.bfloat16)}
    save("x.safetensors", arrays, metadata={"format": "pt"})
    status, _, errors = run("convert", "x.safetensors", "y.npz")
    assert (status, errors.count("\n"), os.listdir()) == (1, 1, ["x.safetensors"])
    assert "'half': .npz cannot hold dtype bfloat16" in errors
    assert "(and 1 more); --skip-unsupported" in errors
    status, _, errors = run("convert", "--skip-unsupported", "x.safetensors", "y.npz")
    tensor, metadata = errors.splitlines()
    assert (status, "'half'" in tensor, "hold metadata" in metadata) == (0, True, True)
    assert list(load("y.npz")) == list(ARRAYS)
    assert run("convert", "x.safetensors", "y.safetensors")[0] == 0
    assert load("y.safetensors").metadata == {"format": "pt"}


def test_skipping_never_drops_tensors_from_the_source_itself(run):
    np.savez("x.npz", plain=[1], text=["a"])
    os.symlink("x.npz", "link.npz")
    status, _, errors = run("convert", "--skip-unsupported", "x.npz", "link.npz")
    assert (status, "the source" in errors, list(load("x.npz"))) == (1, True, ["plain", "text"])


@pytest.mark.parametrize("source", ["x", ".", "x.data-00000-of-00001"])
def test_a_checkpoint_is_the_source_however_it_is_named(run, monkeypatch, source):
    save("x.index", ARRAYS)
    monkeypatch.setattr(convert, "tensor_refusal", lambda format, name, info: "a dtype we lack")
    assert run("convert", "--skip-unsupported", source, "x.index")[0] == 1
    assert set(load("x")) == set(ARRAYS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("text", ["{}", "{}\r\n", "# by hand\r{}\r"])
def test_a_checkpoint_file_as_an_editor_saves_it(run, tmp_path, encoding, text):
    for step in (1, 2):
        save(f"é-{step}.index", {f"step{step}": 0})
    line = 'model_checkpoint_path: "é-1"'
    (tmp_path / "checkpoint").write_bytes(text.format(line).encode(encoding))
    assert json.loads(run("inspect", "--json", ".")[1])["tensors"][0]["name"] == "step1"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "absent"], "absent: No such file"),
        (["inspect", "."], "directory"),
        (["convert", "x.npz", "y.txt"], "y.txt: the suffix"),
        (["convert", "x.npz", "y.npy"], "holds one tensor, not 2"),
        (["convert", "x.npz", "absent/y.npz"], "absent/y.npz: No such file"),
    ],
)
def test_an_error_is_one_line(run, arguments, message):
    save("x.npz", ARRAYS)
    status, output, errors = run(*arguments)
    assert (status, output, errors.count("\n")) == (1, "", 1)
    assert errors.startswith("tfbuf: ")
    assert message in errors


def test_a_closed_pipe_and_an_ascii_terminal(tmp_path):
    command = [*COMMAND, "inspect", written(tmp_path, ".npz", ARRAYS)]
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")
    output = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert b"\\u5c64/w" in output


def test_a_terminal_shows_progress(tmp_path):
    source = written(tmp_path, ".npz", {"a\x1b[2J": np.ones(9), "long" * 20: np.ones(9)})
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 60))
    command = [*COMMAND, "convert", source, tmp_path / "y.safetensors"]
    subprocess.run(command, stderr=terminal, check=True, env={**os.environ, "TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # which is how a terminal ends
        while data := os.read(screen, 4096):
            shown += data
    os.close(screen)
    first, second, wiped = shown.decode().replace("\x1b[K", "").split("\r")[1:]
    assert (first[:4], second[:4], len(second), wiped) == ("  0%", " 50%", 59, "")
    assert first.endswith("a\\x1b[2J")
