"""TF_Tensor."""

from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from tfbuf_ext.core.base.copy_clock cimport start_copy
from tfbuf_ext.core.base.counters cimport COPY_UNALIGNED, count_copy
from tfbuf_ext.core.base.status cimport (
    BAD_INDEX, BAD_TYPE, BAD_VALUE, clear_status, fail, out_of_memory, shape_text
)
from tfbuf_ext.core.base.types cimport TFBUF_Deallocator, TF_DataType, cbool
from tfbuf_ext.core.tensor.dtype cimport DTYPES, check_dtype, dtype_name, is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport (
    TENSOR_TAG, Layout, allocate_with_length, byte_size, consume_foreign, host_layout,
    is_sole_holder, itemsize, new_view, release
)
from tfbuf_ext.core.tensor.storage cimport Owner, give_back
from tfbuf_ext.core.tensor.strides cimport ALIGNMENT, checked_count, is_aligned


cdef TF_Tensor* tensor_over(Handle* view, TF_Status* status) noexcept nogil:
    if view == NULL:
        return NULL
    cdef TF_Tensor* tensor = <TF_Tensor*>malloc(sizeof(TF_Tensor))
    if tensor == NULL:
        release(view)
        out_of_memory(status, sizeof(TF_Tensor))
        return NULL
    tensor.tag = TENSOR_TAG
    tensor.view = view
    return tensor


cdef int check_tensor(const TF_Tensor* tensor, TF_Status* status) noexcept nogil:
    if tensor == NULL:
        return fail(status, BAD_VALUE, "the tensor is NULL")
    if tensor.tag != TENSOR_TAG:
        return fail(
            status, BAD_VALUE,
            "the pointer is not a live TF_Tensor made by tfbuf. Link C code that exchanges "
            "tensors with `tfbuf config --libs`, and reach real TensorFlow through DLPack or "
            "tfbuf.foreign"
        )
    return 0


cdef Handle* wrap_compact(
    int dtype, const int64_t* dims, int num_dims, Owner owner
) noexcept nogil:
    """Consumes the owner's memory, on failure too."""
    cdef Layout layout = host_layout(dtype, dims, NULL, num_dims, owner.data)
    cdef Handle* view = consume_foreign(&layout, &owner, NULL)
    if view != NULL:
        view.length = owner.nbytes
    return view


cdef public size_t TF_TensorDefaultAlignment() noexcept nogil:
    return ALIGNMENT


cdef public TF_Tensor* TFBUF_WrapTensor(
    TF_DataType dtype, const int64_t* dims, int num_dims, void* data, size_t length,
    TFBUF_Deallocator deallocator, void* arg
) noexcept nogil:
    cdef Owner owner = Owner(data, length, deallocator, arg)
    return tensor_over(wrap_compact(dtype, dims, num_dims, owner), NULL)


cdef public TF_Tensor* TF_NewTensor(
    TF_DataType dtype, const int64_t* dims, int num_dims, void* data, size_t length,
    TFBUF_Deallocator deallocator, void* arg
) noexcept nogil:
    cdef Owner owner = Owner(data, length, deallocator, arg)
    if not is_plain_dtype(dtype) or is_aligned(data, ALIGNMENT):
        return tensor_over(wrap_compact(dtype, dims, num_dims, owner), NULL)
    cdef Handle* copy = allocate_with_length(dtype, dims, num_dims, length, NULL)
    if copy != NULL:
        start_copy()
        memcpy(copy.data, data, length)
        count_copy(COPY_UNALIGNED, length)
    give_back(&owner)
    return tensor_over(copy, NULL)


cdef public TF_Tensor* TF_AllocateTensor(
    TF_DataType dtype, const int64_t* dims, int num_dims, size_t length
) noexcept nogil:
    return tensor_over(allocate_with_length(dtype, dims, num_dims, length, NULL), NULL)


cdef public TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor) noexcept nogil:
    if check_tensor(tensor, NULL) < 0 or tensor.view.readonly or not is_sole_holder(tensor.view):
        return NULL
    return tensor


cdef void TF_DeleteTensor(TF_Tensor* tensor) noexcept nogil:
    if tensor == NULL or check_tensor(tensor, NULL) < 0:
        return
    cdef Handle* view = tensor.view
    tensor.tag = 0
    release(view)
    free(tensor)


cdef public TF_DataType TF_TensorType(const TF_Tensor* tensor) noexcept nogil:
    return <TF_DataType>(0 if check_tensor(tensor, NULL) < 0 else tensor.view.dtype)


cdef public int TF_NumDims(const TF_Tensor* tensor) noexcept nogil:
    return -1 if check_tensor(tensor, NULL) < 0 else tensor.view.ndim


cdef public int64_t TF_Dim(const TF_Tensor* tensor, int index) noexcept nogil:
    if check_tensor(tensor, NULL) < 0:
        return -1
    if not 0 <= index < tensor.view.ndim:
        return fail(NULL, BAD_INDEX, "no dimension %d in rank %d", index, tensor.view.ndim)
    return tensor.view.shape[index]


cdef public int64_t TF_TensorElementCount(const TF_Tensor* tensor) noexcept nogil:
    return -1 if check_tensor(tensor, NULL) < 0 else tensor.view.count


cdef public size_t TF_TensorByteSize(const TF_Tensor* tensor) noexcept nogil:
    return 0 if check_tensor(tensor, NULL) < 0 else tensor.view.length


cdef public void* TF_TensorData(const TF_Tensor* tensor) noexcept nogil:
    return NULL if check_tensor(tensor, NULL) < 0 else tensor.view.data


cdef public cbool TF_TensorIsAligned(const TF_Tensor* tensor) noexcept nogil:
    if check_tensor(tensor, NULL) < 0:
        return False
    return not is_plain_dtype(tensor.view.dtype) or is_aligned(tensor.view.data, ALIGNMENT)


cdef public cbool TFBUF_TensorIsReadOnly(const TF_Tensor* tensor) noexcept nogil:
    return check_tensor(tensor, NULL) < 0 or tensor.view.readonly


cdef void reinterpret(
    const Handle* source, int dtype, const int64_t* dims, int num_dims, TF_Tensor* target,
    TF_Status* status
) noexcept nogil:
    cdef Layout layout = host_layout(dtype, dims, NULL, num_dims, source.data)
    layout.readonly = source.readonly
    cdef Handle* view = new_view(&layout, source.storage, status)
    if view == NULL:
        return
    view.length = source.length
    view, target.view = target.view, view
    release(view)


cdef public void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int num_dims) noexcept nogil:
    if check_tensor(tensor, NULL) < 0:
        return
    cdef Handle* view = tensor.view
    cdef int64_t count = checked_count(dims, num_dims, itemsize(view), NULL)
    if count < 0:
        return
    if <size_t>(count * itemsize(view)) > view.length:
        fail(
            NULL, BAD_VALUE, "shape %s does not fit in the tensor's %zu bytes",
            shape_text(dims, num_dims).text, view.length
        )
        return
    reinterpret(view, view.dtype, dims, num_dims, tensor, NULL)


cdef public void TF_TensorBitcastFrom(
    const TF_Tensor* source, TF_DataType dtype, TF_Tensor* target, const int64_t* dims,
    int num_dims, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_tensor(source, status) < 0 or check_tensor(target, status) < 0:
        return
    if check_dtype(dtype, status) < 0:
        return
    cdef const Handle* view = source.view
    if not (is_plain_dtype(dtype) and is_plain_dtype(view.dtype)):
        fail(status, BAD_TYPE, "cannot bitcast %s to %s", dtype_name(view.dtype), dtype_name(dtype))
        return
    cdef int64_t size = DTYPES[<int>dtype].size
    cdef int64_t count = checked_count(dims, num_dims, size, status)
    if count < 0:
        return
    if count * size != byte_size(view):
        fail(
            status, BAD_VALUE, "cannot bitcast %s of shape %s to %s of shape %s: the sizes differ",
            dtype_name(view.dtype), shape_text(view.shape, view.ndim).text, dtype_name(dtype),
            shape_text(dims, num_dims).text
        )
        return
    reinterpret(view, dtype, dims, num_dims, target, status)
