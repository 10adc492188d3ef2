"""Raw memory: buffers, addresses, and the pointers that C gets."""

import ctypes
import io
import sys
import weakref

import numpy as np
import pytest

import tfbuf
from tests.support.layouts import LAYOUTS, address_of, counting
from tests.support.native import load_library

library = load_library()
library.TF_TensorData.restype = ctypes.c_void_p

BufferDeallocator = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


class TF_Buffer(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("length", ctypes.c_size_t),
        ("deallocator", BufferDeallocator),
    )


library.TF_NewBuffer.restype = ctypes.POINTER(TF_Buffer)


def test_from_buffer_at_any_offset():
    data = bytearray(b"\0" + np.array([1, 2, 3], "f").tobytes())
    tensor = tfbuf.from_buffer(data, tfbuf.float32, offset=1)
    assert (tensor + tensor).tolist() == [2, 4, 6]
    tensor[0] = 5
    assert np.frombuffer(bytes(data), "f", offset=1).tolist() == [5, 2, 3]
    with pytest.raises(BufferError):
        data.extend(bytes(1000))
    del tensor
    data.extend(bytes(1000))


@pytest.mark.parametrize(
    ("args", "options", "error", "message"),
    [
        ((bytes(8), "float32", (3,)), {}, ValueError, "needs 12 bytes, but has 8"),
        ((bytes(8), "float32", (2,)), {"offset": 1}, ValueError, "needs 8 bytes, but has 7"),
        ((bytes(7), "float32"), {}, ValueError, "whole number"),
        ((bytes(8), "float32"), {"offset": -1}, ValueError, "outside"),
        ((bytes(8), "float32"), {"offset": 9}, ValueError, "outside"),
        ((bytes(8), "float32", (-2,)), {}, ValueError, "negative"),
        ((bytes(8), "float32", (2**62,)), {}, ValueError, "overflows"),
        ((bytes(8), "float32", (1,) * 255), {}, ValueError, "limit of 254"),
        ((bytes(24), tfbuf.string), {}, TypeError, "raw bytes"),
        ((bytes(8), "nonsense"), {}, TypeError, "not a dtype"),
        (("text", "uint8"), {}, TypeError, "buffer protocol"),
        ((np.zeros((2, 2)).T, "uint8"), {}, BufferError, "not contiguous"),
        ((np.array([None]), "uint8"), {}, TypeError, "Python objects"),
    ],
)
def test_from_buffer_refuses(args, options, error, message):
    with pytest.raises(error, match=message):
        tfbuf.from_buffer(*args, **options)


def test_buffer_consumers_get_only_what_they_can_use():
    tensor = tfbuf.asarray(counting((2, 2), "uint8"))
    assert io.BytesIO(b"abcd").readinto(tensor) == 4
    assert bytes(tensor.T) == b"acbd"
    with pytest.raises(BufferError, match="contiguous"):
        io.BytesIO().write(tensor.T)
    with pytest.raises(TypeError, match="read-write"):
        io.BytesIO(b"abcd").readinto(tfbuf.from_buffer(b"wxyz", "uint8"))


def test_from_pointer_deallocates_once_after_the_last_view():
    array = counting((4,))
    last = address_of(array) + 12
    calls = []
    tensor = tfbuf.from_pointer(
        last, (4,), "float32", strides=(-4,), deallocator=lambda *args: calls.append(args)
    )
    view = tensor[1:].numpy()
    del tensor
    assert (view.tolist(), calls) == ([2, 1, 0], [])
    del view
    assert calls == [(last, 16)]


@pytest.mark.parametrize(
    ("address", "shape", "strides", "message"),
    [
        (64, (-1,), None, "negative"),
        (64, (2, 2), (4,), "do not match"),
        (64, (2,), (6,), "multiples of 4"),
        (64, (5, 5), (2**62, 4), "overflows"),
        (64, (100,), (-4,), "address space"),
        (0, (1,), None, "NULL"),
    ],
)
def test_from_pointer_takes_ownership_even_when_it_fails(address, shape, strides, message):
    calls = []
    with pytest.raises(ValueError, match=message):
        tfbuf.from_pointer(
            address, shape, "float32", strides=strides, deallocator=lambda *args: calls.append(args)
        )
    assert calls == [(address, 0)]


def test_a_deallocator_that_raises_is_reported_and_disturbs_nothing(monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_type))
    with pytest.raises(IndexError, match="out of bounds"):
        tfbuf.from_pointer(None, (0,), "uint8", deallocator=lambda *args: 1 / 0)[0]
    assert reports == [ZeroDivisionError]


def test_a_long_chain_of_owners_is_freed_without_recursion(run_python):
    output = run_python("""
        import functools, tfbuf
        tensor = None
        for _ in range(200_000):
            # Not a default argument: a free-threaded interpreter frees functions only in its GC.
            holder = functools.partial(lambda *_: None, tensor)
            tensor = tfbuf.from_pointer(0, (0,), "uint8", deallocator=holder)
        del tensor, holder
        print(tfbuf.stats().live_storages)
    """)
    assert output == "0\n"


@pytest.mark.parametrize("readonly", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_to_c_copies_only_strided_or_read_only_data(layout, readonly):
    array = LAYOUTS[layout]()
    tensor = tfbuf.asarray(array)
    shares = array.flags.c_contiguous and (array.flags.writeable or readonly)
    before = tfbuf.stats().copies
    reference = tensor.to_c(readonly=readonly)
    assert tfbuf.stats().copies - before == (not shares)
    assert (library.TF_TensorData(reference) == tensor.data_ptr()) == shares
    back = tfbuf.from_c(reference.address)
    del reference
    assert back.tolist() == array.tolist()
    assert back.readonly == (shares and readonly)
    if not shares:
        with pytest.raises(tfbuf.errors.CopyError, match=r"compact|read-only"):
            tensor.to_c(copy=False, readonly=readonly)


def test_releasing_and_owning_pointers():
    array = np.arange(3)
    owner = weakref.ref(array)
    reference = tfbuf.asarray(array).to_c()
    address = reference.release()
    del array
    for use in (lambda: reference.address, reference.release, lambda: tfbuf.from_c(reference)):
        with pytest.raises(ValueError, match="released"):
            use()
    reference = tfbuf.from_c(ctypes.c_void_p(address), own=True).to_c()
    assert tfbuf.from_c(reference, own=True).tolist() == [0, 1, 2]
    assert (owner(), repr(reference)) == (None, "<tfbuf.TensorRef released>")


@pytest.mark.parametrize("own", [False, True])
def test_from_c_refuses_what_is_not_our_tensor(own):
    stranger = (ctypes.c_int64 * 4)(1, 2, 3, 4)
    with pytest.raises(ValueError, match="real TensorFlow through DLPack"):
        tfbuf.from_c(ctypes.addressof(stranger), own=own)
    for address, message in [(0, "NULL"), (None, "NULL"), (4096, "not the address"), (-8, "valid")]:
        with pytest.raises(ValueError, match=message):
            tfbuf.from_c(address, own=own)
    with pytest.raises(TypeError, match="BufferRef"):
        tfbuf.from_c(tfbuf.Buffer(b"").to_c(), own=own)


def test_buffer_shares_with_python_and_c():
    data = bytearray(b"abc")
    buffer = tfbuf.Buffer(data)
    first, second = buffer.to_c(), buffer.to_c()
    struct = TF_Buffer.from_address(first.address)
    assert (struct.data, struct.length) == (buffer.data_ptr(), len(buffer))
    memoryview(tfbuf.Buffer.from_c(first))[0] = ord("x")
    del buffer, first
    with pytest.raises(BufferError):
        data.clear()
    assert data == b"xbc"
    library.TF_DeleteBuffer(ctypes.c_void_p(second.release()))
    data.clear()


def test_buffer_copies_read_only_bytes_unless_told_not_to():
    buffer = tfbuf.Buffer(b"abc")
    copied = tfbuf.Buffer.from_c(buffer.to_c())
    assert (bytes(copied), copied.readonly) == (b"abc", False)
    assert copied.data_ptr() != buffer.data_ptr()
    with pytest.raises(tfbuf.errors.CopyError, match="readonly=True"):
        buffer.to_c(copy=False)
    shared = tfbuf.Buffer.from_c(buffer.to_c(readonly=True), own=True)
    assert (shared.data_ptr(), shared.readonly) == (buffer.data_ptr(), True)


@pytest.mark.parametrize("own", [False, True])
def test_a_buffer_from_c_outlives_the_struct(own):
    content = ctypes.create_string_buffer(b"abc", 3)
    calls = []
    deallocator = BufferDeallocator(lambda *args: calls.append(args))
    pointer = library.TF_NewBuffer()
    pointer[0] = TF_Buffer(ctypes.addressof(content), 3, deallocator)
    buffer = tfbuf.Buffer.from_c(pointer, own=own)
    if not own:
        library.TF_DeleteBuffer(pointer)
    assert (bytes(buffer), calls) == (b"abc", [])
    del buffer
    assert calls == [(ctypes.addressof(content), 3)]
