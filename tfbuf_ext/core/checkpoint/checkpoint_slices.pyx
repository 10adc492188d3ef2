"""Finding a tensor's slices, and checking that they tile it."""

from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport qsort
from libc.string cimport memchr

from tfbuf_ext.core.base.arena cimport arena_array, arena_copy
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_UINT8
from tfbuf_ext.core.base.vector cimport clear_vector
from tfbuf_ext.core.checkpoint.checkpoint cimport ENTRY_SLICE, find_entry
from tfbuf_ext.core.files.input_file cimport fail_corrupt
from tfbuf_ext.core.proto.wire cimport (
    DELIMITED, VARINT, Cursor, Field, Writer, cursor_over, new_writer, next_field, write_raw
)
from tfbuf_ext.core.tensor.copy cimport CopyAxis, copy_axes

cdef enum:
    SLICE_EXTENT = DELIMITED + 8 * 1
    EXTENT_START = VARINT + 8 * 1
    EXTENT_LENGTH = VARINT + 8 * 2
    WHOLE_AXIS = -1

cdef struct Extents:
    int64_t starts[MAX_RANK]
    int64_t lengths[MAX_RANK]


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
    if stored.dtype != tensor.dtype or stored.ndim != tensor.ndim or stored.slice_count > 0:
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
    if stored.count == 0:
        return 0
    cdef size_t nbytes = tensor.ndim * sizeof(int64_t)
    cdef int64_t* starts = <int64_t*>arena_copy(&slices.arena, extents.starts, nbytes, status)
    if starts == NULL:
        return -1
    slices.items[slices.count] = Slice(stored, starts)
    slices.count += 1
    return 0


cdef int list_slices(
    const Checkpoint* checkpoint, const Entry* tensor, Slices* slices, TF_Status* status
) noexcept nogil:
    cdef Cursor message = tensor.message
    cdef Field field
    slices.items = <Slice*>arena_array(&slices.arena, tensor.slice_count, sizeof(Slice), status)
    if slices.items == NULL:
        return -1
    while next_field(&message, &field, status):
        if field.tag == ENTRY_SLICE:
            if add_slice(checkpoint, tensor, field.content, slices, status) < 0:
                return -1
    return 0


cdef int compare_places(const void* first, const void* second) noexcept nogil:
    cdef const Entry* one = (<Slice*>first).stored
    cdef const Entry* other = (<Slice*>second).stored
    if one.shard != other.shard:
        return -1 if one.shard < other.shard else 1
    return (one.offset > other.offset) - (one.offset < other.offset)


cdef bint share_bytes(Slices* slices) noexcept nogil:
    cdef const Entry* one
    cdef const Entry* following
    cdef size_t index
    qsort(slices.items, slices.count, sizeof(Slice), compare_places)
    for index in range(1, slices.count):
        one, following = slices.items[index - 1].stored, slices.items[index].stored
        if one.shard == following.shard and following.offset - one.offset < one.size:
            return True
    return False


cdef bint is_cut(const Entry* tensor, const Slices* slices, int axis) noexcept nogil:
    cdef size_t index
    for index in range(slices.count):
        if slices.items[index].stored.shape[axis] != tensor.shape[axis]:
            return True
    return False


cdef int reach_every_element(const Entry* tensor, Slices* slices, TF_Status* status) noexcept nogil:
    """1, 0 or -1. It marks each slice on a map, which leaves out the axes that none cuts."""
    cdef int64_t steps[MAX_RANK]
    cdef int64_t cells = 1
    cdef int axis
    for axis in range(tensor.ndim - 1, -1, -1):
        steps[axis] = cells if is_cut(tensor, slices, axis) else 0
        if steps[axis] != 0:
            cells *= tensor.shape[axis]
    cdef char* marks = <char*>arena_array(&slices.arena, cells, 1, status)
    if marks == NULL:
        return -1

    cdef CopyAxis axes[MAX_RANK]
    cdef char mark = 1
    cdef char* corner
    cdef Slice part
    for part in slices.items[:slices.count]:
        corner = marks
        for axis in range(tensor.ndim):
            corner += part.starts[axis] * steps[axis]
            axes[axis] = CopyAxis(part.stored.shape[axis] if steps[axis] else 1, steps[axis], 0)
        copy_axes(corner, &mark, axes, tensor.ndim, TF_UINT8, status)
    return memchr(marks, 0, cells) == NULL


cdef int check_cover(const Entry* tensor, Slices* slices, TF_Status* status) noexcept nogil:
    cdef int64_t spare = tensor.count
    cdef size_t index
    for index in range(slices.count):
        spare -= slices.items[index].stored.count
        if spare < 0:
            break
    if spare > 0:
        return fail_corrupt(status, "the slices leave a gap")
    if spare < 0 or share_bytes(slices):
        return fail_corrupt(status, "two slices overlap")
    # They have as many elements as the tensor, so they overlap only if they also miss one.
    cdef int is_whole = 1 if tensor.count == 0 else reach_every_element(tensor, slices, status)
    if is_whole == 0:
        return fail_corrupt(status, "two slices overlap")
    return -1 if is_whole < 0 else 0
