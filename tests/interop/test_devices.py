"""Device tensors, from a stand-in whose memory ends the process if the host reads it."""

import copy
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import tfbuf
from tests.support.native import ROOT, build, run
from tests.support.producers import (
    CUDA,
    READ_ONLY,
    ROCM,
    Producer,
    device_producer,
    host_producer,
    managed_in,
)


@pytest.mark.parametrize("take", [tfbuf.asarray, tfbuf.from_dlpack])
def test_a_device_tensor_passes_through(take):
    producer = device_producer((2, 3), (1, -4), flags=READ_ONLY)
    tensor = take(producer)
    assert (tensor.device, tensor.__dlpack_device__()) == ("cuda:1", (CUDA, 1))
    assert "cuda:1" in repr(tensor)
    capsule = tensor.T[1:].__dlpack__(max_version=(1, 0), stream=-1)
    del tensor
    managed = managed_in(capsule)
    assert (managed.tensor.data, managed.flags) == (producer.address - 16, READ_ONLY)
    assert (managed.tensor.shape[:2], managed.tensor.strides[:2]) == ([2, 2], [-4, 1])
    assert tuple(managed.tensor.device) == (CUDA, 1)
    assert producer.released == 0
    del capsule
    assert producer.released == producer.exported == 1


def test_streams_are_ordered_on_import_and_on_each_export():
    producer = device_producer()
    tensor = tfbuf.asarray(producer)
    for stream in (0x7000, None, -1, 1, 2):
        tensor[0].__dlpack__(stream=stream)
    tfbuf.from_dlpack(tensor).__dlpack__(stream=0x8000)
    asked = [request["stream"] for request in producer.requests]
    assert asked == [None, 0x7000, None, 1, 2, None, 0x8000]
    assert producer.exported - producer.released == 1


def test_a_consumers_stream_waits_for_the_default_one_through_the_driver(tmp_path):
    source = ROOT / "tests/interop/fake_cuda.c"
    driver = build(source, tmp_path / "libcuda.so", "-Wl,-soname,libcuda.so.1")
    script = """
import ctypes, sys, pytest, tfbuf
from tests.support.producers import device_producer
ctypes.CDLL(sys.argv[1])
tensor = tfbuf.from_dlpack(device_producer().__dlpack__())
for stream in (None, 1, -1, 0x700000000):
    tensor.__dlpack__(stream=stream)
with pytest.raises(RuntimeError, match="cuStreamWaitEvent failed with error 400"):
    tensor.__dlpack__(stream=0xbad)
del tensor  # the stand-in's deleter is a ctypes callback, which does not survive the exit
"""
    calls = "retain 1\npush\nrecord {0} 0x1\nwait {1} {0}\ndestroy {0}\npop\nrelease 1\n"
    expected = [calls.format("0xe00000000", stream) for stream in ("0x700000000", "0xbad")]
    assert run("env", "-C", ROOT, sys.executable, "-c", script, driver) == "".join(expected)


@pytest.mark.parametrize(
    ("flags", "copy", "steps"),
    [(0, None, []), (0, True, ["clone", "wait"]), (READ_ONLY, None, ["clone", "wait"])],
)
def test_to_passes_the_targets_stream_on_and_lets_it_copy(monkeypatch, flags, copy, steps):
    taken = []

    def from_dlpack(offer):
        assert offer.__dlpack_device__() == (CUDA, 1)
        assert tfbuf.from_dlpack(offer.__dlpack__(stream=0x7000)).data_ptr() == producer.address
        return SimpleNamespace(clone=lambda: taken.append("clone"), device="cuda:1")

    stream = SimpleNamespace(synchronize=lambda: taken.append("wait"))
    accelerator = SimpleNamespace(current_stream=lambda device: stream)
    stand_in = SimpleNamespace(from_dlpack=from_dlpack, accelerator=accelerator)
    monkeypatch.setitem(sys.modules, "torch", stand_in)
    producer, before = device_producer(flags=flags), tfbuf.stats().copies
    tfbuf.to(producer, "torch", copy=copy)
    assert [request["stream"] for request in producer.requests] == [None, 0x7000]
    assert (taken, tfbuf.stats().copies - before) == (steps, bool(steps))
    assert tfbuf.explain(producer, "torch").zero_copy == (flags == 0)


def test_an_old_producer_is_given_the_stream_too():
    class Old(Producer):
        def __dlpack__(self, stream=None):
            return super().__dlpack__(stream=stream)

    producer = device_producer(kind=Old)
    tfbuf.asarray(producer).__dlpack__(stream=0x7000)
    assert producer.requests == [{"stream": None}, {"stream": 0x7000}]


@pytest.mark.parametrize(
    ("kind", "stream", "error"),
    [
        (CUDA, 0, ValueError),
        (CUDA, -2, ValueError),
        (CUDA, 2**64, ValueError),
        (CUDA, "default", TypeError),
        (ROCM, 1, ValueError),
        (ROCM, 2, ValueError),
    ],
)
def test_invalid_streams(kind, stream, error):
    with pytest.raises(error, match="stream"):
        tfbuf.asarray(device_producer(device=(kind, 0))).__dlpack__(stream=stream)


HOST_READS = {
    "add": lambda t: t + t,
    "add a scalar": lambda t: t + 1,
    "sum": lambda t: t.sum(),
    "matmul": lambda t: t @ t.T,
    "sort": tfbuf.sort,
    "gather": lambda t: t[[0, 1]],
    "assign": lambda t: t.__setitem__(0, 1),
    "astype": lambda t: t.astype("int32"),
    "numpy": lambda t: t.numpy(),
    "np.asarray": np.asarray,
    "memoryview": memoryview,
    "tolist": lambda t: t.tolist(),
    "item": lambda t: t[0, 0].item(),
    "copy": lambda t: t.copy(),
    "compact": lambda t: t.T.compact(),
    "copy=True": lambda t: tfbuf.asarray(t, copy=True),
    "export a copy": lambda t: t.__dlpack__(copy=True),
    "export to the host": lambda t: t.__dlpack__(dl_device=(1, 0)),
    "to_c": lambda t: t.to_c(),
    "to": lambda t: tfbuf.to(t, "numpy"),
    "explain": lambda t: tfbuf.explain(t, "numpy"),
    "pickle": pickle.dumps,
    "pickle 5": lambda t: pickle.dumps(t, 5),
    "deepcopy": copy.deepcopy,
    "Variable": tfbuf.Variable,
}


@pytest.mark.parametrize("read", HOST_READS)
def test_the_host_never_reads_device_memory(read):
    with pytest.raises(tfbuf.errors.Error, match="cuda:1"):
        HOST_READS[read](tfbuf.asarray(device_producer()))


def test_asking_for_the_cpu_is_a_counted_copy_by_the_producer():
    class Movable(Producer):
        def __dlpack__(self, *, dl_device=None, **options):
            assert dl_device == (1, 0)
            return host_producer(np.ones(2, np.float32)).__dlpack__()

    before = tfbuf.stats().copies
    assert tfbuf.from_dlpack(device_producer(kind=Movable), device="cpu").tolist() == [1, 1]
    assert tfbuf.stats().copies == before + 1
    with pytest.raises(tfbuf.errors.CopyError):
        tfbuf.from_dlpack(device_producer(kind=Movable), device="cpu", copy=False)


@pytest.mark.peers
@pytest.mark.parametrize("call", [tfbuf.to, tfbuf.explain])
@pytest.mark.parametrize(
    ("target", "strides"), [("arrow", (3, 1)), ("torch", (-3, 1)), ("jax", (8, 2))]
)
def test_a_layout_that_needs_the_host_is_refused(call, target, strides):
    with pytest.raises(BufferError, match="cuda:1"):
        call(device_producer((2, 3), strides), target)


@pytest.mark.parametrize("kind", [4, 7, 8, 15], ids=["OpenCL", "Vulkan", "Metal", "WebGPU"])
def test_a_view_of_an_opaque_buffer_keeps_its_name_and_gains_an_offset(kind):
    producer = device_producer(device=(kind, 0))
    capsule = tfbuf.from_dlpack(producer)[1].__dlpack__(max_version=(1, 0))
    exported = managed_in(capsule).tensor
    assert (exported.data, exported.byte_offset) == (producer.address, 12)
    again = tfbuf.from_dlpack(capsule)[1:].__dlpack__(max_version=(1, 0))
    exported = managed_in(again).tensor
    assert (exported.data, exported.byte_offset) == (producer.address, 16)


@pytest.mark.parametrize("kind", [3, 11], ids=["cuda_host", "rocm_host"])
def test_pinned_memory_is_host_memory(kind):
    array = np.ones(3, np.float32)
    producer = host_producer(array, device=(kind, 0))
    for device in (None, "cpu"):
        shared = tfbuf.from_dlpack(producer, device=device, copy=False)
        assert (shared.device, shared.data_ptr()) == ("cpu", array.ctypes.data)
        tfbuf.from_dlpack(producer, device=device, copy=True)[...] = 0
    assert (tfbuf.asarray(producer) + 1).tolist() == [2, 2, 2]


def test_managed_memory_that_is_only_relabelled_is_still_copied():
    class Relabelling(Producer):
        def __dlpack_device__(self):
            return 13, 0

    array = np.ones(3, np.float32)
    tfbuf.from_dlpack(host_producer(array, Relabelling), device="cpu", copy=True)[...] = 0
    assert array.tolist() == [1, 1, 1]
