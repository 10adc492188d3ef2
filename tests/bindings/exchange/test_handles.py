"""Strided memory between Python and C: handles, strided buffers and owned pointers."""

import ctypes
import gc
import mmap
import weakref

import cffi
import numpy as np
import pytest

import tfbuf
from tests.support.native import load_library
from tfbuf_ext.bindings.exchange.ndarray import frozen_array

C = load_library()
C.TFBUF_HandleData.restype = C.TFE_NewTensorHandle.restype = ctypes.c_void_p
C.TFBUF_HandleStrides.restype = ctypes.POINTER(ctypes.c_int64)
C.TFBUF_HandleIsReadOnly.restype = ctypes.c_bool
VIEWS = {
    "compact": lambda x: x,
    "padded": lambda x: x[:, :3],
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1, ::-2],
    "no axes": lambda x: x[1, 1, ...],
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_handle_shares_any_strides_both_ways(view, dtype):
    array = np.arange(12).astype(dtype).reshape(3, 4)
    tensor = view(tfbuf.asarray(array))
    with tfbuf.no_copy():
        reference = tensor.to_handle()
        back = tfbuf.from_c(reference.address)
    assert C.TFE_TensorHandleDataType(reference) == tensor.dtype.code
    assert C.TFBUF_HandleData(reference) == back.data_ptr() == tensor.data_ptr()
    assert tuple(C.TFBUF_HandleStrides(reference)[: tensor.ndim]) == tensor.element_strides
    assert not C.TFBUF_HandleIsReadOnly(reference)
    del reference, tensor
    back[...] = 77
    assert back.shape == view(array).shape and (view(array) == 77).all()


def test_a_padded_frame_crosses_with_no_copy():
    memory = bytearray(1080 * 5824)
    before = tfbuf.stats()
    frame = tfbuf.from_buffer(memory, tfbuf.uint8, (1080, 1920, 3), strides=(5824, 3, 1))
    tfbuf.from_c(frame.to_handle().release(), own=True)[1079, 1919, 2] = 9
    after = tfbuf.stats()
    assert memory[1079 * 5824 + 5759] == 9
    assert (after.bytes_copied, after.snapshot_bytes) == (
        before.bytes_copied,
        before.snapshot_bytes,
    )


def test_pointers_of_cffi_are_addresses():
    ffi = cffi.FFI()
    memory = ffi.new("int32_t[]", [1, 2, 3, 4])
    tensor = tfbuf.from_pointer(memory, 2, tfbuf.int32, strides=(8,), owner=memory)
    del memory
    pointer = ffi.cast("void*", tensor.to_handle().release())
    assert tfbuf.from_c(pointer, own=True).tolist() == [1, 3]
    with pytest.raises(ValueError, match="NULL"):
        tfbuf.from_c(ffi.NULL)
    with pytest.raises(TypeError, match="must be an address"):
        tfbuf.from_c(ffi.cast("double", 1.5))


def test_a_handle_that_c_made_is_taken_or_borrowed():
    tensor = tfbuf.arange(3)
    handle = C.TFE_NewTensorHandle(tensor.to_c(), None)
    assert tfbuf.from_c(handle).tolist() == tfbuf.from_c(handle, own=True).tolist() == [0, 1, 2]
    reference = tensor.to_handle()
    tfbuf.from_c(reference, own=True)
    with pytest.raises(ValueError, match="released"):
        tfbuf.from_c(reference)
    with pytest.raises(TypeError):
        tfbuf.from_c(tfbuf.Buffer(b"abc").to_c())


def test_a_handle_says_when_c_must_not_write():
    tensor = tfbuf.ones(16)
    assert tfbuf.from_c(tensor.to_handle(readonly=True)).readonly
    assert C.TFBUF_HandleIsReadOnly(tfbuf.from_buffer(b"abc", "uint8").to_handle())
    assert C.TFBUF_HandleIsReadOnly(tfbuf.broadcast_to(tensor, (2, 16)).to_handle())
    frozen = frozen_array(tensor)
    assert C.TFBUF_HandleIsReadOnly(tensor[::2].to_handle())
    del frozen
    assert not C.TFBUF_HandleIsReadOnly(tensor[::2].to_handle())


@pytest.mark.parametrize("handle_first", [False, True])
def test_what_c_writes_does_not_change_a_gradient(handle_first):
    x = tfbuf.asarray([3.0])
    reference = x.to_handle() if handle_first else None
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    reference = reference or x.to_handle()
    ctypes.c_double.from_address(C.TFBUF_HandleData(reference)).value = 5
    assert (x.item(), tape.gradient(y, x).item()) == (5, 6)


def frozen_tensor():
    tensor = tfbuf.ones(16)
    return tensor, frozen_array(tensor)


SOURCES = {
    "compact": (lambda: [np.ones(3)], None),
    "strided": (lambda: [np.ones(6)[::2]], "to_handle"),
    "read-only": (lambda: [b"abc"], "readonly=True"),
    "frozen": (frozen_tensor, "immutable"),
    "swapped": (lambda: [np.ones(3, ">i4")], "byte order"),
}


@pytest.mark.parametrize(("make", "reason"), SOURCES.values(), ids=SOURCES)
def test_explain_foretells_what_to_c_does(make, reason):
    held = make()
    source = memoryview(held[0]) if isinstance(held[0], bytes) else held[0]
    before = tfbuf.stats().copies
    explanation = tfbuf.explain(source, "c")
    assert tfbuf.stats().copies == before
    tfbuf.asarray(source).to_c()
    assert explanation.zero_copy == (tfbuf.stats().copies == before) == (reason is None)
    assert reason is None or reason in str(explanation)


@pytest.mark.parametrize(
    ("shape", "strides", "offset"),
    [((2, 3), (8, 2), 0), ((3, 2), (2, 8), 1), ((2, 2), (-8, -2), 12), ((3,), (0,), 12)],
)
def test_a_buffer_with_strides(shape, strides, offset):
    memory = bytearray(range(15))
    tensor = tfbuf.from_buffer(memory, "uint16", shape, strides=strides, offset=offset)
    expected = np.ndarray(shape, "uint16", memory, offset, strides)
    assert (tensor.tolist(), tensor.data_ptr()) == (expected.tolist(), expected.ctypes.data)


@pytest.mark.parametrize(
    ("shape", "strides", "message"),
    [
        ((2, 3), (12, 2), "too short"),
        ((2,), (-2,), "before the buffer"),
        ((2,), (3,), "multiples of 2"),
        ((2, 2), (2,), "rank 2"),
        (None, (2,), "need a shape"),
        ((4,), (2**62,), "overflow|too"),
    ],
)
def test_strides_that_do_not_fit_a_buffer(shape, strides, message):
    with pytest.raises(ValueError, match=message):
        tfbuf.from_buffer(bytearray(16), "uint16", shape, strides=strides)


@pytest.mark.parametrize("source", [bytearray, lambda size: tfbuf.zeros(size, dtype="uint8")])
def test_a_writable_buffer_can_be_taken_read_only(source):
    tensor = tfbuf.from_buffer(source(4), "uint8", readonly=True)
    with pytest.raises(ValueError, match="read-only"):
        tensor[0] = 1


class Owner:
    def __init__(self):
        self.memory = (ctypes.c_uint8 * 4)(1, 2, 3, 4)

    def tensor(self, **options):
        return tfbuf.from_pointer(ctypes.addressof(self.memory), 4, "uint8", owner=self, **options)


def test_an_owner_outlives_the_views_and_the_deallocator():
    owner, seen = Owner(), []
    watched = weakref.ref(owner)
    reference = owner.tensor(deallocator=lambda *_: seen.append(watched() is not None)).to_handle()
    del owner
    assert watched() is not None and not seen
    del reference
    assert watched() is None and seen == [True]


def test_an_owner_that_holds_its_tensor_is_collected():
    owner = Owner()
    owner.own_tensor = owner.tensor()
    watched = weakref.ref(owner)
    del owner
    gc.collect()
    assert watched() is None


def test_an_owner_cannot_be_closed_under_its_tensor():
    memory = mmap.mmap(-1, 16)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    tensor = tfbuf.from_pointer(address, 16, "uint8", owner=memory)
    with pytest.raises(BufferError):
        memory.close()
    del tensor
    memory.close()
    with pytest.raises(ValueError, match="has gone"):
        tfbuf.from_pointer(address, 16, "uint8", owner=memory)
