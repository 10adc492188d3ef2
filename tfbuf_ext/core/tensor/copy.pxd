from libc.stdint cimport int64_t

from tfbuf_ext.core.base.counters cimport CopyReason
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern from "core/simd/copy.h" nogil:
    enum:
        COPY_TILE_ROWS, COPY_TILE_ROW_BYTES

    ctypedef struct CopyAxis:
        int64_t size
        int64_t target_step
        int64_t source_step

    ctypedef struct CopyLoops:
        void (*plane)(
            char* target, const char* source, const CopyAxis* rows, const CopyAxis* columns,
            int64_t width, bint streams
        ) noexcept nogil
        void (*gather)(
            char* target, const char* source, const int64_t* offsets, int64_t count, int64_t width
        ) noexcept nogil

    const CopyLoops* copy_loops() noexcept

cdef extern nogil:
    # Both are on the host, have one shape and dtype, and do not overlap. Either may be strided.
    # Only a dtype that is not plain can fail.
    int copy_elements "tfbuf_copy_elements"(
        Handle* target, const Handle* source, TF_Status* status
    ) noexcept
    # The same into a window of a tensor, given by its first element and its element strides.
    int copy_into "tfbuf_copy_into"(
        char* target, const int64_t* strides, const Handle* source, TF_Status* status
    ) noexcept
    # The same into row-major order.
    int copy_packed "tfbuf_copy_packed"(
        char* target, const Handle* source, TF_Status* status
    ) noexcept
    # The same over any number of axes, in any order.
    int copy_axes "tfbuf_copy_axes"(
        char* target, const char* source, const CopyAxis* axes, int count, int dtype,
        TF_Status* status
    ) noexcept
    # A compact, aligned, writable copy. It is not counted, so it is for the work of ops.
    Handle* clone "tfbuf_clone"(const Handle* source, TF_Status* status) noexcept
    # The same for an exchange, which must be counted.
    Handle* counted_clone "tfbuf_counted_clone"(
        const Handle* source, CopyReason reason, TF_Status* status
    ) noexcept
    # Whether the extents of two views intersect, so that writing one may change the other.
    bint may_overlap "tfbuf_may_overlap"(const Handle* first, const Handle* second) noexcept
