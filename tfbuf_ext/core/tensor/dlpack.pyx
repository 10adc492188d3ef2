"""DLPack import and export."""

from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from tfbuf_ext.core.base.status cimport BAD_BUFFER, clear_status, fail, out_of_memory
from tfbuf_ext.core.base.types cimport TFE_Context
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.dtype cimport DTYPES, DTYPE_LIMIT, dtype_name
from tfbuf_ext.core.tensor.handle cimport (
    Layout, check_handle, host_layout, release, retain, wrap_foreign, wrap_storage
)
from tfbuf_ext.core.tensor.storage cimport Owner, give_back
from tfbuf_ext.core.tensor.strides cimport checked_count, is_compact

cdef enum:
    OPENCL = 4
    VULKAN = 7
    METAL = 8
    WEBGPU = 15


cdef void* new_export(Handle* handle, size_t struct_size, TF_Status* status) noexcept nogil:
    """Room for a managed struct, with a shape and strides after it."""
    if DTYPES[handle.dtype].dlpack_bits == 0:
        fail(status, BAD_BUFFER, "DLPack has no type for %s", dtype_name(handle.dtype))
        return NULL
    cdef size_t size = struct_size + 2 * handle.ndim * sizeof(int64_t)
    cdef void* block = malloc(size)
    if block == NULL:
        out_of_memory(status, size)
    return block


cdef inline bint is_opaque(Device device) noexcept nogil:
    """Whether `data` names a buffer and is no address. The storage then keeps that name."""
    return device.kind in (OPENCL, VULKAN, METAL, WEBGPU)


cdef void describe(const Handle* handle, DLTensor* tensor, void* room) noexcept nogil:
    # The consumer gets its own shape and strides: the pointers are not const, and some write.
    tensor.data = handle.storage.owner.data if is_opaque(handle.device) else <void*>handle.data
    tensor.device = handle.device
    tensor.ndim = handle.ndim
    tensor.dtype = DLDataType(DTYPES[handle.dtype].dlpack_code, DTYPES[handle.dtype].dlpack_bits, 1)
    tensor.byte_offset = <uintptr_t>handle.data - <uintptr_t>tensor.data
    tensor.shape = NULL
    tensor.strides = NULL
    if handle.ndim > 0:
        tensor.shape = <int64_t*>room
        tensor.strides = tensor.shape + handle.ndim
        memcpy(tensor.shape, handle.shape, handle.ndim * sizeof(int64_t))
        memcpy(tensor.strides, handle.strides, handle.ndim * sizeof(int64_t))


cdef inline bint is_subbyte(int dtype) noexcept nogil:
    return 0 < DTYPES[dtype].dlpack_bits < 8


cdef void delete_legacy(DLManagedTensor* managed) noexcept nogil:
    release(<Handle*>managed.manager_ctx)
    free(managed)


cdef void delete_versioned(DLManagedTensorVersioned* managed) noexcept nogil:
    release(<Handle*>managed.manager_ctx)
    free(managed)


cdef Handle* legacy_origin(const DLManagedTensor* managed) noexcept nogil:
    return <Handle*>managed.manager_ctx if managed.deleter == delete_legacy else NULL


cdef Handle* versioned_origin(const DLManagedTensorVersioned* managed) noexcept nogil:
    return <Handle*>managed.manager_ctx if managed.deleter == delete_versioned else NULL


cdef DLManagedTensor* TFBUF_HandleToDLPack(Handle* handle, TF_Status* status) noexcept nogil:
    if check_handle(handle, status) < 0:
        return NULL
    if handle.readonly:
        fail(
            status, BAD_BUFFER,
            "the tensor is read-only, which unversioned DLPack cannot say: ask for DLPack 1.0 or "
            "later, or export a copy"
        )
        return NULL
    if is_subbyte(handle.dtype):
        fail(
            status, BAD_BUFFER, "%s takes a byte per element, which unversioned DLPack cannot say",
            dtype_name(handle.dtype)
        )
        return NULL
    cdef DLManagedTensor* managed = <DLManagedTensor*>new_export(
        handle, sizeof(DLManagedTensor), status
    )
    if managed != NULL:
        describe(handle, &managed.dl_tensor, managed + 1)
        managed.manager_ctx = retain(handle)
        managed.deleter = delete_legacy
    return managed


cdef DLManagedTensorVersioned* TFBUF_HandleToDLPackVersioned(
    Handle* handle, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_handle(handle, status) < 0:
        return NULL
    cdef DLManagedTensorVersioned* managed = <DLManagedTensorVersioned*>new_export(
        handle, sizeof(DLManagedTensorVersioned), status
    )
    if managed == NULL:
        return NULL
    describe(handle, &managed.dl_tensor, managed + 1)
    managed.major = DLPACK_MAJOR
    managed.minor = DLPACK_MINOR
    managed.manager_ctx = retain(handle)
    managed.deleter = delete_versioned
    managed.flags = 0
    if handle.readonly:
        managed.flags |= FLAG_READ_ONLY
    if is_subbyte(handle.dtype):
        managed.flags |= FLAG_SUBBYTE_PADDED
    return managed


cdef int dtype_from_dlpack(DLDataType given, uint64_t flags, TF_Status* status) noexcept nogil:
    cdef int dtype
    if given.lanes != 1:
        return fail(status, BAD_BUFFER, "DLPack types of %d lanes are not supported", given.lanes)
    for dtype in range(DTYPE_LIMIT if given.bits > 0 else 0):
        if DTYPES[dtype].dlpack_code == given.code and DTYPES[dtype].dlpack_bits == given.bits:
            if is_subbyte(dtype) and not flags & FLAG_SUBBYTE_PADDED:
                return fail(
                    status, BAD_BUFFER, "packed %s is not supported: pad each element to a byte",
                    dtype_name(dtype)
                )
            return dtype
    return fail(
        status, BAD_BUFFER, "unsupported DLPack dtype: code %d with %d bits", given.code, given.bits
    )


cdef Handle* import_tensor(
    const DLTensor* tensor, uint64_t flags, Owner owner, const Handle* origin, TF_Status* status
) noexcept nogil:
    cdef int dtype = dtype_from_dlpack(tensor.dtype, flags, status)
    if dtype < 0:
        return NULL
    cdef uintptr_t first = <uintptr_t>tensor.data
    if first + tensor.byte_offset < first:
        fail(status, BAD_BUFFER, "the DLPack byte offset reaches outside the address space")
        return NULL
    if first != 0:
        first += tensor.byte_offset
    cdef Layout layout = host_layout(dtype, tensor.shape, tensor.strides, tensor.ndim, <void*>first)
    layout.readonly = flags & FLAG_READ_ONLY != 0
    if tensor.device.kind not in (HOST, CUDA_HOST, ROCM_HOST):
        layout.device = tensor.device
    cdef Handle* handle
    if origin == NULL:
        handle = wrap_foreign(&layout, &owner, False, status)
        if handle != NULL and is_opaque(handle.device):
            handle.storage.owner.data = tensor.data
        return handle
    # Our own export: hold its storage directly, so that round trips build no chain of owners.
    handle = wrap_storage(&layout, origin.storage, status)
    if handle != NULL:
        give_back(&owner)
    return handle


cdef public void TFE_CallDLManagedTensorDeleter(void* pointer) noexcept nogil:
    cdef DLManagedTensor* managed = <DLManagedTensor*>pointer
    if managed != NULL and managed.deleter != NULL:
        managed.deleter(managed)


cdef void release_legacy(void* data, size_t nbytes, void* managed) noexcept nogil:
    TFE_CallDLManagedTensorDeleter(managed)


cdef void release_versioned(void* data, size_t nbytes, void* pointer) noexcept nogil:
    cdef DLManagedTensorVersioned* managed = <DLManagedTensorVersioned*>pointer
    if managed.deleter != NULL:
        managed.deleter(managed)


cdef bint is_missing(const void* managed, TF_Status* status) noexcept nogil:
    clear_status(status)
    if managed == NULL:
        fail(status, BAD_BUFFER, "the DLPack tensor is NULL")
    return managed == NULL


cdef Handle* TFBUF_HandleFromDLPack(DLManagedTensor* managed, TF_Status* status) noexcept nogil:
    if is_missing(managed, status):
        return NULL
    cdef Owner owner = Owner(NULL, 0, release_legacy, managed)
    return import_tensor(&managed.dl_tensor, 0, owner, legacy_origin(managed), status)


cdef Handle* TFBUF_HandleFromDLPackVersioned(
    DLManagedTensorVersioned* managed, TF_Status* status
) noexcept nogil:
    if is_missing(managed, status):
        return NULL
    if managed.major != DLPACK_MAJOR:
        fail(
            status, BAD_BUFFER, "DLPack version %u.%u is not supported: the major must be 1",
            managed.major, managed.minor
        )
        return NULL
    cdef Owner owner = Owner(NULL, 0, release_versioned, managed)
    return import_tensor(
        &managed.dl_tensor, managed.flags, owner, versioned_origin(managed), status
    )


cdef int refuse_beyond_tensorflow(const char* what, TF_Status* status) noexcept nogil:
    return fail(
        status, BAD_BUFFER,
        "TensorFlow's DLPack calls do not take %s; see the TFBUF_ calls in tfbuf/dlpack.h", what
    )


cdef int check_tensorflow_dtype(int dtype, TF_Status* status) noexcept nogil:
    if DTYPES[dtype].in_tensorflow_dlpack or DTYPES[dtype].dlpack_bits == 0:
        return 0
    return refuse_beyond_tensorflow(dtype_name(dtype), status)


cdef int check_tensorflow_limits(const DLTensor* tensor, TF_Status* status) noexcept nogil:
    cdef int dtype = dtype_from_dlpack(tensor.dtype, 0, status)
    if dtype < 0 or check_tensorflow_dtype(dtype, status) < 0:
        return -1
    cdef int64_t count = checked_count(tensor.shape, tensor.ndim, 1, status)
    if count < 0:
        return -1
    if tensor.device.kind != HOST:
        return refuse_beyond_tensorflow("device memory", status)
    if tensor.byte_offset != 0:
        return refuse_beyond_tensorflow("a byte offset", status)
    if not is_compact(tensor.shape, tensor.strides, tensor.ndim, count):
        return refuse_beyond_tensorflow("strides that are not compact", status)
    return 0


cdef public void* TFE_HandleToDLPack(Handle* handle, TF_Status* status) noexcept nogil:
    if check_handle(handle, status) < 0 or check_tensorflow_dtype(handle.dtype, status) < 0:
        return NULL
    return TFBUF_HandleToDLPack(handle, status)


cdef public Handle* TFE_HandleFromDLPack(
    void* pointer, TF_Status* status, TFE_Context* context
) noexcept nogil:
    cdef DLManagedTensor* managed = <DLManagedTensor*>pointer
    if is_missing(managed, status) or check_tensorflow_limits(&managed.dl_tensor, status) < 0:
        return NULL
    return TFBUF_HandleFromDLPack(managed, status)


cdef public void* TFE_GetDLDevice(Handle* handle, TF_Status* status) noexcept nogil:
    if check_handle(handle, status) < 0:
        return NULL
    cdef Device* device = <Device*>malloc(sizeof(Device))
    if device == NULL:
        out_of_memory(status, sizeof(Device))
    else:
        device[0] = handle.device
    return device
