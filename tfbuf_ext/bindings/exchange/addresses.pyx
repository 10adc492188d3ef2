"""Bare addresses: reading them from Python objects, and laying a tensor over one."""

from cpython.buffer cimport PyObject_CheckBuffer
from cpython.number cimport PyNumber_Index
from libc.errno cimport EFAULT, errno
from libc.stdint cimport int64_t, uintptr_t
from posix.types cimport pid_t
from posix.uio cimport iovec
from posix.unistd cimport getpid

from tfbuf_ext.bindings.base.owner cimport PromptKeeper, is_shutting_down, wrap_object
from tfbuf_ext.bindings.base.shapes cimport read_dims
from tfbuf_ext.bindings.exchange.memory cimport plain_dtype, read_byte_strides
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.tensor.dtype cimport DTYPES
from tfbuf_ext.core.tensor.handle cimport Handle, Layout, host_layout

import gc
import sys

import numpy as np

from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted

cdef extern from "Python.h":
    int Py_AddPendingCall(int (*function)(void* arg) noexcept, void* arg)

cdef extern from "<sys/uio.h>":
    ssize_t process_vm_readv(
        pid_t process, const iovec* local, unsigned long local_count, const iovec* remote,
        unsigned long remote_count, unsigned long flags
    )


cdef void* read_address(object address, str what) except? NULL:
    """From an integer, or a pointer of ctypes or cffi. None is NULL, as in ctypes."""
    ctypes = sys.modules.get("ctypes")
    if ctypes is not None and isinstance(address, (ctypes.c_void_p, ctypes._Pointer)):
        address = ctypes.cast(address, ctypes.c_void_p).value
    cffi = sys.modules.get("_cffi_backend")
    if cffi is not None and isinstance(address, cffi.FFI.CData):
        ffi = cffi.FFI()
        if ffi.typeof(address).kind in ("pointer", "array"):
            address = int(ffi.cast("uintptr_t", address))
    if address is None:
        return NULL
    try:
        return <void*><uintptr_t>PyNumber_Index(address)
    except TypeError:
        raise BadType(f"{what} must be an address, not {type(address).__name__}") from None
    except OverflowError:
        raise BadValue(f"{what} {quoted(address)} is not a valid address") from None


cdef bint is_unreadable(void* address, size_t size) noexcept:
    """Asks the kernel, so that a wild address is an error. Where it will not say, we go on."""
    cdef char scratch[32]
    cdef iovec local = iovec(&scratch[0], min(size, sizeof(scratch)))
    cdef iovec remote = iovec(address, local.iov_len)
    cdef ssize_t count = process_vm_readv(getpid(), &local, 1, &remote, 1, 0)
    return errno == EFAULT if count < 0 else <size_t>count < local.iov_len


# Counts the collections, and the LastCalls that were made in the latest one and are still waiting.
cdef Py_ssize_t collections = 0
cdef Py_ssize_t waiting = 0
cdef bint is_following = False


cdef class LastCall:
    """Calls the user's function, once."""

    cdef object deallocator
    cdef uintptr_t address
    cdef size_t nbytes
    cdef Py_ssize_t collection
    cdef object owner  # which must outlive the call

    def __del__(self):
        # What this raises has no caller to go to, so Python hands it to sys.unraisablehook.
        global waiting
        if self.collection == collections:
            waiting -= 1
        deallocator, self.deallocator = self.deallocator, None
        if deallocator is not None and not is_shutting_down():
            deallocator(self.address, self.nbytes)


cdef class Deallocation(PromptKeeper):
    """Holds the owner, and has the user's function called when the storage lets go or is collected.

    In a cycle, this finalizer may run before another that still reads the tensor, or that saves it.
    So it only makes a new object, which brings the cycle back to life until the next collection.
    By then every other finalizer has run.
    """

    cdef object deallocator
    cdef uintptr_t address
    cdef size_t nbytes
    cdef LastCall last_call
    cdef object owner

    def __del__(self):
        global waiting
        if self.deallocator is None:
            return
        cdef LastCall call = LastCall.__new__(LastCall)
        call.deallocator = self.deallocator
        call.address = self.address
        call.nbytes = self.nbytes
        call.owner = self.owner
        call.collection = collections
        waiting += 1
        self.last_call = call


cdef int collect_again(void* unused) noexcept:
    cdef Py_ssize_t before = collections
    gc.collect()
    if collections == before and follow_collections in gc.callbacks:
        Py_AddPendingCall(collect_again, NULL)  # the first one had not yet returned
    return 0


def follow_collections(phase, info):
    """Follows a full collection with another, if a deallocator waits for that."""
    global collections, waiting
    if phase == "start":
        collections += 1
        waiting = 0
    elif waiting and info["generation"] == 2 and not is_shutting_down():
        Py_AddPendingCall(collect_again, NULL)


cdef int start_following() except -1:
    global is_following
    gc.callbacks.append(follow_collections)
    is_following = True
    return 0


cdef object held_in_place(object owner):
    """What to keep for `owner`: one that could be closed or resized is also stopped from that."""
    if isinstance(owner, (Tensor, np.ndarray)) or not PyObject_CheckBuffer(owner):
        return owner
    try:
        return owner, memoryview(owner)
    except ValueError as error:
        raise BadValue(f"the memory of the owner has gone: {error}") from None
    except (BufferError, TypeError):
        return owner


def from_pointer(
    address, shape, dtype, *, strides=None, deallocator=None, readonly=False, owner=None
):
    """Returns a tensor over the host memory at an address, with no copy.

    tfbuf cannot check that the memory is there: a wrong address or shape can crash the process.

    Args:
        address: The address of the element whose indices are all zero: an integer, or a pointer of
            ctypes or cffi.
        strides: For each axis, the distance in bytes between elements. By default, the layout is
            compact and row-major.
        deallocator: Called once as `deallocator(address, nbytes)`, when the last view of the memory
            goes. If the shape, strides or dtype are refused, it is called at once with an `nbytes`
            of 0.
        readonly: Whether writing through the tensor is forbidden.
        owner: An object that keeps the memory alive. It is held until the last view goes and the
            deallocator has run. Meanwhile, a buffer such as an `mmap` cannot be closed or resized.
            With no owner and no deallocator, you must keep the memory alive yourself.

    Raises:
        ValueError: If the shape or the strides are invalid.
        TypeError: If the dtype is `string`, or `deallocator` is not callable.

    Examples:
        >>> import ctypes
        >>> memory = (ctypes.c_int32 * 3)(1, 2, 3)
        >>> tfbuf.from_pointer(ctypes.addressof(memory), (3,), tfbuf.int32, owner=memory).tolist()
        [1, 2, 3]
    """
    if deallocator is not None and not callable(deallocator):
        raise BadType(f"the deallocator must be callable, not {type(deallocator).__name__}")
    cdef void* data = read_address(address, "address")
    cdef Deallocation keeper = Deallocation.__new__(Deallocation)
    keeper.deallocator = deallocator
    keeper.address = <uintptr_t>data
    if deallocator is not None and not is_following:
        start_following()
    if owner is not None:
        keeper.owner = held_in_place(owner)

    cdef int64_t dims[MAX_RANK]
    cdef int64_t steps[MAX_RANK]
    cdef int code = plain_dtype(dtype)
    cdef Layout layout = host_layout(code, dims, NULL, read_dims(shape, dims, "shape"), data)
    layout.readonly = readonly
    if strides is not None:
        read_byte_strides(strides, layout.ndim, DTYPES[code].size, steps)
        layout.strides = steps
    cdef Handle* handle = wrap_object(&layout, (keeper.owner,) if deallocator is None else keeper)
    handle.storage.collectable = deallocator is not None or owner is not None
    keeper.nbytes = handle.storage.owner.nbytes
    return wrap(handle)
