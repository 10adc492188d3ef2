from libc.stdint cimport uint8_t

from tfbuf_ext.core.base.status cimport TF_Status

cdef extern from "core/tensor/dtype_table.h":
    ctypedef enum DTypeKind:
        KIND_NONE, KIND_BOOL, KIND_INT, KIND_UINT, KIND_FLOAT, KIND_COMPLEX, KIND_QUANTIZED
        KIND_STRING

    ctypedef struct ElementSteps:
        void (*construct)(void* elements, size_t count) noexcept nogil
        int (*copy)(void* target, const void* source, TF_Status* status) noexcept nogil
        void (*destroy)(void* elements, size_t count) noexcept nogil

    ctypedef struct AnyElement:
        pass

    ctypedef struct DTypeInfo:
        const char* name
        const char* spec_name
        uint8_t size
        uint8_t kind
        uint8_t dlpack_code
        uint8_t dlpack_bits
        bint in_tensorflow_dlpack
        const ElementSteps* steps

    enum:
        DTYPE_LIMIT

    const DTypeInfo* DTYPES

cdef extern nogil:
    int fail_dtype "tfbuf_fail_dtype"(TF_Status* status, int dtype) noexcept


cdef inline bint is_dtype(int dtype) noexcept nogil:
    return 0 <= dtype < DTYPE_LIMIT and DTYPES[dtype].size != 0


cdef inline bint is_plain_dtype(int dtype) noexcept nogil:
    """Whether elements are only their bytes. Others own memory, and need the dtype's `steps`.

    Assigning such an element frees what it held, so Python keeps the GIL while it reads any.
    """
    return not 0 <= dtype < DTYPE_LIMIT or DTYPES[dtype].steps == NULL


cdef inline int check_dtype(int dtype, TF_Status* status) noexcept nogil:
    return 0 if is_dtype(dtype) else fail_dtype(status, dtype)


cdef inline const char* dtype_name(int dtype) noexcept nogil:
    """For messages, so any number will do."""
    return DTYPES[dtype if 0 <= dtype < DTYPE_LIMIT else 0].name
