"""DLPack's C exchange API, called and offered through ctypes."""

import ctypes
from ctypes import POINTER, PYFUNCTYPE, byref, c_char_p, c_int, c_void_p, py_object

import numpy as np
import pytest

import tfbuf
from tests.support.producers import (
    IS_COPIED,
    READ_ONLY,
    DLTensor,
    Managed,
    Producer,
    capsule_pointer,
    device_producer,
    host_producer,
    new_capsule,
)

NAME = b"dlpack_exchange_api"
SetError = ctypes.CFUNCTYPE(None, c_void_p, c_char_p, c_char_p)
FromObject = PYFUNCTYPE(c_int, py_object, POINTER(c_void_p))


class Table(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("older", c_void_p),
        ("allocate", ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, SetError)),
        ("from_object", FromObject),
        ("to_object", PYFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("describe", PYFUNCTYPE(c_int, py_object, c_void_p)),
        ("stream", PYFUNCTYPE(c_int, c_int, c_int, c_void_p)),
    )


OURS = Table.from_address(capsule_pointer(tfbuf.Tensor.__dlpack_c_exchange_api__, NAME))


@FromObject
def export_struct(producer, out):
    out[0] = producer.new_struct()
    return 0


CURRENT = Table((1, 3), from_object=export_struct)
FUTURE = Table((2, 0))
FUTURE_AND_CURRENT = Table((2, 0), ctypes.addressof(CURRENT))


def offering(table):
    capsule = new_capsule(ctypes.addressof(table), NAME, None)
    return type("WithTable", (Producer,), {"__dlpack_c_exchange_api__": capsule})


class Overriding(offering(CURRENT)):
    def __dlpack__(self, **options):
        return super().__dlpack__(**options)


@pytest.mark.parametrize(
    ("kind", "uses_table"),
    [
        (offering(CURRENT), True),
        (offering(FUTURE_AND_CURRENT), True),
        (offering(FUTURE), False),
        (Overriding, False),
    ],
)
@pytest.mark.parametrize("take", [tfbuf.asarray, tfbuf.from_dlpack])
def test_a_producers_table_is_used_if_we_speak_it(take, kind, uses_table):
    array = np.arange(6, dtype=np.float32).reshape(2, 3).T
    producer = host_producer(array, kind, flags=READ_ONLY)
    tensor = take(producer)
    assert (tensor.data_ptr(), tensor.tolist()) == (array.ctypes.data, array.tolist())
    assert tensor.readonly
    assert (producer.requests == [], producer.released) == (uses_table, 0)
    del tensor
    assert producer.released == producer.exported == 1


def test_a_copy_through_the_table_is_not_silent():
    producer = host_producer(np.ones(2, np.float32), offering(CURRENT), flags=IS_COPIED)
    with pytest.raises(tfbuf.errors.CopyError):
        tfbuf.asarray(producer, copy=False)


def test_a_refused_struct_is_released():
    producer = offering(CURRENT)(64, (-1,), (1,))
    with pytest.raises(ValueError, match="-1"):
        tfbuf.asarray(producer)
    assert producer.released == producer.exported == 1


def test_device_memory_goes_through_dlpack_so_that_streams_are_ordered():
    producer = device_producer(kind=offering(CURRENT))
    tensor = tfbuf.asarray(producer)
    assert (tensor.device, [request["stream"] for request in producer.requests]) == (
        "cuda:1",
        [None],
    )
    assert producer.exported - producer.released == 1


def to_object(address):
    out = py_object()
    assert OURS.to_object(address, byref(out)) == 0
    tensor = out.value
    ctypes.pythonapi.Py_DecRef(out)
    return tensor


@pytest.mark.parametrize("readonly", [False, True])
def test_our_table_exports_and_imports(readonly):
    array = np.arange(6.0).reshape(2, 3)[:, ::-1]
    array.flags.writeable = not readonly
    out = c_void_p()
    assert tuple(OURS.version) == (1, 3)
    assert OURS.from_object(tfbuf.asarray(array), byref(out)) == 0
    managed = Managed.from_address(out.value)
    assert (managed.flags, managed.tensor.strides[:2]) == (READ_ONLY * readonly, [3, -1])
    back = to_object(out)
    assert (back.data_ptr(), back.readonly) == (array.ctypes.data, readonly)
    assert back.tolist() == array.tolist()


def test_our_table_refuses_a_recorded_tensor():
    with tfbuf.GradientTape(), pytest.raises(TypeError, match="drop the gradient"):
        OURS.describe(tfbuf.Variable([1.0]), byref(DLTensor()))


def test_our_table_describes_a_tensor_and_passes_the_write_hook():
    x = tfbuf.asarray([1.0, 2.0]).copy()
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        y = (x * x).sum()
    described = DLTensor()
    assert OURS.describe(x, byref(described)) == 0
    assert (described.shape[0], described.strides[0], described.bits) == (2, 1, 64)
    ctypes.memset(described.data, 0, 16)
    assert (x.tolist(), tape.gradient(y, x).tolist()) == ([0, 0], [2, 4])


def test_our_table_refuses_what_it_cannot_say():
    with pytest.raises(BufferError, match="read-only"):
        OURS.describe(tfbuf.from_buffer(b"ab", "uint8"), byref(DLTensor()))
    with pytest.raises(BufferError, match="string"):
        OURS.from_object(tfbuf.asarray(["a"]), byref(c_void_p()))
    with pytest.raises(TypeError, match="list"):
        OURS.from_object([1], byref(c_void_p()))


@pytest.mark.parametrize(
    ("device", "bits", "length", "error"),
    [
        (1, 16, 5, None),
        (2, 16, 5, b"BufferError"),
        (1, 24, 5, b"BufferError"),
        (1, 0, 5, b"BufferError"),
        (1, 16, -5, b"ValueError"),
        (1, 16, 2**60, b"MemoryError"),
    ],
)
def test_our_table_allocates(device, bits, length, error):
    prototype = DLTensor(None, (device, 0), 1, 0, bits, 1, (ctypes.c_int64 * 1)(length))
    out, errors = c_void_p(), []
    report = SetError(lambda context, kind, message: errors.append(kind))
    code = OURS.allocate(byref(prototype), byref(out), None, report)
    assert (code, errors) == ((-1, [error]) if error else (0, []))
    if not error:
        tensor = to_object(out)
        assert (tensor.shape, tensor.dtype, tensor.is_aligned) == ((5,), tfbuf.int16, True)


def test_our_work_stream_is_the_default_one():
    stream = c_void_p(5)
    assert (OURS.stream(2, 0, byref(stream)), stream.value) == (0, None)


@pytest.mark.peers
def test_tvm_ffi_calls_through_our_table():
    import tvm_ffi

    tensor = tfbuf.asarray(np.arange(6.0).reshape(2, 3))
    echoed = tvm_ffi.get_global_func("testing.echo")(tensor)
    assert type(echoed) is tfbuf.Tensor  # only the table can make one
    assert (echoed.data_ptr(), echoed.tolist()) == (tensor.data_ptr(), tensor.tolist())
