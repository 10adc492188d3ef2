"""Element types."""

from tfbuf_ext.core.base.status cimport BAD_TYPE, fail
from tfbuf_ext.core.base.types cimport TF_DataType


cdef int fail_dtype(TF_Status* status, int dtype) noexcept nogil:
    return fail(status, BAD_TYPE, "unsupported dtype %d (%s)", dtype, dtype_name(dtype))


cdef public size_t TF_DataTypeSize(TF_DataType dtype) noexcept nogil:
    if not is_dtype(dtype) or not is_plain_dtype(dtype):
        return 0
    return DTYPES[<int>dtype].size
