from tfbuf_ext.core.runtime.program cimport Program as NativeProgram


cdef class Program:
    cdef NativeProgram* native
    cdef list kept  # what the steps borrow
    cdef bint keeps_gil


# Consumes the finished `native`, on failure too.
cdef Program wrap_program(NativeProgram* native, list kept)
