from tfbuf_ext.core.op cimport Call, Kernel


cdef class StepState:
    cdef Kernel kernel
    cdef void* state
    cdef list dtypes  # the outputs' codes
    cdef list memory

    cdef void* zeroed(self, size_t count, size_t item_size) except NULL


cdef int set_attrs(Call* call, object attrs, list memory) except -1
cdef object take_python_error()
