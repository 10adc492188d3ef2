from libc.stdint cimport uint64_t

from tfbuf_ext.bindings.tensor.tensor cimport Tensor, native_hooks
from tfbuf_ext.bindings.tensor.tracing cimport check_readable
from tfbuf_ext.core.tensor.handle cimport Handle

# Set in a stamp that is the time of a write, and so no longer that of the tensor's making.
cdef uint64_t WRITTEN

cdef void set_identity(Tensor tensor, uint64_t identity) noexcept
cdef uint64_t ensure_identity(Tensor tensor) noexcept
cpdef Tensor save(Tensor tensor, bint snapshot)
cdef Tensor private_copy(Tensor tensor)
cdef list views_of(Tensor tensor)
cpdef Tensor alias(Tensor tensor)
cdef int snapshot_saved(Tensor written) except -1
cdef bint same_elements(const Handle* first, const Handle* second) noexcept


cdef inline int before_write(Tensor tensor) except -1:
    """The write hook. Call it before `tensor.handle` is read for a write."""
    if tensor.handle.storage.saved_views != NULL:
        snapshot_saved(tensor)
    return 0


cdef inline Handle* export(Tensor tensor, bint writable) except NULL:
    """The handle, borrowed, for code that we cannot watch. Every export starts here."""
    check_readable(tensor)
    if writable and not tensor.handle.readonly:
        before_write(tensor)
    tensor.handle.storage.exposed = True
    if native_hooks.note_holder != NULL:
        native_hooks.note_holder(tensor, True)
    return tensor.handle
