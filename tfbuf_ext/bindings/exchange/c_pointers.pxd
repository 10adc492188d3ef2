from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.core.tensor.handle cimport Handle

ctypedef void (*Deleter)(void* pointer) noexcept nogil


cdef class CPointer:
    cdef void* pointer
    cdef Deleter delete
    cdef object heir  # takes the pointer over, if an address outlives the reference
    cdef object write_back  # if C was given a copy of writable data

    cdef void* borrow(self) except NULL
    cdef int deliver_writes(self) except -1
    cdef Handle* share(self, Tensor tensor, object copy, bint readonly) except NULL


cdef Handle* with_write_back(Tensor target, Tensor copy) except NULL
cdef object write_back_for(const Handle* handle)
cdef Tensor without_write_back(Tensor tensor)
cdef Handle* handle_for_c(Tensor tensor, object copy, bint readonly) except NULL
cdef object tensor_to_c(Tensor tensor, object copy, bint readonly)
cdef object tensor_to_handle(Tensor tensor, bint readonly)
cdef void* struct_address(object source, type reference_type, size_t size) except NULL
