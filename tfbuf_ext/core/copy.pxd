from tfbuf_ext.core.counters cimport CopyReason
from tfbuf_ext.core.handle cimport Handle
from tfbuf_ext.core.status cimport TF_Status

cdef extern nogil:
    # Both are on the host, have one shape and dtype, and do not overlap. Either may be strided.
    # Only strings can fail.
    int copy_elements "tfbuf_copy_elements"(
        Handle* target, const Handle* source, TF_Status* status
    ) noexcept
    # A compact, aligned, writable copy. It is not counted, so it is for the work of ops.
    Handle* clone "tfbuf_clone"(const Handle* source, TF_Status* status) noexcept
    # The same for an exchange, which must be counted.
    Handle* counted_clone "tfbuf_counted_clone"(
        const Handle* source, CopyReason reason, TF_Status* status
    ) noexcept
    # Whether the extents of two views intersect, so that writing one may change the other.
    bint may_overlap "tfbuf_may_overlap"(const Handle* first, const Handle* second) noexcept
