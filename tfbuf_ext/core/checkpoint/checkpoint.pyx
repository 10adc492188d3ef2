"""Opening a checkpoint, and finding its entries and data files."""

from libc.stdint cimport INT32_MAX
from libc.stdio cimport snprintf
from libc.stdlib cimport free
from libc.string cimport strlen
from posix.unistd cimport close

from tfbuf_ext.core.base.arena cimport arena_array, arena_copy, clear_arena
from tfbuf_ext.core.base.status cimport (
    CORRUPT, UNKNOWN_NAME, TF_Message, clear_status, fail, new_zeroed, prefix_failure
)
from tfbuf_ext.core.base.types cimport TF_UNIMPLEMENTED
from tfbuf_ext.core.base.vector cimport Vector, clear_vector
from tfbuf_ext.core.files.input_file cimport fail_corrupt, is_replaced, open_input
from tfbuf_ext.core.files.sorted_table cimport Row, compare_keys, read_table
from tfbuf_ext.core.proto.shape_proto cimport PartialShape, read_shape_proto
from tfbuf_ext.core.proto.wire cimport FIXED32, VARINT, Field, holds_items, next_field, read_varint
from tfbuf_ext.core.tensor.dtype cimport DTYPES, is_dtype
from tfbuf_ext.core.tensor.strides cimport checked_count

cdef extern from "<limits.h>":
    enum:
        PATH_MAX

cdef enum:
    HEADER_SHARD_COUNT = VARINT + 8 * 1
    HEADER_ENDIANNESS = VARINT + 8 * 2
    HEADER_VERSION = DELIMITED + 8 * 3
    V1_METADATA = DELIMITED + 8 * 1
    VERSION_MIN_CONSUMER = VARINT + 8 * 2
    VERSION_BAD_CONSUMERS = VARINT + 8 * 3
    OUR_VERSION = 1

cdef enum:
    ENTRY_DTYPE = VARINT + 8 * 1
    ENTRY_SHAPE = DELIMITED + 8 * 2
    ENTRY_SHARD = VARINT + 8 * 3
    ENTRY_OFFSET = VARINT + 8 * 4
    ENTRY_SIZE = VARINT + 8 * 5
    ENTRY_CRC = FIXED32 + 8 * 6

cdef enum:
    MOST_ATTEMPTS = 16

cdef struct Path:
    char text[PATH_MAX + 1]  # one that is cut short is still too long to open


cdef int as_data_loss(TF_Status* status) noexcept nogil:
    """What would be a bad argument from a caller is corruption in a file."""
    return fail_corrupt(status, TF_Message(status))


cdef int check_version(Cursor message, TF_Status* status) noexcept nogil:
    cdef bint refused = False
    cdef Field field
    while next_field(&message, &field, status):
        if field.tag == VERSION_MIN_CONSUMER:
            refused |= <int>field.number > OUR_VERSION
        while holds_items(&field, VERSION_BAD_CONSUMERS) and field.content.left > 0:
            refused |= read_varint(&field.content) == OUR_VERSION
    if refused:
        return fail(status, TF_UNIMPLEMENTED, "the checkpoint is of a later version of the format")
    return as_data_loss(status) if message.failed else 0


cdef int read_header(Checkpoint* checkpoint, Cursor message, TF_Status* status) noexcept nogil:
    cdef uint64_t shard_count = 0
    cdef Field field
    while next_field(&message, &field, status):
        if field.tag == HEADER_SHARD_COUNT:
            shard_count = field.number
        elif field.tag == HEADER_ENDIANNESS:
            checkpoint.big_endian = field.number == 1
        elif field.tag == HEADER_VERSION and check_version(field.content, status) < 0:
            return -1
        elif field.tag == V1_METADATA:
            return fail(
                status, TF_UNIMPLEMENTED,
                "the checkpoint is in the V1 format, and only V2 is read: save it again with "
                "TensorFlow 0.12 or later"
            )
    if message.failed:
        return as_data_loss(status)
    if shard_count > <uint64_t>INT32_MAX:
        return fail_corrupt(status, "the number of data files is out of range")
    checkpoint.shard_count = shard_count
    return 0


cdef int read_entry(Entry* entry, Arena* arena, TF_Status* status) noexcept nogil:
    cdef Cursor message = entry.message
    cdef PartialShape shape
    cdef Field field
    shape.ndim = 0
    while next_field(&message, &field, status):
        if field.tag == ENTRY_DTYPE:
            entry.dtype = <int>field.number
        elif field.tag == ENTRY_SHARD:
            entry.shard = field.number
        elif field.tag == ENTRY_OFFSET:
            entry.offset = field.number
        elif field.tag == ENTRY_SIZE:
            entry.size = field.number
        elif field.tag == ENTRY_CRC:
            entry.crc = field.number
        elif field.tag == ENTRY_SLICE:
            entry.slice_count += 1
        elif field.tag == ENTRY_SHAPE and read_shape_proto(field.content, &shape, status) < 0:
            return as_data_loss(status)
    if message.failed:
        return as_data_loss(status)
    if shape.ndim < 0:
        return fail_corrupt(status, "the rank is unknown")
    cdef int64_t width = DTYPES[entry.dtype].size if is_dtype(entry.dtype) else 1
    entry.count = checked_count(shape.dims, shape.ndim, width, status)
    if entry.count < 0:
        return as_data_loss(status)
    entry.ndim = shape.ndim
    entry.shape = <int64_t*>arena_copy(arena, shape.dims, shape.ndim * sizeof(int64_t), status)
    return -1 if entry.shape == NULL else 0


cdef int read_rows(
    Checkpoint* checkpoint, const Row* rows, size_t count, TF_Status* status
) noexcept nogil:
    if count == 0 or rows[0].key.left > 0:
        fail(status, CORRUPT, "the table has no header, so it is no checkpoint index")
    elif read_header(checkpoint, rows[0].value, status) == 0:
        checkpoint.entry_count = count - 1
        checkpoint.entries = <Entry*>arena_array(&checkpoint.arena, count, sizeof(Entry), status)
    if checkpoint.entries == NULL:
        return prefix_failure(status, checkpoint.index_path)
    cdef Entry* entry
    cdef size_t index
    for index in range(1, count):
        entry = &checkpoint.entries[index - 1]
        entry.name = rows[index].key
        entry.message = rows[index].value
        if read_entry(entry, &checkpoint.arena, status) < 0:
            return blame(checkpoint, entry, NULL, status)
        checkpoint.tensor_count += entry.name.next[0] != 0
    checkpoint.tensors = checkpoint.entries + (checkpoint.entry_count - checkpoint.tensor_count)
    return 0


cdef int read_index(Checkpoint* checkpoint, int file, TF_Status* status) noexcept nogil:
    cdef Vector rows = Vector(NULL, 0, 0)
    cdef int outcome = read_table(file, &rows, &checkpoint.arena, status)
    if outcome < 0:
        prefix_failure(status, checkpoint.index_path)
    else:
        outcome = read_rows(checkpoint, <Row*>rows.data, rows.size // sizeof(Row), status)
    clear_vector(&rows)
    return outcome


cdef Path shard_path(const Checkpoint* checkpoint, int shard) noexcept nogil:
    cdef Path path
    snprintf(
        path.text, sizeof(path.text), "%s.data-%05d-of-%05d", checkpoint.prefix, shard,
        checkpoint.shard_count
    )
    return path


cdef Checkpoint* new_checkpoint(
    int index, const char* index_path, const char* prefix, TF_Status* status
) noexcept nogil:
    cdef Checkpoint* checkpoint = <Checkpoint*>new_zeroed(sizeof(Checkpoint), status)
    cdef int shard
    if checkpoint == NULL:
        return NULL
    for shard in range(HELD_SHARDS):
        checkpoint.files[shard] = -1
    checkpoint.index_path = arena_copy(&checkpoint.arena, index_path, strlen(index_path), status)
    checkpoint.prefix = arena_copy(&checkpoint.arena, prefix, strlen(prefix), status)
    if (
        checkpoint.index_path == NULL or checkpoint.prefix == NULL
        or read_index(checkpoint, index, status) < 0
    ):
        TF_DeleteCheckpointReader(checkpoint)
        return NULL
    for shard in range(min(checkpoint.shard_count, <int>HELD_SHARDS)):
        checkpoint.files[shard] = open_input(shard_path(checkpoint, shard).text, status)
    clear_status(status)
    return checkpoint


cdef Checkpoint* open_checkpoint(
    const char* index_path, const char* prefix, TF_Status* status
) noexcept nogil:
    """A save replaces the index and then deletes the old data, perhaps before that was opened."""
    cdef Checkpoint* checkpoint = NULL
    cdef bint is_stale
    cdef int index, _
    for _ in range(MOST_ATTEMPTS):
        TF_DeleteCheckpointReader(checkpoint)
        index = open_input(index_path, status)
        if index < 0:
            prefix_failure(status, index_path)
            return NULL
        checkpoint = new_checkpoint(index, index_path, prefix, status)
        is_stale = checkpoint != NULL and is_replaced(index, index_path)
        close(index)
        if not is_stale:
            break
    return checkpoint


cdef void TF_DeleteCheckpointReader(Checkpoint* checkpoint) noexcept nogil:
    cdef int shard
    if checkpoint == NULL:
        return
    for shard in range(HELD_SHARDS):
        if checkpoint.files[shard] >= 0:
            close(checkpoint.files[shard])
    clear_arena(&checkpoint.arena)
    free(checkpoint)


cdef const Entry* find_entry(const Checkpoint* checkpoint, Cursor name) noexcept nogil:
    cdef size_t low = 0
    cdef size_t high = checkpoint.entry_count
    cdef size_t middle
    cdef int order
    while low < high:
        middle = (low + high) // 2
        order = compare_keys(name, checkpoint.entries[middle].name)
        if order == 0:
            return &checkpoint.entries[middle]
        if order < 0:
            high = middle
        else:
            low = middle + 1
    return NULL


cdef const Entry* find_tensor(
    const Checkpoint* checkpoint, Cursor name, TF_Status* status
) noexcept nogil:
    cdef const Entry* entry = find_entry(checkpoint, name)
    if entry != NULL and entry >= checkpoint.tensors:
        return entry
    fail(
        status, UNKNOWN_NAME, "%s: there is no tensor '%.*s'", checkpoint.index_path,
        <int>name.left, name.next
    )
    return NULL


cdef inline bint is_held(const Checkpoint* checkpoint, uint64_t shard) noexcept nogil:
    return shard < HELD_SHARDS and checkpoint.files[shard] >= 0


cdef int enter_shard(
    const Checkpoint* checkpoint, uint64_t shard, TF_Status* status
) noexcept nogil:
    if is_held(checkpoint, shard):
        return checkpoint.files[shard]
    return open_input(shard_path(checkpoint, shard).text, status)


cdef void leave_shard(const Checkpoint* checkpoint, uint64_t shard, int file) noexcept nogil:
    if file >= 0 and not is_held(checkpoint, shard):
        close(file)


cdef int blame(
    const Checkpoint* checkpoint, const Entry* tensor, const Entry* stored, TF_Status* status
) noexcept nogil:
    cdef const char* name = tensor.name.next
    if name[0] == 0:
        name += 1  # a slice's key goes on with its tensor's name
    fail(status, status.code + 256 * status.cause, "tensor '%s': %s", name, TF_Message(status))
    if stored == NULL:
        return prefix_failure(status, checkpoint.index_path)
    return prefix_failure(status, shard_path(checkpoint, stored.shard).text)
