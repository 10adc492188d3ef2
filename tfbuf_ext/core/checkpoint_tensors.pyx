"""Whole tensors from a checkpoint, which may store one as slices under keys of their own."""

from libc.stdint cimport int64_t, uint8_t

from tfbuf_ext.core.checkpoint cimport ENTRY_SLICE, blame, find_entry
from tfbuf_ext.core.checkpoint_data cimport check_stored, read_stored
from tfbuf_ext.core.copy cimport copy_into
from tfbuf_ext.core.dtype cimport dtype_name, is_dtype
from tfbuf_ext.core.handle cimport allocate_handle, itemsize, release
from tfbuf_ext.core.input_file cimport fail_corrupt
from tfbuf_ext.core.status cimport CAUSE_TYPE, clear_status, fail, init_status
from tfbuf_ext.core.strides cimport is_compact
from tfbuf_ext.core.types cimport MAX_RANK, TF_UNIMPLEMENTED
from tfbuf_ext.core.vector cimport Vector, append, clear_vector
from tfbuf_ext.core.wire cimport (
    DELIMITED, VARINT, Cursor, Field, Writer, cursor_over, new_writer, next_field, write_raw
)

cdef enum:
    SLICE_EXTENT = DELIMITED + 8 * 1
    EXTENT_START = VARINT + 8 * 1
    EXTENT_LENGTH = VARINT + 8 * 2
    WHOLE_AXIS = -1

cdef struct Extents:
    int64_t starts[MAX_RANK]
    int64_t lengths[MAX_RANK]

cdef struct Slices:
    size_t count
    Vector entries  # a `const Entry*` for each
    Vector starts  # an int64_t for each axis of each


cdef inline const Entry* entry_of(const Slices* slices, size_t index) noexcept nogil:
    return (<const Entry**>slices.entries.data)[index]


cdef inline int64_t start_of(const Slices* slices, size_t index, int axis) noexcept nogil:
    return (<int64_t*>slices.starts.data)[index * entry_of(slices, index).ndim + axis]


cdef void clear_slices(Slices* slices) noexcept nogil:
    clear_vector(&slices.entries)
    clear_vector(&slices.starts)


cdef bint read_extents(
    Cursor message, int ndim, Extents* extents, TF_Status* status
) noexcept nogil:
    cdef Field field, inner
    cdef int axis = 0
    while next_field(&message, &field, status):
        if field.tag != SLICE_EXTENT:
            continue
        if axis == ndim:
            return False
        extents.starts[axis] = 0
        extents.lengths[axis] = WHOLE_AXIS
        while next_field(&field.content, &inner, status):
            if inner.tag == EXTENT_START:
                extents.starts[axis] = <int64_t>inner.number
            elif inner.tag == EXTENT_LENGTH:
                extents.lengths[axis] = <int64_t>inner.number
        if field.content.failed:
            return False
        axis += 1
    return axis == ndim and not message.failed


cdef void write_byte(Writer* key, uint8_t byte) noexcept nogil:
    write_raw(key, &byte, 1)


cdef void write_ordered_number(Writer* key, int64_t value) noexcept nogil:
    """Big-endian in the fewest bytes that leave room to flip one leading bit for each byte."""
    cdef int64_t magnitude = ~value if value < 0 else value
    cdef int size = 1
    cdef int index, flipped
    while size < 10 and magnitude >> (7 * size - 1) != 0:
        size += 1
    for index in range(size):
        flipped = max(0, min(8, size - 8 * index))
        write_byte(key, (value >> min(63, 8 * (size - 1 - index))) ^ (0xFF00 >> flipped))


cdef void write_slice_key(Writer* key, const Entry* tensor, const Extents* extents) noexcept nogil:
    """In TensorFlow's order-preserving code: zero, the name, the rank, and each extent."""
    cdef size_t index
    cdef uint8_t byte
    cdef int axis
    write_byte(key, 0)
    for index in range(tensor.name.left):
        byte = tensor.name.next[index]
        write_byte(key, byte)
        if byte == 0 or byte == 0xFF:
            write_byte(key, ~byte)
    write_byte(key, 0)
    write_byte(key, 1)
    write_byte(key, tensor.ndim > 0)  # how many bytes the rank takes
    if tensor.ndim > 0:
        write_byte(key, tensor.ndim)
    for axis in range(tensor.ndim):
        write_ordered_number(key, extents.starts[axis])
        write_ordered_number(key, extents.lengths[axis])


cdef bint fits(const Entry* stored, const Entry* tensor, const Extents* extents) noexcept nogil:
    cdef int64_t length
    cdef int axis
    if stored.dtype != tensor.dtype or stored.ndim != tensor.ndim or stored.sliced:
        return False
    for axis in range(tensor.ndim):
        length = extents.lengths[axis]
        if stored.shape[axis] != (tensor.shape[axis] if length == WHOLE_AXIS else length):
            return False
        if not 0 <= extents.starts[axis] <= tensor.shape[axis] - stored.shape[axis]:
            return False
    return True


cdef int add_slice(
    const Checkpoint* checkpoint, const Entry* tensor, Cursor message, Slices* slices,
    TF_Status* status
) noexcept nogil:
    cdef Extents extents
    cdef Writer key = new_writer(status)
    cdef const Entry* stored = NULL
    if not read_extents(message, tensor.ndim, &extents, status):
        return fail_corrupt(status, "a slice is malformed")
    write_slice_key(&key, tensor, &extents)
    if not key.failed:
        stored = find_entry(checkpoint, cursor_over(key.bytes.data, key.bytes.size))
    clear_vector(&key.bytes)
    if key.failed:
        return -1
    if stored == NULL:
        return fail_corrupt(status, "a slice is missing")
    if not fits(stored, tensor, &extents):
        return fail_corrupt(status, "a slice does not fit the tensor")
    if append(&slices.entries, &stored, sizeof(stored), status) < 0:
        return -1
    slices.count += 1
    return append(&slices.starts, extents.starts, tensor.ndim * sizeof(int64_t), status)


cdef int list_slices(
    const Checkpoint* checkpoint, const Entry* tensor, Slices* slices, TF_Status* status
) noexcept nogil:
    cdef Cursor message = tensor.message
    cdef Field field
    slices[0] = Slices(0, Vector(NULL, 0, 0), Vector(NULL, 0, 0))
    while next_field(&message, &field, status):
        if field.tag == ENTRY_SLICE:
            if add_slice(checkpoint, tensor, field.content, slices, status) < 0:
                return -1
    return 0


cdef bint overlap(const Slices* slices, size_t first, size_t second) noexcept nogil:
    cdef const Entry* one = entry_of(slices, first)
    cdef const Entry* other = entry_of(slices, second)
    cdef int64_t distance
    cdef int axis
    for axis in range(one.ndim):
        distance = start_of(slices, second, axis) - start_of(slices, first, axis)
        if distance >= one.shape[axis] or -distance >= other.shape[axis]:
            return False
    return one.count > 0 and other.count > 0


cdef bint share_bytes(const Entry* one, const Entry* other) noexcept nogil:
    return one.shard == other.shard and (
        max(one.offset, other.offset) < min(one.offset + one.size, other.offset + other.size)
    )


cdef int check_cover(const Entry* tensor, const Slices* slices, TF_Status* status) noexcept nogil:
    """Each element must be set exactly once, and from bytes of its own, which bounds the size."""
    cdef int64_t covered = 0
    cdef size_t index, earlier
    for index in range(slices.count):
        for earlier in range(index):
            if overlap(slices, earlier, index) or share_bytes(
                entry_of(slices, earlier), entry_of(slices, index)
            ):
                return fail_corrupt(status, "two slices overlap")
        covered += entry_of(slices, index).count
    return 0 if covered == tensor.count else fail_corrupt(status, "the slices leave a gap")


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
    const Checkpoint* checkpoint, const Entry* tensor, const Slices* slices, size_t index,
    Handle* result, TF_Status* status
) noexcept nogil:
    cdef const Entry* stored = entry_of(slices, index)
    cdef char* corner = result.data
    cdef int axis
    if stored.count == 0:
        return 0
    for axis in range(tensor.ndim):
        corner += start_of(slices, index, axis) * result.strides[axis] * itemsize(result)
    if is_compact(stored.shape, result.strides, stored.ndim, stored.count):
        return read_stored(checkpoint, tensor, stored, corner, status)
    cdef Handle* part = read_whole(checkpoint, tensor, stored, status)
    cdef int outcome = -1 if part == NULL else copy_into(corner, result.strides, part, status)
    release(part)
    return outcome


cdef Handle* assemble(
    const Checkpoint* checkpoint, const Entry* tensor, Slices* slices, TF_Status* status
) noexcept nogil:
    cdef size_t index
    if (
        list_slices(checkpoint, tensor, slices, status) < 0
        or check_cover(tensor, slices, status) < 0
    ):
        blame(checkpoint, tensor, NULL, status)
        return NULL
    for index in range(slices.count):
        if check_stored(checkpoint, tensor, entry_of(slices, index), status) < 0:
            return NULL
    cdef Handle* result = allocate_for(checkpoint, tensor, tensor, status)
    for index in range(slices.count):
        if result != NULL and read_slice(checkpoint, tensor, slices, index, result, status) < 0:
            release(result)
            return NULL
    return result


cdef Handle* read_checkpoint_tensor(
    const Checkpoint* checkpoint, const Entry* tensor, TF_Status* status
) noexcept nogil:
    cdef Slices slices
    cdef Handle* result = NULL
    if not is_dtype(tensor.dtype):
        fail(
            status, TF_UNIMPLEMENTED + 256 * CAUSE_TYPE,
            "tfbuf has no tensors of its dtype, %s (TensorFlow's number %d)",
            dtype_name(tensor.dtype), tensor.dtype
        )
        blame(checkpoint, tensor, NULL, status)
    elif tensor.sliced:
        result = assemble(checkpoint, tensor, &slices, status)
        clear_slices(&slices)
    elif check_stored(checkpoint, tensor, tensor, status) == 0:
        result = read_whole(checkpoint, tensor, tensor, status)
    return result


cdef uint64_t stored_bytes(const Checkpoint* checkpoint, const Entry* tensor) noexcept nogil:
    cdef TF_Status ignored  # reading the tensor will report it
    cdef Slices slices
    cdef uint64_t total = 0
    cdef size_t index
    if not tensor.sliced:
        return tensor.size
    init_status(&ignored)
    list_slices(checkpoint, tensor, &slices, &ignored)
    for index in range(slices.count):
        total += entry_of(&slices, index).size
    clear_slices(&slices)
    clear_status(&ignored)
    return total
