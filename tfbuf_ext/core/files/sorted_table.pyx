"""Reading a sorted table: a footer locates the index block, whose rows locate the others."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from tfbuf_ext.core.base.arena cimport arena_array
from tfbuf_ext.core.base.status cimport CORRUPT, fail
from tfbuf_ext.core.base.vector cimport append, clear_vector
from tfbuf_ext.core.files.crc32c cimport check_crc, extend_crc
from tfbuf_ext.core.files.input_file cimport check_range, fail_corrupt, measure_input, read_input
from tfbuf_ext.core.files.snappy cimport expand_snappy
from tfbuf_ext.core.proto.wire cimport cursor_over, read_fixed, read_varint, take

cdef extern from *:
    const uint64_t TABLE_MAGIC "UINT64_C(0xDB4775248B80FB57)"

cdef enum:
    FOOTER_BYTES = 48
    MAGIC_BYTES = 8
    TRAILER_BYTES = 5  # the compression, and a checksum of the block and that byte
    UNCOMPRESSED = 0
    SNAPPY = 1
    # Keys share prefixes, so a small block could claim vast ones. TensorFlow writes every
    # sixteenth key in full, which keeps them within 16 times the block.
    MAX_KEY_GROWTH = 64

cdef struct Table:
    int file
    uint64_t size
    uint64_t unread  # where the last block ended: no byte is read as part of two
    Arena* arena
    TF_Status* status


cdef int read_block(Table* table, Cursor* place, Cursor* block) noexcept nogil:
    cdef uint64_t offset = read_varint(place)
    cdef uint64_t size = read_varint(place)
    if place.failed or offset < table.unread:
        return fail_corrupt(table.status, "a block is out of place")
    if check_range(offset, size, table.size - FOOTER_BYTES, table.status) < 0:
        return -1
    table.unread = offset + size + TRAILER_BYTES
    cdef char* data = <char*>arena_array(table.arena, size + TRAILER_BYTES, 1, table.status)
    if data == NULL:
        return -1
    if read_input(table.file, offset, data, size + TRAILER_BYTES, NULL, table.status) < 0:
        return -1
    cdef Cursor trailer = cursor_over(data + size, TRAILER_BYTES)
    cdef uint64_t compression = read_fixed(&trailer, 1)
    cdef uint32_t crc = extend_crc(0, data, size + 1)
    if check_crc(crc, read_fixed(&trailer, 4), "a block of the index", table.status) < 0:
        return -1
    block[0] = cursor_over(data, size)
    if compression == SNAPPY:
        return expand_snappy(block, table.arena, table.status)
    if compression != UNCOMPRESSED:
        return fail_corrupt(table.status, "a block has an unknown compression")
    return 0


cdef bint drop_restarts(Cursor* block) noexcept nogil:
    """A block ends with offsets for seeking, and their count. Reading it all needs neither."""
    if block.left < 4:
        return False
    block.left -= 4
    cdef Cursor count = cursor_over(block.next + block.left, 4)
    cdef uint64_t nbytes = 4 * read_fixed(&count, 4)
    if nbytes > block.left:
        return False
    block.left -= nbytes
    return True


cdef int append_rows(Table* table, Cursor* place, Vector* rows) noexcept nogil:
    cdef Cursor block, suffix
    if read_block(table, place, &block) < 0:
        return -1
    if not drop_restarts(&block):
        return fail_corrupt(table.status, "a block is too short")
    cdef Row row = Row(cursor_over(block.next, 0), cursor_over(block.next, 0))
    cdef uint64_t key_room = MAX_KEY_GROWTH * block.left
    cdef uint64_t shared, unshared, value_size
    cdef char* key
    while block.left > 0:
        shared = read_varint(&block)
        unshared = read_varint(&block)
        value_size = read_varint(&block)
        suffix = take(&block, unshared)
        row.value = take(&block, value_size)
        if block.failed or shared > row.key.left or shared + unshared > key_room:
            return fail_corrupt(table.status, "a key or value does not fit its block")
        key_room -= shared + unshared
        key = <char*>arena_array(table.arena, shared + unshared + 1, 1, table.status)
        if key == NULL:
            return -1
        memcpy(key, row.key.next, shared)
        memcpy(key + shared, suffix.next, unshared)
        row.key = cursor_over(key, shared + unshared)
        if rows.size > 0 and compare_keys((<Row*>(rows.data + rows.size) - 1).key, row.key) >= 0:
            return fail_corrupt(table.status, "the keys are out of order")
        if append(rows, &row, sizeof(Row), table.status) < 0:
            return -1
    return 0


cdef int list_blocks(Table* table, Vector* blocks) noexcept nogil:
    cdef char data[FOOTER_BYTES]
    cdef Cursor footer = cursor_over(data, 0)
    if measure_input(table.file, &table.size, table.status) < 0:
        return -1
    if table.size >= FOOTER_BYTES:
        footer.left = FOOTER_BYTES
        if read_input(
            table.file, table.size - FOOTER_BYTES, data, FOOTER_BYTES, NULL, table.status
        ) < 0:
            return -1
    cdef Cursor places = take(&footer, FOOTER_BYTES - MAGIC_BYTES)
    if read_fixed(&footer, MAGIC_BYTES) != TABLE_MAGIC:
        return fail(table.status, CORRUPT, "the file is truncated, or is no checkpoint index")
    read_varint(&places)  # the offset and size of a block that TensorFlow leaves empty
    read_varint(&places)
    return append_rows(table, &places, blocks)


cdef int read_table(int file, Vector* rows, Arena* arena, TF_Status* status) noexcept nogil:
    cdef Table table = Table(file, 0, 0, arena, status)
    cdef Vector blocks = Vector(NULL, 0, 0)
    cdef size_t index
    cdef int outcome = list_blocks(&table, &blocks)
    table.unread = 0
    for index in range(blocks.size // sizeof(Row)):
        if outcome == 0:
            outcome = append_rows(&table, &(<Row*>blocks.data)[index].value, rows)
    clear_vector(&blocks)
    return outcome
