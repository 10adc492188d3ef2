"""The arguments of `__dlpack__`, and who owns a capsule."""

import ctypes
import weakref

import numpy as np
import pytest

import tfbuf
from tests.support.layouts import counting, read_only

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)

# Byte offsets in a DLManagedTensorVersioned.
MAJOR, MINOR, FLAGS, NDIM, TYPE_CODE, LANES = 0, 4, 24, 48, 52, 54


def field(capsule, offset, ctype):
    return ctype.from_address(capsule_pointer(capsule, b"dltensor_versioned") + offset)


@pytest.mark.parametrize(
    ("max_version", "name"),
    [
        (None, '"dltensor"'),
        ((0, 8), '"dltensor"'),
        ((1, 0), '"dltensor_versioned"'),
        ((2, 0), '"dltensor_versioned"'),
    ],
)
def test_max_version_chooses_the_capsule(max_version, name):
    array = np.arange(3)
    owner = weakref.ref(array)
    capsule = tfbuf.asarray(array).__dlpack__(max_version=max_version)
    del array
    assert name in repr(capsule)
    assert owner() is not None
    del capsule
    assert owner() is None


@pytest.mark.parametrize(
    ("array", "copy", "flags"),
    [(counting((2,)), None, 0), (read_only(counting((2,))), False, 1), (counting((2,)), True, 2)],
)
def test_version_and_flags(array, copy, flags):
    tensor = tfbuf.asarray(array)
    capsule = tensor.__dlpack__(max_version=(1, 3), dl_device=(1, 0), copy=copy, stream=None)
    assert [field(capsule, at, ctypes.c_uint32).value for at in (MAJOR, MINOR)] == [1, 3]
    assert field(capsule, FLAGS, ctypes.c_uint64).value == flags
    assert (tfbuf.from_dlpack(capsule).data_ptr() != tensor.data_ptr()) == bool(copy)


def test_a_legacy_capsule_cannot_carry_the_read_only_flag():
    tensor = tfbuf.asarray(read_only(counting((2,))))
    with pytest.raises(BufferError, match="read-only"):
        tensor.__dlpack__()
    assert tfbuf.from_dlpack(tensor.__dlpack__(copy=True)).tolist() == [0, 1]
    assert tfbuf.from_dlpack(counting((2,)).__dlpack__()).readonly


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"stream": 1}, ValueError, "stream must be None"),
        ({"dl_device": (2, 0)}, BufferError, "cannot export"),
        ({"max_version": 1}, TypeError, "pair of integers"),
        ({"copy": 1}, TypeError, "copy must be"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        tfbuf.asarray([1]).__dlpack__(**options)


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_a_capsule_is_used_once(max_version):
    capsule = np.arange(3).__dlpack__(max_version=max_version)
    tensor = tfbuf.from_dlpack(capsule)
    with pytest.raises(ValueError, match="already been used"):
        tfbuf.from_dlpack(capsule)
    del capsule
    assert tensor.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("offset", "ctype", "value", "message"),
    [
        (MAJOR, ctypes.c_uint32, 2, r"version 2\.0 is not supported"),
        (NDIM, ctypes.c_int32, -1, "rank -1"),
        (TYPE_CODE, ctypes.c_uint8, 3, "unsupported DLPack dtype"),
        (LANES, ctypes.c_uint16, 4, "4 lanes"),
    ],
)
def test_a_refused_capsule_stays_with_the_caller(offset, ctype, value, message):
    capsule = np.arange(3).__dlpack__(max_version=(1, 0))
    spoiled = field(capsule, offset, ctype)
    original, spoiled.value = spoiled.value, value
    with pytest.raises(tfbuf.errors.InvalidArgumentError, match=message):
        tfbuf.from_dlpack(capsule)
    spoiled.value = original
    assert tfbuf.from_dlpack(capsule).tolist() == [0, 1, 2]


def test_a_producer_from_before_the_new_arguments():
    class Old:
        def __dlpack__(self, stream=None):
            return np.arange(3).__dlpack__()

        def __dlpack_device__(self):
            return 1, 0

    assert tfbuf.from_dlpack(Old(), copy=False, device="cpu").tolist() == [0, 1, 2]
