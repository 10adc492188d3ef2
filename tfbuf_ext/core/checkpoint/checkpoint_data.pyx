"""Reading and mapping what a checkpoint's data files hold."""

from libc.errno cimport errno
from libc.stdint cimport int64_t, uint32_t, uint64_t
from posix.mman cimport MAP_FAILED, MAP_SHARED, PROT_READ, mmap, munmap

from tfbuf_ext.core.base.status cimport CORRUPT, fail, shape_text
from tfbuf_ext.core.base.types cimport TF_STRING, TF_UINT8, TF_TString
from tfbuf_ext.core.checkpoint.checkpoint cimport blame, enter_shard, leave_shard
from tfbuf_ext.core.checkpoint.checkpoint_strings cimport read_strings
from tfbuf_ext.core.files.crc32c cimport CRC_BYTES, check_crc
from tfbuf_ext.core.files.input_file cimport (
    check_range, fail_corrupt, fail_errno, measure_input, parallel_crc, read_input
)
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_COMPLEX, dtype_name, is_dtype, is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport Layout, consume_foreign, host_layout, new_view
from tfbuf_ext.core.tensor.storage cimport Owner, Storage


cdef int check_entry(
    const Checkpoint* checkpoint, const Entry* stored, TF_Status* status
) noexcept nogil:
    if stored.shard >= <uint64_t>checkpoint.shard_count:
        return fail_corrupt(status, "it lies in a data file that the checkpoint does not have")
    if stored.dtype == TF_STRING:
        if stored.size >= <uint64_t>stored.count + CRC_BYTES or stored.size == stored.count == 0:
            return 0
    elif stored.size == <uint64_t>stored.count * DTYPES[stored.dtype].size:
        return 0
    return fail(
        status, CORRUPT, "the file is corrupt: %llu bytes do not make %s of shape %s",
        <unsigned long long>stored.size, dtype_name(stored.dtype),
        shape_text(stored.shape, stored.ndim).text
    )


cdef int check_stored(
    const Checkpoint* checkpoint, const Entry* tensor, const Entry* stored, TF_Status* status
) noexcept nogil:
    if check_entry(checkpoint, stored, status) < 0:
        return blame(checkpoint, tensor, NULL, status)
    cdef int file = enter_shard(checkpoint, stored.shard, status)
    cdef uint64_t file_size = 0
    cdef bint measured = file >= 0 and measure_input(file, &file_size, status) == 0
    leave_shard(checkpoint, stored.shard, file)
    if measured and check_range(stored.offset, stored.size, file_size, status) == 0:
        return 0
    return blame(checkpoint, tensor, stored, status)


cdef void swap_bytes(void* data, size_t nbytes, size_t width) noexcept nogil:
    cdef char* number = <char*>data
    cdef size_t index
    while number < <char*>data + nbytes:
        for index in range(width // 2):
            number[index], number[width - 1 - index] = number[width - 1 - index], number[index]
        number += width


cdef int read_numbers(
    int file, const Entry* stored, bint big_endian, char* target, TF_Status* status
) noexcept nogil:
    cdef size_t parts = 2 if DTYPES[stored.dtype].kind == KIND_COMPLEX else 1
    cdef uint32_t crc = 0
    if read_input(file, stored.offset, target, stored.size, &crc, status) < 0:
        return -1
    if big_endian:
        swap_bytes(target, stored.size, DTYPES[stored.dtype].size // parts)
    return check_crc(crc, stored.crc, "the tensor", status)


cdef int read_stored(
    const Checkpoint* checkpoint, const Entry* tensor, const Entry* stored, char* target,
    TF_Status* status
) noexcept nogil:
    cdef int file = enter_shard(checkpoint, stored.shard, status)
    cdef int outcome = -1
    if file >= 0 and stored.dtype == TF_STRING:
        outcome = read_strings(file, stored, checkpoint.big_endian, <TF_TString*>target, status)
    elif file >= 0:
        outcome = read_numbers(file, stored, checkpoint.big_endian, target, status)
    leave_shard(checkpoint, stored.shard, file)
    return 0 if outcome == 0 else blame(checkpoint, tensor, stored, status)


cdef bint is_mappable(const Checkpoint* checkpoint, const Entry* tensor) noexcept nogil:
    return (
        is_dtype(tensor.dtype) and is_plain_dtype(tensor.dtype) and tensor.count > 0
        and tensor.slice_count == 0 and not checkpoint.big_endian
    )


cdef void unmap(void* data, size_t nbytes, void* unused) noexcept nogil:
    munmap(data, nbytes)


cdef Handle* map_file(int file, TF_Status* status) noexcept nogil:
    cdef uint64_t size = 0
    if measure_input(file, &size, status) < 0:
        return NULL
    cdef Owner owner = Owner(mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0), size, unmap, NULL)
    if owner.data == MAP_FAILED:
        fail_errno(status, errno, "cannot map the file")
        return NULL
    cdef Layout layout = host_layout(TF_UINT8, <int64_t*>&size, NULL, 1, owner.data)
    layout.readonly = True
    return consume_foreign(&layout, &owner, status)


cdef Handle* map_shard(
    const Checkpoint* checkpoint, const Entry* tensor, TF_Status* status
) noexcept nogil:
    if check_stored(checkpoint, tensor, tensor, status) < 0:
        return NULL
    cdef int file = enter_shard(checkpoint, tensor.shard, status)
    cdef Handle* mapping = NULL if file < 0 else map_file(file, status)
    leave_shard(checkpoint, tensor.shard, file)
    if mapping == NULL:
        blame(checkpoint, tensor, tensor, status)
    return mapping


cdef Handle* view_mapped(
    const Checkpoint* checkpoint, const Entry* tensor, const Handle* shard, TF_Status* status
) noexcept nogil:
    # The file may have shrunk or grown since it was mapped, so both must hold the tensor.
    if check_stored(checkpoint, tensor, tensor, status) < 0:
        return NULL
    if check_range(tensor.offset, tensor.size, shard.count, status) < 0 or check_crc(
        parallel_crc(shard.data + tensor.offset, tensor.size), tensor.crc, "the tensor", status
    ) < 0:
        blame(checkpoint, tensor, tensor, status)
        return NULL
    cdef Layout layout = host_layout(
        tensor.dtype, tensor.shape, NULL, tensor.ndim, shard.data + tensor.offset
    )
    layout.readonly = True
    return new_view(&layout, <Storage*>shard.storage, status)
