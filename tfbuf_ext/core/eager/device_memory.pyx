"""The public calls that put tensors on a context's device, or ask where they lie on it."""

from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, strcmp

from tfbuf_ext.core.base.status cimport (
    BAD_BUFFER, BAD_INDEX, BAD_VALUE, TF_Status, check_given, clear_status, fail, new_zeroed
)
from tfbuf_ext.core.base.types cimport MAX_RANK, TFBUF_Deallocator, TF_DataType
from tfbuf_ext.core.eager.context cimport Context
from tfbuf_ext.core.tensor.device cimport NAMES_HOST, classify_device
from tfbuf_ext.core.tensor.handle cimport (
    Handle, Layout, allocate_handle, byte_size, check_handle, check_on_host, consume_foreign,
    host_layout, retain
)
from tfbuf_ext.core.tensor.storage cimport Owner, give_back
from tfbuf_ext.core.tensor.tensor cimport TF_Tensor, tensor_over

cdef struct DebugInfo "TFE_TensorDebugInfo":
    int ndim
    int64_t shape[MAX_RANK]


cdef int check_host(const Context* context, const char* name, TF_Status* status) noexcept nogil:
    clear_status(status)
    if check_given(context, "the context", status) < 0:
        return -1
    if name == NULL or strcmp(name, "CPU:0") == 0 or classify_device(name) == NAMES_HOST:
        return 0
    return fail(status, BAD_VALUE, "unknown device '%s': the only one is CPU:0", name)


cdef public TF_Tensor* TFE_AllocateHostTensor(
    Context* context, TF_DataType dtype, const int64_t* dims, int num_dims, TF_Status* status
) noexcept nogil:
    if check_host(context, NULL, status) < 0:
        return NULL
    return tensor_over(allocate_handle(dtype, dims, num_dims, status), status)


cdef public Handle* TFE_NewTensorHandleFromDeviceMemory(
    Context* context, const char* device_name, TF_DataType dtype, const int64_t* dims, int num_dims,
    void* data, size_t length, TFBUF_Deallocator deallocator, void* arg, TF_Status* status
) noexcept nogil:
    cdef Owner owner = Owner(data, length, deallocator, arg)
    cdef Layout layout = host_layout(dtype, dims, NULL, num_dims, data)
    if check_host(context, device_name, status) < 0:
        give_back(&owner)
        return NULL
    return consume_foreign(&layout, &owner, status)


cdef public Handle* TFE_TensorHandleCopyToDevice(
    Handle* handle, Context* context, const char* device_name, TF_Status* status
) noexcept nogil:
    if check_host(context, device_name, status) < 0 or check_handle(handle, status) < 0:
        return NULL
    return NULL if check_on_host(handle, status) < 0 else retain(handle)


cdef int check_compact(const Handle* handle, TF_Status* status) noexcept nogil:
    clear_status(status)
    if check_handle(handle, status) < 0:
        return -1
    if not handle.compact:
        return fail(status, BAD_BUFFER, "the handle is strided: see TFBUF_HandleData")
    return 0


cdef public void* TFE_TensorHandleDevicePointer(Handle* handle, TF_Status* status) noexcept nogil:
    return NULL if check_compact(handle, status) < 0 else handle.data


cdef public size_t TFE_TensorHandleDeviceMemorySize(
    Handle* handle, TF_Status* status
) noexcept nogil:
    return 0 if check_compact(handle, status) < 0 else byte_size(handle)


cdef public DebugInfo* TFE_TensorHandleTensorDebugInfo(
    Handle* handle, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_handle(handle, status) < 0:
        return NULL
    cdef DebugInfo* info = <DebugInfo*>new_zeroed(sizeof(DebugInfo), status)
    if info != NULL:
        info.ndim = handle.ndim
        memcpy(info.shape, handle.shape, handle.ndim * sizeof(int64_t))
    return info


cdef public void TFE_DeleteTensorDebugInfo(DebugInfo* info) noexcept nogil:
    free(info)


cdef public int TFE_TensorDebugInfoOnDeviceNumDims(DebugInfo* info) noexcept nogil:
    return -1 if check_given(info, "the debug info", NULL) < 0 else info.ndim


cdef public int64_t TFE_TensorDebugInfoOnDeviceDim(DebugInfo* info, int index) noexcept nogil:
    if check_given(info, "the debug info", NULL) < 0:
        return -1
    if not 0 <= index < info.ndim:
        return fail(NULL, BAD_INDEX, "no dimension %d in rank %d", index, info.ndim)
    return info.shape[index]
