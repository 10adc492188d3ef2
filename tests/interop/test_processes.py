"""pickle, copy, multiprocessing, and memory that processes share."""

import copy
import gc
import mmap
import multiprocessing
import operator
import pickle
import subprocess
import sys
import weakref
from multiprocessing import shared_memory

import numpy as np
import pytest

import tfbuf
from tests.support.frameworks import LAYOUTS, sample
from tfbuf_ext.bindings.base.dtypes import all_dtypes

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)


class Named(tfbuf.Variable):
    def __init__(self, value, tags):
        super().__init__(value)
        self.tags = tags


def out_of_band(value):
    buffers = []
    data = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=buffers)


ROUND_TRIPS = [lambda x, p=p: pickle.loads(pickle.dumps(x, p)) for p in PROTOCOLS] + [out_of_band]


@pytest.mark.parametrize("round_trip", ROUND_TRIPS)
def test_every_layout(round_trip):
    for layout in LAYOUTS.values():
        array = layout(sample("float32"))
        loaded = round_trip(tfbuf.asarray(array))
        assert (type(loaded), loaded.readonly) == (tfbuf.Tensor, not array.flags.writeable)
        np.testing.assert_array_equal(loaded.numpy(), array, strict=True)


@pytest.mark.parametrize("round_trip", ROUND_TRIPS)
def test_every_dtype_and_kind(round_trip):
    for dtype in set(all_dtypes()) - {tfbuf.string}:
        raw = b"\1\0\0" * dtype.itemsize
        loaded = round_trip(tfbuf.from_buffer(raw, dtype))
        assert (loaded.dtype, loaded.bitcast("uint8").numpy().tobytes()) == (dtype, raw)
    words = tfbuf.asarray([[b"a\0", b""], [b"\xff" * 50, "é"]])
    for strings in (words, words.T, words[0, 0], words[:0]):
        loaded = round_trip(strings)
        assert (loaded.shape, loaded.tolist()) == (strings.shape, strings.tolist())
    for data in (b"abc", bytearray(b"abc"), b""):
        loaded = round_trip(tfbuf.Buffer(data))
        assert (type(loaded), bytes(loaded)) == (tfbuf.Buffer, data)
        assert loaded.readonly == isinstance(data, bytes)
    assert round_trip(tfbuf.zeros((1,) * 254)).ndim == 254


@pytest.mark.parametrize("round_trip", [*ROUND_TRIPS, copy.copy, copy.deepcopy])
@pytest.mark.parametrize("make", [tfbuf.Variable, lambda value: Named(value, ["bias"])])
def test_a_variable_stays_one(round_trip, make):
    original = make([1.0, 2.0])
    loaded = round_trip(original)
    assert type(loaded) is type(original)
    assert getattr(loaded, "tags", None) == getattr(original, "tags", None)
    with tfbuf.GradientTape() as tape:
        y = (loaded.assign_add(1.0) ** 2).sum()
    assert tape.gradient(y, loaded).tolist() == [4, 6]


def test_a_variable_loaded_from_read_only_bytes_is_writable():
    buffers = []
    data = pickle.dumps(tfbuf.Variable([1.0]), 5, buffer_callback=buffers.append)
    assert pickle.loads(data, buffers=[bytes(buffers[0])]).assign_add(1.0).tolist() == [2]


@pytest.mark.parametrize(
    "make", [tfbuf.asarray, tfbuf.Variable, tfbuf.Buffer, lambda a: tfbuf.asarray(a)[100:]]
)
def test_out_of_band_copies_nothing(make):
    value = make(np.ones(1000))
    with tfbuf.no_copy():
        assert out_of_band(value).data_ptr() == value.data_ptr()
    assert len(pickle.dumps(value, 5, buffer_callback=lambda buffer: None)) < 120


def test_a_write_to_an_out_of_band_buffer_cannot_change_a_gradient():
    x = tfbuf.Variable([3.0])
    with tfbuf.GradientTape() as tape:
        y = x * x
    out_of_band(x).numpy()[0] = 0
    assert tape.gradient(y, x).tolist() == [6]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_view_pickles_only_its_own_elements(protocol):
    whole = tfbuf.asarray(np.arange(100_000))
    for view in (whole[5:7], whole[::50_000]):
        assert len(pickle.dumps(view, protocol)) < 400
    with tfbuf.no_copy(), pytest.raises(tfbuf.errors.CopyError):
        pickle.dumps(whole[::2], protocol)


# Never change these: users have such bytes on disk.
STORED = [
    (
        b"ctfbuf\n_unpickle\n(K\x01X\x06\0\0\0TensorX\x05\0\0\0int16K\x01K\x02\x86"
        b"C\x04\x01\0\xfe\xfftR.",
        (tfbuf.Tensor, [[1, -2]]),
    ),
    (
        b"\x80\x05\x8c\x05tfbuf\x8c\x09_unpickle\x93(K\x01\x8c\x08Variable\x8c\x07float32)"
        b"\x96\x04\0\0\0\0\0\0\0\0\0\xc0?tR.",
        (tfbuf.Variable, 1.5),
    ),
    (
        b"\x80\x04\x8c\x05tfbuf\x8c\x09_unpickle\x93(K\x01\x8c\x06Tensor\x8c\x06stringK\x02\x85"
        b"](C\x01aC\0etR.",
        (tfbuf.Tensor, [b"a", b""]),
    ),
    (
        b"\x80\x05\x8c\x05tfbuf\x8c\x09_unpickle\x93(K\x01\x8c\x06Buffer\x8c\x05uint8K\x02\x85"
        b"C\x02hitR.",
        (tfbuf.Buffer, [104, 105]),
    ),
]


@pytest.mark.parametrize(("stored", "expected"), STORED)
def test_stored_pickles_load(stored, expected):
    loaded = pickle.loads(stored)
    assert (type(loaded), tfbuf.asarray(loaded).tolist()) == expected


def test_what_is_written_is_version_1():
    tensor = tfbuf.from_buffer(b"\x01\0\xfe\xff", "int16", (1, 2))
    assert tensor.__reduce_ex__(4) == (
        tfbuf._unpickle,
        (1, "Tensor", "int16", (1, 2), b"\x01\0\xfe\xff"),
    )
    assert b"ctfbuf\n_unpickle\n" in pickle.dumps(tensor, 2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"(K\x01", b"(K\x02", "format version 2"),
        (b"K\x02\x86", b"K\x03\x86", "needs 6"),
        (b"K\x02\x86", b"K\x01\x86", "needs 2"),
        (b"Tensor", b"Matrix", "unknown kind"),
        (b"int16", b"int17", "not a dtype"),
    ],
)
def test_a_pickle_that_we_cannot_read(old, new, message):
    with pytest.raises(tfbuf.errors.Error, match=message):
        pickle.loads(STORED[0][0].replace(old, new))


def test_bfloat16_needs_no_ml_dtypes():
    script = """
import copy, pickle, sys
sys.modules["ml_dtypes"] = None
import tfbuf
x = tfbuf.asarray([1.5, 0, -2], dtype=tfbuf.bfloat16)[::2]
for y in [pickle.loads(pickle.dumps(x, protocol)) for protocol in (2, 4, 5)] + [copy.deepcopy(x)]:
    assert (y.dtype, y.tolist()) == (tfbuf.bfloat16, [1.5, -2])
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_have_writable_memory_of_their_own(duplicate):
    original = tfbuf.from_buffer(b"abcd", "uint8")[::2]
    twin = duplicate(original)
    twin[0] = 0
    assert (twin.tolist(), original.tolist()) == ([0, 99], [97, 99])
    buffer = tfbuf.Buffer(bytearray(b"ab"))
    assert (bytes(duplicate(buffer)), duplicate(buffer).readonly) == (b"ab", False)
    assert duplicate(buffer).data_ptr() != buffer.data_ptr()


def test_deepcopy_keeps_identities():
    variable = Named([1.0], [])
    first, second = copy.deepcopy([variable, variable])
    assert first is second
    assert first.tags is not variable.tags


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(method):
    tensor = tfbuf.asarray(np.arange(6.0).reshape(2, 3))
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(operator.neg, (tensor.T,)).tolist() == (-tensor.T).tolist()


def test_another_process_writes_to_shared_memory():
    block = shared_memory.SharedMemory(create=True, size=16)
    try:
        tensor = tfbuf.from_buffer(block.buf, "float32", 4)
        script = "import mmap, sys, tfbuf; file = open('/dev/shm/' + sys.argv[1], 'r+b');"
        script += "tfbuf.from_buffer(mmap.mmap(file.fileno(), 0), 'float32')[:] = 7"
        subprocess.run([sys.executable, "-c", script, block.name], check=True)
        with pytest.raises(BufferError):
            block.close()
        assert tensor.tolist() == [7] * 4
        del tensor
        block.close()
    finally:
        block.unlink()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_tensor_outlives_its_shared_memory_object():
    block = shared_memory.SharedMemory(create=True, size=16)
    block.unlink()
    tensor = tfbuf.asarray(block.buf)
    del block
    gc.collect()
    tensor[:] = 3
    assert tensor.tolist() == [3] * 16


@pytest.mark.parametrize("take", [tfbuf.asarray, lambda data: tfbuf.from_buffer(data, "uint8")])
def test_a_tensor_keeps_an_mmap_alive(take, tmp_path):
    (tmp_path / "data").write_bytes(b"\1\2\3")
    with open(tmp_path / "data", "rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    view, alive = take(mapping)[1:], weakref.ref(mapping)
    with pytest.raises(BufferError):
        mapping.close()
    del mapping
    assert (view.tolist(), view.readonly) == ([2, 3], True)
    del view
    assert alive() is None
