"""A DLPack producer written with ctypes, over any address, that records what it is asked."""

import ctypes
import mmap

CPU, CUDA, ROCM = 1, 2, 10
READ_ONLY, IS_COPIED = 1, 2


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Managed(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("tensor", DLTensor),
    )


def python_api(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


VERSIONED = b"dltensor_versioned"
new_capsule = python_api(
    "PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)
capsule_pointer = python_api(
    "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
)
_dying_name = python_api("PyCapsule_GetName", ctypes.c_char_p, ctypes.c_void_p)
_dying_pointer = python_api(
    "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p
)
_live = {}


@Deleter
def _delete(address):
    _live.pop(address)[0].released += 1


@Deleter
def _destroy_capsule(capsule):
    if _dying_name(capsule) == VERSIONED:
        _delete(_dying_pointer(capsule, VERSIONED))


def managed_in(capsule):
    """The struct in a versioned capsule, valid while the capsule lives."""
    return Managed.from_address(capsule_pointer(capsule, VERSIONED))


class Producer:
    """Exports float32. `exported` and `released` count its structs."""

    def __init__(self, address, shape, strides, *, device=(CPU, 0), flags=0, keep=None):
        self.address, self.shape, self.strides = address, shape, strides
        self.device, self.flags, self.keep = device, flags, keep
        self.requests = []
        self.exported = self.released = 0

    def new_struct(self):
        shape, strides = ((ctypes.c_int64 * len(x))(*x) for x in (self.shape, self.strides))
        tensor = DLTensor(self.address, self.device, len(shape), 2, 32, 1, shape, strides, 0)
        managed = Managed((1, 3), None, _delete, self.flags, tensor)
        _live[ctypes.addressof(managed)] = (self, managed, shape, strides)
        self.exported += 1
        return ctypes.addressof(managed)

    def __dlpack__(self, **options):
        self.requests.append(options)
        return new_capsule(self.new_struct(), VERSIONED, _destroy_capsule)

    def __dlpack_device__(self):
        return self.device


def host_producer(array, kind=Producer, **options):
    strides = [stride // 4 for stride in array.strides]
    return kind(array.ctypes.data, array.shape, strides, keep=array, **options)


def device_producer(shape=(2, 3), strides=(3, 1), kind=Producer, device=(CUDA, 1), **options):
    """Its address is reserved but cannot be touched, so a read by the host ends the process."""
    libc = ctypes.CDLL(None)
    pages = mmap.mmap(-1, mmap.PAGESIZE)
    address = ctypes.addressof(ctypes.c_char.from_buffer(pages))
    assert libc.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return kind(address + 2048, shape, strides, device=device, keep=pages, **options)
