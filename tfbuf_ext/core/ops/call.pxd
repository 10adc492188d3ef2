# What a kernel does with its Call. The runner has checked the number and dtypes of the inputs, and
# has set every attr: read them as call.attrs[INDEX].integer and so on.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.types cimport TF_INT32
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    # A poll reads a clock, so it waits until the steps have worked on about this many elements.
    WORK_BETWEEN_POLLS = 1 << 14

# The handles that these return are borrowed from call.outputs[index], which they set. They are
# compact, and NULL means failure. Only a destination can be misaligned.
cdef extern nogil:
    # The destination, if this is output 0 and it fits, or else new memory.
    Handle* allocate_output "tfbuf_allocate_output"(
        Call* call, int index, int dtype, const int64_t* shape, int ndim
    ) noexcept
    # The same, but it prefers any reusable input of this dtype and shape to new memory. It is for
    # kernels that read each element before they write the same one.
    Handle* reuse_or_allocate_output "tfbuf_reuse_or_allocate_output"(
        Call* call, int index, int dtype, const int64_t* shape, int ndim
    ) noexcept

cdef extern nogil:
    # Put "node 'NAME': " or "function 'NAME': " before the message of a failure, unless that is
    # long already. Both return -1.
    int add_node_name_to_error "tfbuf_add_node_name_to_error"(
        TF_Status* status, const char* name
    ) noexcept
    int add_function_name_to_error "tfbuf_add_function_name_to_error"(
        TF_Status* status, const char* name
    ) noexcept
    int fail_missing_output "tfbuf_fail_missing_output"(TF_Status* status, int index) noexcept

cdef extern nogil:
    # Whether the kernel may overwrite this input, which is then compact and aligned. The same
    # handle may be another input too.
    bint is_reusable "tfbuf_is_reusable"(const Call* call, int input) noexcept
    # What the op's definition says of the flattened output `index`.
    int output_dtype "tfbuf_output_dtype"(const Call* call, int index) noexcept
    # The name of the argument that the flattened input `input` belongs to.
    const char* input_name "tfbuf_input_name"(const Call* call, int input) noexcept
    # Reads an int32 or int64 input that has one element and a rank of at most 1.
    int read_int "tfbuf_read_int"(const Call* call, int input, int64_t* value) noexcept
    # Reads an int32 or int64 scalar or vector of at most `capacity` elements. Returns their number.
    int read_ints "tfbuf_read_ints"(
        const Call* call, int input, int64_t* values, int capacity
    ) noexcept


cdef inline int poll_run(const Call* call) noexcept nogil:
    """For a kernel that works for long. Fails if its run has been cancelled."""
    if call.run == NULL:
        return 0
    call.run.work = 0
    return 0 if call.run.poll == NULL else call.run.poll(call.status)


cdef inline int poll_if_due(const Call* call) noexcept nogil:
    return poll_run(call) if call.run != NULL and call.run.work >= WORK_BETWEEN_POLLS else 0


cdef inline int set_output(Call* call, int index, Handle* handle) noexcept nogil:
    """Consumes `handle`, which may be any view. NULL, from a call that failed, gives -1."""
    call.outputs[index] = handle
    return -1 if handle == NULL else 0


cdef inline int64_t int_at(const Handle* handle, int64_t offset) noexcept nogil:
    """The int32 or int64 that lies `offset` elements from the first, at any alignment."""
    cdef int32_t narrow
    cdef int64_t wide
    if handle.dtype == TF_INT32:
        memcpy(&narrow, handle.data + offset * 4, 4)
        return narrow
    memcpy(&wide, handle.data + offset * 8, 8)
    return wide
