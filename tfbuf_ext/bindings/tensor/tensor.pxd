from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t

from tfbuf_ext.core.tensor.handle cimport Handle


cdef class Tensor:
    # Never NULL. It stays valid as long as the tensor lives, even if a snapshot replaces it.
    cdef Handle* handle
    cdef Handle* replaced_handle
    # Names the current value to tapes, or is 0. An in-place change gives a new one.
    cdef uint64_t identity
    # When the value was made or last written, by a clock that ticks at each such event.
    cdef uint64_t stamp
    cdef bint saved  # a tape's own reference, which is no live view
    cdef bint variable
    cdef bint overwritten  # since it got its identity, by a write that no tape recorded
    # Links in the storage's list of the tensors that tapes know. See sharing.pyx.
    cdef bint listed
    cdef PyObject* previous
    cdef PyObject* following
    # None, or how the value derives from what tapes on other threads record. See escapes.pyx.
    cdef tuple escapes
    # Links in the storage's list of all its tensors: the next one, and what points to this one.
    cdef void* next_view
    cdef void** view_link
    # The storage's owner, if the garbage collector must see it. See cycles.pyx.
    cdef PyObject* keeper
    cdef bint has_gc_header
    # For `x[key]` made while recording: a weak reference to `x`, and the key.
    cdef readonly object _origin
    # What a tracer knows of the value, or None. See tracing.pyx.
    cdef public object _symbol
    cdef object __weakref__


# Consumes `handle`, on failure too.
cdef Tensor wrap(Handle* handle)
cpdef uint64_t tick() noexcept


cdef inline void link_view(Tensor tensor) noexcept:
    tensor.view_link = &tensor.handle.storage.first_view
    tensor.next_view = tensor.view_link[0]
    tensor.view_link[0] = <void*>tensor
    if tensor.next_view != NULL:
        (<Tensor>tensor.next_view).view_link = &tensor.next_view


cdef inline void unlink_view(Tensor tensor) noexcept:
    tensor.view_link[0] = tensor.next_view
    if tensor.next_view != NULL:
        (<Tensor>tensor.next_view).view_link = tensor.view_link
