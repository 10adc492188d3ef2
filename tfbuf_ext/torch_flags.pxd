from tfbuf_ext.core.dlpack cimport DLManagedTensorVersioned


cdef bint needs_care(object tensor, const DLManagedTensorVersioned* managed) except -1
