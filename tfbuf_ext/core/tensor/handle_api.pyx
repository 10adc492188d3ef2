"""The public calls on TFE_TensorHandle. Those that TensorFlow has reset the status as it does."""

from libc.stdint cimport int64_t, uintptr_t

from tfbuf_ext.core.base.counters cimport COPY_STRIDED
from tfbuf_ext.core.base.status cimport BAD_INDEX, TF_Status, clear_status, fail
from tfbuf_ext.core.base.types cimport TFBUF_Deallocator, TF_DataType, cbool
from tfbuf_ext.core.tensor.copy cimport counted_clone
from tfbuf_ext.core.tensor.device cimport device_type_name, full_device_name
from tfbuf_ext.core.tensor.handle cimport (
    Handle, Layout, check_handle, check_on_host, consume_foreign, host_layout, release, retain
)
from tfbuf_ext.core.tensor.storage cimport Owner
from tfbuf_ext.core.tensor.tensor cimport TF_Tensor, check_tensor, tensor_over


cdef public Handle* TFE_NewTensorHandle(const TF_Tensor* tensor, TF_Status* status) noexcept nogil:
    clear_status(status)
    return NULL if check_tensor(tensor, status) < 0 else retain(tensor.view)


cdef public Handle* TFBUF_WrapStrided(
    TF_DataType dtype, const int64_t* dims, const int64_t* strides, int num_dims, void* data,
    size_t length, size_t offset, cbool read_only, TFBUF_Deallocator deallocator, void* arg,
    TF_Status* status
) noexcept nogil:
    clear_status(status)
    cdef Owner owner = Owner(data, length, deallocator, arg)
    cdef void* first = <void*>(<uintptr_t>data + offset)
    cdef Layout layout = host_layout(dtype, dims, strides, num_dims, first)
    layout.readonly = read_only
    return consume_foreign(&layout, &owner, status)


cdef public Handle* TFE_TensorHandleCopySharingTensor(
    Handle* handle, TF_Status* status
) noexcept nogil:
    return NULL if check_handle(handle, status) < 0 else retain(handle)


cdef public void TFE_DeleteTensorHandle(Handle* handle) noexcept nogil:
    if handle != NULL and check_handle(handle, NULL) == 0:
        release(handle)


cdef public TF_Tensor* TFE_TensorHandleResolve(Handle* handle, TF_Status* status) noexcept nogil:
    clear_status(status)
    if check_handle(handle, status) < 0 or check_on_host(handle, status) < 0:
        return NULL
    if handle.compact:
        return tensor_over(retain(handle), status)
    return tensor_over(counted_clone(handle, COPY_STRIDED, status), status)


cdef public TF_DataType TFE_TensorHandleDataType(Handle* handle) noexcept nogil:
    return <TF_DataType>(0 if check_handle(handle, NULL) < 0 else handle.dtype)


cdef public int TFE_TensorHandleNumDims(Handle* handle, TF_Status* status) noexcept nogil:
    clear_status(status)
    return -1 if check_handle(handle, status) < 0 else handle.ndim


cdef public int64_t TFE_TensorHandleNumElements(Handle* handle, TF_Status* status) noexcept nogil:
    clear_status(status)
    return -1 if check_handle(handle, status) < 0 else handle.count


cdef public int64_t TFE_TensorHandleDim(
    Handle* handle, int index, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_handle(handle, status) < 0:
        return -1
    if not 0 <= index < handle.ndim:
        return fail(status, BAD_INDEX, "no dimension %d in rank %d", index, handle.ndim)
    return handle.shape[index]


cdef public const char* TFE_TensorHandleDeviceName(
    Handle* handle, TF_Status* status
) noexcept nogil:
    if check_handle(handle, status) < 0:
        return NULL
    return full_device_name(handle.device.kind, handle.device.index, status)


cdef public const char* TFE_TensorHandleBackingDeviceName(
    Handle* handle, TF_Status* status
) noexcept nogil:
    return TFE_TensorHandleDeviceName(handle, status)


cdef public const char* TFE_TensorHandleDeviceType(
    Handle* handle, TF_Status* status
) noexcept nogil:
    if check_handle(handle, status) < 0:
        return NULL
    return device_type_name(handle.device.kind)


cdef public int TFE_TensorHandleDeviceID(Handle* handle, TF_Status* status) noexcept nogil:
    return -1 if check_handle(handle, status) < 0 else handle.device.index


cdef public void* TFBUF_HandleData(Handle* handle) noexcept nogil:
    return NULL if check_handle(handle, NULL) < 0 else handle.data


cdef public const int64_t* TFBUF_HandleDims(Handle* handle) noexcept nogil:
    return NULL if check_handle(handle, NULL) < 0 else handle.shape


cdef public const int64_t* TFBUF_HandleStrides(Handle* handle) noexcept nogil:
    return NULL if check_handle(handle, NULL) < 0 else handle.strides


cdef public cbool TFBUF_HandleIsReadOnly(Handle* handle) noexcept nogil:
    return check_handle(handle, NULL) < 0 or handle.readonly
