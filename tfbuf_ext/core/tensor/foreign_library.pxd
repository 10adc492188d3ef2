from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.types cimport TFBUF_Deallocator, cbool

ctypedef void (*ForeignDeleter)(void* pointer) noexcept nogil

# The calls of another library with TensorFlow's C ABI. Its tensors and statuses are `void*` here.
cdef struct Foreign "TFBUF_Foreign":
    void* (*new_tensor)(
        int dtype, const int64_t* dims, int ndim, void* data, size_t length,
        TFBUF_Deallocator deallocator, void* arg
    ) noexcept nogil
    ForeignDeleter delete_tensor
    int (*dtype_of)(const void* tensor) noexcept nogil
    int (*rank_of)(const void* tensor) noexcept nogil
    int64_t (*dim_of)(const void* tensor, int index) noexcept nogil
    size_t (*length_of)(const void* tensor) noexcept nogil
    void* (*data_of)(const void* tensor) noexcept nogil
    # The rest are NULL if the library lacks them. It has `bitcast` only with the three after it.
    size_t (*dtype_size)(int dtype) noexcept nogil
    void (*bitcast)(
        const void* source, int dtype, void* target, const int64_t* dims, int ndim, void* status
    ) noexcept nogil
    void* (*new_status)() noexcept nogil
    ForeignDeleter delete_status
    int (*code_of)(const void* status) noexcept nogil
    cbool (*is_read_only)(const void* tensor) noexcept nogil  # only in a build of tfbuf
    bint has_old_strings  # TensorFlow encoded them in one buffer until 2.4

cdef extern nogil:
    # Both fill in `foreign`, and keep the library loaded for good. `library` came from dlopen.
    int open_foreign "tfbuf_open_foreign"(
        const char* path, Foreign* foreign, TF_Status* status
    ) noexcept
    int bind_foreign "tfbuf_bind_foreign"(
        void* library, Foreign* foreign, TF_Status* status
    ) noexcept
