# Protobuf's wire format. Every parser reads through a Cursor, which cannot leave its bytes:
#
#     while next_field(&message, &field, status):
#         if field.tag == DELIMITED + 8 * 2:
#             ...
#     if message.failed:
#         return -1
#
# As in protobuf, a known field with another wire type counts as unknown.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.types cimport TF_Buffer
from tfbuf_ext.core.base.vector cimport Vector

# A tag is `wire type + 8 * field number`.
cdef enum:
    VARINT = 0
    FIXED64 = 1
    DELIMITED = 2
    GROUP_START = 3
    GROUP_END = 4
    FIXED32 = 5

cdef enum:
    MAX_MESSAGE_BYTES = 0x7FFFFFFF
    LONGEST_VARINT = 10
    MAP_KEY = DELIMITED + 8 * 1
    MAP_VALUE = DELIMITED + 8 * 2

cdef struct Cursor:
    const char* next
    size_t left
    bint failed  # a read has passed the end, or met a malformed value; later reads give nothing

cdef struct Field:
    uint32_t tag
    uint64_t number  # the value of a varint or fixed field
    Cursor content  # the value's bytes, whatever its wire type

# Failures stick, so that only the end of the writing needs a check. To fill memory of your own,
# put it in `bytes` with a capacity that is known to be enough.
cdef struct Writer:
    Vector bytes
    TF_Status* status
    bint failed

cdef extern nogil:
    # False at the end, and on failure, which sets `failed` and the status. Skips groups.
    bint next_field "tfbuf_next_field"(Cursor* message, Field* field, TF_Status* status) noexcept
    # The content of the field's last occurrence, or nothing. It has failed if the message has.
    Cursor last_field "tfbuf_last_field"(Cursor message, uint32_t tag, TF_Status* status) noexcept
    uint64_t read_long_varint "tfbuf_read_long_varint"(Cursor* cursor) noexcept
    int fail_malformed "tfbuf_fail_malformed"(TF_Status* status, const char* what) noexcept

cdef extern nogil:
    # Room for the caller to fill, or NULL.
    char* write_space "tfbuf_write_space"(Writer* writer, size_t nbytes) noexcept
    void write_raw "tfbuf_write_raw"(Writer* writer, const void* data, size_t nbytes) noexcept
    # These write whole fields.
    void write_number "tfbuf_write_number"(Writer* writer, int tag, uint64_t value) noexcept
    void write_bytes "tfbuf_write_bytes"(
        Writer* writer, int tag, const void* data, size_t nbytes
    ) noexcept
    void write_text "tfbuf_write_text"(Writer* writer, int tag, const char* text) noexcept
    # A delimited field whose content is written between the two. Pass the first's result on.
    size_t begin_message "tfbuf_begin_message"(Writer* writer, int tag) noexcept
    void end_message "tfbuf_end_message"(Writer* writer, size_t start) noexcept
    # Consumes the writer's bytes. Unless it has failed, they replace what `buffer` holds.
    int move_to_buffer "tfbuf_move_to_buffer"(Writer* writer, TF_Buffer* buffer) noexcept


cdef inline Cursor cursor_over(const void* data, size_t nbytes) noexcept nogil:
    return Cursor(<const char*>data, nbytes, False)


cdef inline Cursor take(Cursor* cursor, uint64_t nbytes) noexcept nogil:
    """The next bytes as a cursor of their own. If there are too few, both have failed."""
    if cursor.failed or nbytes > cursor.left:
        cursor[0] = Cursor(cursor.next, 0, True)
        return cursor[0]
    cdef Cursor taken = cursor_over(cursor.next, nbytes)
    cursor.next += nbytes
    cursor.left -= nbytes
    return taken


cdef inline uint64_t read_fixed(Cursor* cursor, size_t width) noexcept nogil:
    """A little-endian number of up to eight bytes, or 0 on failure."""
    cdef uint64_t value = 0
    cdef Cursor taken = take(cursor, width)
    if not taken.failed:
        memcpy(&value, taken.next, width)
    return value


cdef inline uint64_t read_varint(Cursor* cursor) noexcept nogil:
    """0 on failure."""
    if cursor.left > 0 and <uint8_t>cursor.next[0] < 0x80:
        return read_fixed(cursor, 1)
    return read_long_varint(cursor)


cdef inline bint holds_items(const Field* field, uint32_t tag) noexcept nogil:
    """Whether this is the repeated number field `tag`, packed or not. Read `content` for both."""
    return field.tag == tag or field.tag == tag // 8 * 8 + DELIMITED


cdef inline Writer new_writer(TF_Status* status) noexcept nogil:
    return Writer(Vector(NULL, 0, 0), status, False)


cdef inline size_t varint_size(uint64_t value) noexcept nogil:
    cdef size_t size = 1
    while value >= 0x80:
        value >>= 7
        size += 1
    return size


cdef inline void store_varint(char* space, uint64_t value) noexcept nogil:
    while value >= 0x80:
        space[0] = <char>(value | 0x80)
        space += 1
        value >>= 7
    space[0] = <char>value


cdef inline size_t field_size(size_t nbytes) noexcept nogil:
    """Of a delimited field with a tag of one byte."""
    return 1 + varint_size(nbytes) + nbytes
