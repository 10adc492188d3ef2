from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport Call, Kernel


cdef class StepState:
    cdef Kernel kernel
    cdef void* state
    cdef list dtypes  # the outputs' codes
    cdef list memory


# These three borrow from objects that they append to `memory`.
cdef void* zeroed(size_t count, size_t item_size, list memory) except NULL
cdef int* int_array(list items, list memory) except NULL
cdef int set_attrs(Call* call, object attrs, list memory) except -1

cdef object take_python_error()
# A program's Poll, which lets Python's signal handlers run.
cdef int poll_signals(TF_Status* status) noexcept nogil
