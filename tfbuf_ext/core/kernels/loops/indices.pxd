# The axes, shapes and indices that array ops take as inputs.

from libc.stdint cimport int64_t

from tfbuf_ext.core.ops.op cimport Call, Inference
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern nogil:
    # The input's rank must be between `least` and `most`.
    int check_input_rank "tfbuf_check_input_rank"(
        const Call* call, int input, int least, int most
    ) noexcept
    # Reads an int32 or int64 vector that has one element for each axis of input 0.
    int read_per_axis "tfbuf_read_per_axis"(const Call* call, int input, int64_t* values) noexcept
    # An axis of `source`, counted from the start, or -1.
    int existing_axis "tfbuf_existing_axis"(
        const Call* call, const Handle* source, int64_t axis
    ) noexcept
    # The same for the place of a new axis, which also has to fit under the limit on rank.
    int new_axis "tfbuf_new_axis"(const Call* call, const Handle* source, int64_t axis) noexcept
    int check_result_rank "tfbuf_check_result_rank"(const Call* call, int ndim) noexcept
    # For a kernel that reads all of an input to make a small result. A broadcast view can have any
    # size, and nothing interrupts a kernel, so one that would take minutes to years is refused.
    int check_bounded_work "tfbuf_check_bounded_work"(const Call* call, int input) noexcept
    # For a shape function: output 0 has the shape that this input lists, in which a negative size
    # is unknown.
    int give_listed_shape "tfbuf_give_listed_shape"(Inference* inference, int input) noexcept
    # Reads signed integers or uint8 of any layout, in row-major order.
    void widen_indices "tfbuf_widen_indices"(const Handle* source, int64_t* values) noexcept
    # The same into memory that the caller frees. As a private copy, it stays valid once checked.
    int64_t* copy_indices "tfbuf_copy_indices"(const Call* call, const Handle* source) noexcept


cdef inline void insert_at(
    int64_t* target, const int64_t* source, int count, int place, int64_t value
) noexcept nogil:
    cdef int index
    for index in range(count):
        target[index + (index >= place)] = source[index]
    target[place] = value


cdef inline void remove_at(
    int64_t* target, const int64_t* source, int count, int place
) noexcept nogil:
    cdef int index
    for index in range(count - 1):
        target[index] = source[index + (index >= place)]
