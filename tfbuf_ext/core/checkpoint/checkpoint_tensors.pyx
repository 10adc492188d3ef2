"""Whole tensors from a checkpoint."""

from tfbuf_ext.core.base.arena cimport Arena, clear_arena
from tfbuf_ext.core.base.status cimport CAUSE_TYPE, clear_status, fail, init_status
from tfbuf_ext.core.base.types cimport TF_UNIMPLEMENTED
from tfbuf_ext.core.checkpoint.checkpoint cimport blame
from tfbuf_ext.core.checkpoint.checkpoint_data cimport check_stored, read_stored
from tfbuf_ext.core.checkpoint.checkpoint_slices cimport Slice, Slices, check_cover, list_slices
from tfbuf_ext.core.tensor.copy cimport copy_into
from tfbuf_ext.core.tensor.dtype cimport dtype_name, is_dtype
from tfbuf_ext.core.tensor.handle cimport allocate_handle, itemsize, release
from tfbuf_ext.core.tensor.strides cimport is_compact


cdef Handle* allocate_for(
    const Checkpoint* checkpoint, const Entry* tensor, const Entry* stored, TF_Status* status
) noexcept nogil:
    cdef Handle* result = allocate_handle(stored.dtype, stored.shape, stored.ndim, status)
    if result == NULL:
        blame(checkpoint, tensor, NULL, status)
    return result


cdef Handle* read_whole(
    const Checkpoint* checkpoint, const Entry* tensor, const Entry* stored, TF_Status* status
) noexcept nogil:
    cdef Handle* result = allocate_for(checkpoint, tensor, stored, status)
    if result != NULL and read_stored(checkpoint, tensor, stored, result.data, status) < 0:
        release(result)
        return NULL
    return result


cdef int read_slice(
    const Checkpoint* checkpoint, const Entry* tensor, const Slice* part, Handle* result,
    TF_Status* status
) noexcept nogil:
    cdef const Entry* stored = part.stored
    cdef char* corner = result.data
    cdef int axis
    for axis in range(tensor.ndim):
        corner += part.starts[axis] * result.strides[axis] * itemsize(result)
    if is_compact(stored.shape, result.strides, stored.ndim, stored.count):
        return read_stored(checkpoint, tensor, stored, corner, status)
    cdef Handle* packed = read_whole(checkpoint, tensor, stored, status)
    cdef int outcome = -1 if packed == NULL else copy_into(corner, result.strides, packed, status)
    release(packed)
    return outcome


cdef int check_slices(
    const Checkpoint* checkpoint, const Entry* tensor, Slices* slices, TF_Status* status
) noexcept nogil:
    cdef size_t index
    if list_slices(checkpoint, tensor, slices, status) < 0:
        return blame(checkpoint, tensor, NULL, status)
    for index in range(slices.count):
        if check_stored(checkpoint, tensor, slices.items[index].stored, status) < 0:
            return -1
    if check_cover(tensor, slices, status) < 0:
        return blame(checkpoint, tensor, NULL, status)
    return 0


cdef Handle* assemble(
    const Checkpoint* checkpoint, const Entry* tensor, TF_Status* status
) noexcept nogil:
    cdef Slices slices = Slices(Arena(NULL, NULL, 0, 0), NULL, 0)
    cdef Handle* result = NULL
    cdef size_t index
    if check_slices(checkpoint, tensor, &slices, status) == 0:
        result = allocate_for(checkpoint, tensor, tensor, status)
    if result != NULL:
        for index in range(slices.count):
            if read_slice(checkpoint, tensor, &slices.items[index], result, status) < 0:
                release(result)
                result = NULL
                break
    clear_arena(&slices.arena)
    return result


cdef Handle* read_checkpoint_tensor(
    const Checkpoint* checkpoint, const Entry* tensor, TF_Status* status
) noexcept nogil:
    cdef Handle* result = NULL
    if not is_dtype(tensor.dtype):
        fail(
            status, TF_UNIMPLEMENTED + 256 * CAUSE_TYPE,
            "tfbuf has no tensors of its dtype, %s (TensorFlow's number %d)",
            dtype_name(tensor.dtype), tensor.dtype
        )
        blame(checkpoint, tensor, NULL, status)
    elif tensor.slice_count > 0:
        result = assemble(checkpoint, tensor, status)
    elif check_stored(checkpoint, tensor, tensor, status) == 0:
        result = read_whole(checkpoint, tensor, tensor, status)
    return result


cdef uint64_t stored_bytes(const Checkpoint* checkpoint, const Entry* tensor) noexcept nogil:
    cdef TF_Status ignored  # reading the tensor will report it
    cdef Slices slices = Slices(Arena(NULL, NULL, 0, 0), NULL, 0)
    cdef uint64_t total = 0
    cdef size_t index
    if tensor.slice_count == 0:
        return tensor.size
    init_status(&ignored)
    list_slices(checkpoint, tensor, &slices, &ignored)
    for index in range(slices.count):
        total += slices.items[index].stored.size
    clear_arena(&slices.arena)
    clear_status(&ignored)
    return total
