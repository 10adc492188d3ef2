from tfbuf_ext.core.handle cimport Handle
from tfbuf_ext.tensor cimport Tensor


cdef class CPointer:
    cdef void* pointer
    cdef void* borrow(self) except NULL


cdef Handle* handle_for_c(Tensor tensor, object copy, bint readonly) except NULL
cdef object tensor_to_c(Tensor tensor, object copy, bint readonly)
cdef void* struct_address(object source, type reference_type, size_t size) except NULL
