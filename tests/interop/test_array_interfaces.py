"""`__array_interface__` out, and `__cuda_array_interface__` in from stand-ins for a GPU."""

import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import tfbuf
from tests.support.native import ROOT, build, run
from tests.support.producers import CUDA, device_producer


def through_interface(tensor):
    return np.asarray(SimpleNamespace(__array_interface__=tensor.__array_interface__, keep=tensor))


@pytest.mark.parametrize("key", [..., np.s_[::-1, 1:], np.s_[0, 1, ...], np.s_[:0]])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "complex64"])
def test_the_interface_describes_the_memory(dtype, key):
    tensor = tfbuf.arange(6).astype(dtype).reshape(2, 3)[key]
    array = through_interface(tensor)
    np.testing.assert_array_equal(array, tensor.numpy(), strict=True)
    assert array.size == 0 or array.ctypes.data == tensor.data_ptr()


def test_numpy_still_takes_the_buffer():
    assert isinstance(np.asarray(tfbuf.ones(2)).base, memoryview)


def test_read_only_and_frozen_memory_is_flagged():
    x = tfbuf.ones(2)
    assert not through_interface(tfbuf.broadcast_to(x, (2, 2))).flags.writeable
    capsule = x.__arrow_c_stream__()
    assert not through_interface(x).flags.writeable
    with pytest.raises(tfbuf.errors.FailedPreconditionError):
        x[0] = 2  # it can no longer move, or the address that it gave out would dangle
    del capsule
    assert through_interface(x).flags.writeable


def test_a_write_through_the_interface_does_not_change_a_gradient():
    x, weights = tfbuf.ones(2), tfbuf.asarray([2.0, 3.0])
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        total = (x * weights).sum()
    through_interface(weights)[...] = 0
    assert tape.gradient(total, x).tolist() == [2, 3]


def test_it_is_withheld_from_what_would_misread_it():
    for tensor in (tfbuf.ones(1, dtype="bfloat16"), tfbuf.asarray(["a"])):
        assert not hasattr(tensor, "__array_interface__")
        assert np.asarray(tensor).dtype == tensor.dtype.dtype
    with pytest.raises(AttributeError, match="cuda:1"):
        through_interface(tfbuf.asarray(device_producer()))
    with pytest.raises((AttributeError, tfbuf.errors.Error), match="trace"):
        tfbuf.function(through_interface)(np.ones(2))
    x = tfbuf.ones(2)
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        assert not hasattr(x, "__array_interface__")
        with pytest.raises(TypeError, match="drop the gradient"):
            through_interface(x)


class CudaArray:
    """Its memory ends the process if the host reads it."""

    def __init__(self, **entries):
        self.memory = device_producer()
        described = {"shape": (2, 3), "typestr": "<f4", "data": (self.memory.address, False)}
        self.__cuda_array_interface__ = {**described, "version": 3, **entries}

    def __array__(self, dtype=None, copy=None):
        pytest.fail("it was copied to the host")


def test_a_cuda_array_is_shared_and_kept_alive():
    source = CudaArray(strides=(4, -8))
    tensor, reference = tfbuf.asarray(source, copy=False), weakref.ref(source)
    assert (tensor.device, tensor.__dlpack_device__()) == ("cuda:0", (CUDA, 0))
    assert (tensor.dtype, tensor.shape, tensor.strides) == (tfbuf.float32, (2, 3), (4, -8))
    assert (tensor.data_ptr(), tensor.readonly) == (source.memory.address, False)
    with pytest.raises(tfbuf.errors.Error, match="cuda:0"):
        tensor.tolist()
    del source
    assert reference() is not None
    del tensor
    assert reference() is None


def test_an_empty_read_only_cuda_array():
    tensor = tfbuf.asarray(CudaArray(shape=(0,), data=(0, True), version=2))
    assert (tensor.device, tensor.shape, tensor.readonly) == ("cuda:0", (0,), True)


@pytest.mark.parametrize(
    ("entries", "error", "message"),
    [
        ({"mask": object()}, ValueError, "mask"),
        ({"version": 4}, BufferError, "version 4"),
        ({"typestr": ">f4"}, TypeError, ">f4"),
        ({"typestr": "|V2"}, TypeError, "V2"),
        ({"typestr": None}, TypeError, "typestr"),
        ({"strides": (12, 3)}, BufferError, "whole elements"),
        ({"strides": (4,)}, ValueError, "do not match"),
        ({"shape": (-1,)}, ValueError, "-1|negative"),
        ({"data": (0, False)}, ValueError, "NULL"),
        ({"data": 7}, TypeError, "an address and a flag"),
        ({"stream": 0}, ValueError, "stream"),
        ({"stream": -1}, ValueError, "stream"),
    ],
)
def test_bad_cuda_interfaces(entries, error, message):
    with pytest.raises(error, match=message):
        tfbuf.asarray(CudaArray(**entries))


def test_the_driver_names_the_device_and_orders_the_producers_stream(tmp_path):
    source = ROOT / "tests/interop/fake_cuda.c"
    driver = build(source, tmp_path / "libcuda.so", "-Wl,-soname,libcuda.so.1")
    script = """
import ctypes, sys, types, pytest, tfbuf
ctypes.CDLL(sys.argv[1])
def take(address, stream):
    entries = dict(shape=(2,), typestr="<f4", data=(address, False), version=3, stream=stream)
    return tfbuf.asarray(types.SimpleNamespace(__cuda_array_interface__=entries))
for stream in (None, 1, 0x700000000):
    assert take(1 << 40, stream).device == "cuda:1"
with pytest.raises(ValueError, match="knows no memory"):
    take(64, None)
"""
    calls = "retain 1\npush\nrecord {0} 0x700000000\nwait 0x1 {0}\ndestroy {0}\npop\nrelease 1\n"
    assert run("env", "-C", ROOT, sys.executable, "-c", script, driver) == calls.format(
        "0xe00000000"
    )
