from libc.stdint cimport int64_t

from tfbuf_ext.core.tensor.device cimport Device

cdef int64_t read_integer(object value, str what) except? -1
cdef int read_dims(object values, int64_t* dims, str what) except -1
cdef tuple dims_tuple(const int64_t* dims, int ndim, int64_t scale)
cdef str device_text(Device device)
