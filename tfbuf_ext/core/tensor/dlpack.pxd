# The struct layouts of DLPack 1.3.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.tensor.device cimport Device
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    DLPACK_MAJOR = 1
    DLPACK_MINOR = 3

cdef enum:
    FLAG_READ_ONLY = 1
    FLAG_IS_COPIED = 2
    FLAG_SUBBYTE_PADDED = 4

# Of DLDeviceType. The two _HOST kinds are ordinary host memory that is pinned for a device.
cdef enum:
    CUDA_HOST = 3
    ROCM_HOST = 11
    CUDA_MANAGED = 13
    ONEAPI = 14

cdef struct DLDataType:
    uint8_t code
    uint8_t bits
    uint16_t lanes

cdef struct DLTensor:
    void* data
    Device device
    int32_t ndim
    DLDataType dtype
    int64_t* shape
    int64_t* strides
    uint64_t byte_offset

cdef struct DLManagedTensor "DLManagedTensor":
    DLTensor dl_tensor
    void* manager_ctx
    void (*deleter)(DLManagedTensor* managed) noexcept nogil

cdef struct DLManagedTensorVersioned "DLManagedTensorVersioned":
    uint32_t major
    uint32_t minor
    void* manager_ctx
    void (*deleter)(DLManagedTensorVersioned* managed) noexcept nogil
    uint64_t flags
    DLTensor dl_tensor

cdef extern nogil:
    # The handle behind a struct that we exported, borrowed, or NULL for anyone else's.
    Handle* legacy_origin "tfbuf_legacy_origin"(const DLManagedTensor* managed) noexcept
    Handle* versioned_origin "tfbuf_versioned_origin"(
        const DLManagedTensorVersioned* managed
    ) noexcept

    DLManagedTensor* TFBUF_HandleToDLPack(Handle* handle, TF_Status* status) noexcept
    DLManagedTensorVersioned* TFBUF_HandleToDLPackVersioned(
        Handle* handle, TF_Status* status
    ) noexcept
    # What these two return is a new handle, which the caller may still make read-only.
    Handle* TFBUF_HandleFromDLPack(DLManagedTensor* managed, TF_Status* status) noexcept
    Handle* TFBUF_HandleFromDLPackVersioned(
        DLManagedTensorVersioned* managed, TF_Status* status
    ) noexcept
