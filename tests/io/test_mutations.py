"""Damaged files give an error of ours that names the file, and allocate no more than they hold."""

import io
import os
import random
import re
import zipfile
from collections.abc import Mapping

import numpy as np
import pytest

from tests.support.files import WRITERS, assert_same_bits, safetensors_bytes, sample, written
from tfbuf.errors import Error
from tfbuf.io import load

# NumPy's parser warns of headers that look like Python 2's, and of old names for dtypes.
pytestmark = pytest.mark.filterwarnings("ignore")

ROUNDS = int(os.environ.get("TFBUF_MUTATIONS", "1000"))
ARRAYS = {"w": sample("float32", (3, 2)).T, "é": sample("int16", (5,)), "none": np.zeros((0, 2))}
NUMBERS = [0, 1, 255, 0xFFFF, (1 << 31) - 1, (1 << 32) - 1, 1 << 62, (1 << 64) - 1]
TOKENS = [
    *(str(number).encode() for number in [*NUMBERS, -1, 1.5, 10**30]),
    *b"null true True None [] {} () [[1]] '' NaN 1e999 '|O' '>U1' '<U1' 'S0'".split(),
    *b"'S4' '>c8' 'T' '(2,)f2' [('a','f4')] ('f4',()) '|V4' '<M8'".split(),
    *b""" "F4" "BOOL" "\\ud800" "__metadata__" """.split(),
]
TOKEN = re.compile(rb"""\d+|'[^']*'|"[^"]*"|True|False|\[[\d,]*\]""")


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(data) or 1)
        width = rng.choice([1, 2, 4, 8])
        match rng.randrange(6):
            case 0:
                del data[start : start + width]
            case 1:
                data[start:start] = rng.randbytes(width)
            case 2 | 3:
                data[start : start + width] = rng.choice(NUMBERS).to_bytes(8, "little")[:width]
            case _ if data:
                data[start] ^= 1 << rng.randrange(8)
    return bytes(data)


def with_another_token(text, rng):
    token = rng.choice(list(TOKEN.finditer(text)))
    return text[: token.start()] + rng.choice(TOKENS) + text[token.end() :]


def with_another_header(data, suffix, rng):
    """Keeps the lengths and checksums right, to reach the checks behind them."""
    if suffix == ".safetensors":
        end = 8 + int.from_bytes(data[:8], "little")
        return safetensors_bytes(with_another_token(data[8:end], rng), data[end:])
    if suffix == ".npy":
        end = 10 + int.from_bytes(data[8:10], "little")
        text = with_another_token(data[10:end], rng)
        return data[:8] + len(text).to_bytes(2, "little") + text + data[end:]
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(result, "w") as new:
        first, *others = old.infolist()
        for info in others:
            new.writestr(info, old.read(info))
        new.writestr(first, with_another_header(old.read(first), ".npy", rng))
    return result.getvalue()


def read_all(path, data, mmap):
    """The tensors, or None if the file is refused."""
    path.unlink()
    path.write_bytes(data)
    try:
        loaded = load(path, mmap=mmap)
        tensors = dict(loaded) if isinstance(loaded, Mapping) else {"w": loaded}
    except Error as error:
        assert str(error).startswith(str(path)), data
        assert not isinstance(error, MemoryError), data
        return None
    assert sum(tensor.size for tensor in tensors.values()) <= len(data), data
    return tensors


@pytest.mark.parametrize("suffix", WRITERS)
def test_damaged_bytes(tmp_path, suffix):
    path = written(tmp_path, suffix, ARRAYS)
    original, rng, refused = path.read_bytes(), random.Random(suffix), 0
    for turn in range(ROUNDS):
        tensors = read_all(path, mutated(original, rng), mmap=turn % 2 == 0)
        refused += tensors is None
        if tensors is not None and suffix.endswith(".npz"):  # which has checksums
            assert list(tensors) == list(ARRAYS)
            for name, tensor in tensors.items():
                assert_same_bits(tensor, ARRAYS[name])
    assert ROUNDS / 2 < refused < ROUNDS


@pytest.mark.parametrize("suffix", WRITERS)
def test_false_headers(tmp_path, suffix):
    path = written(tmp_path, suffix, ARRAYS)
    original, rng, refused = path.read_bytes(), random.Random(suffix), 0
    for turn in range(ROUNDS // 2):
        data = with_another_header(original, suffix, rng)
        refused += read_all(path, data, mmap=turn % 2 == 0) is None
    assert ROUNDS / 4 < refused < ROUNDS // 2
