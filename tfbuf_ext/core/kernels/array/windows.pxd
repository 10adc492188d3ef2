# Cutting a view out of a tensor, one of its axes at a time. The source may be a stand-in.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    MAX_NEW_AXES = 256

cdef struct Window:
    const Handle* source
    int next_axis
    int64_t offset  # in elements
    int ndim
    int64_t shape[MAX_RANK + MAX_NEW_AXES]
    int64_t strides[MAX_RANK + MAX_NEW_AXES]

cdef extern nogil:
    # Sets output `index` to a view that starts `offset` elements into the source.
    int set_view "tfbuf_set_view"(
        Call* call, int index, const Handle* source, int64_t offset, const int64_t* shape,
        const int64_t* strides, int ndim
    ) noexcept
    # Refuses more indices than the source has axes.
    int open_window "tfbuf_open_window"(const Call* call, Window* window, int indexed) noexcept
    void keep_axes "tfbuf_keep_axes"(Window* window, int count) noexcept
    int take_index "tfbuf_take_index"(const Call* call, Window* window, int64_t index) noexcept
    # As Python's slices do, with NULL for None.
    void take_range "tfbuf_take_range"(
        Window* window, const int64_t* begin, const int64_t* end, int64_t step
    ) noexcept
    # Keeps the axes that are left, and checks the rank.
    int close_window "tfbuf_close_window"(const Call* call, Window* window) noexcept


cdef inline void append_axis(Window* window, int64_t size, int64_t stride) noexcept nogil:
    window.shape[window.ndim] = size
    window.strides[window.ndim] = stride
    window.ndim += 1


cdef inline int output_window(Call* call, const Window* cut) noexcept nogil:
    return set_view(call, 0, cut.source, cut.offset, cut.shape, cut.strides, cut.ndim)
