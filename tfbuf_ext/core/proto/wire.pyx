"""Reading and writing protobuf fields."""

from libc.stdint cimport UINT32_MAX
from libc.string cimport memmove, strlen

from tfbuf_ext.core.base.status cimport BAD_VALUE, fail
from tfbuf_ext.core.base.vector cimport clear_vector, extend
from tfbuf_ext.core.tensor.buffer cimport free_buffer_data


cdef int fail_malformed(TF_Status* status, const char* what) noexcept nogil:
    return fail(status, BAD_VALUE, "the protobuf is truncated or malformed: %s", what)


cdef uint64_t read_long_varint(Cursor* cursor) noexcept nogil:
    cdef uint64_t value = 0
    cdef uint64_t byte
    cdef int shift
    for shift in range(0, 64, 7):
        byte = read_fixed(cursor, 1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return 0 if cursor.failed else value
    cursor[0] = Cursor(cursor.next, 0, True)
    return 0


cdef const char* read_field(Cursor* message, Field* field) noexcept nogil:
    """Returns what is wrong, or NULL."""
    cdef uint64_t tag = read_varint(message)
    if tag < 8 or tag > UINT32_MAX or tag % 8 > FIXED32:
        return "a field has no valid tag"
    cdef const char* start = message.next
    field.tag = tag
    field.number = 0
    if tag % 8 == DELIMITED:
        field.content = take(message, read_varint(message))
    else:
        if tag % 8 == VARINT:
            field.number = read_varint(message)
        elif tag % 8 == FIXED64 or tag % 8 == FIXED32:
            field.number = read_fixed(message, 8 if tag % 8 == FIXED64 else 4)
        field.content = cursor_over(start, message.next - start)
    if message.failed:
        return "a field runs past the end of its message"
    return NULL


cdef bint next_field(Cursor* message, Field* field, TF_Status* status) noexcept nogil:
    cdef size_t open_groups = 0
    cdef const char* problem = NULL
    while problem == NULL and (message.left > 0 or open_groups > 0):
        problem = read_field(message, field)
        if problem != NULL:
            break
        if field.tag % 8 == GROUP_START:
            open_groups += 1
        elif field.tag % 8 != GROUP_END:
            if open_groups == 0:
                return True
        elif open_groups > 0:
            open_groups -= 1
        else:
            problem = "a group ends that never began"
    if problem != NULL:
        message[0] = Cursor(message.next, 0, True)
        fail_malformed(status, problem)
    return False


cdef Cursor last_field(Cursor message, uint32_t tag, TF_Status* status) noexcept nogil:
    cdef Cursor found = cursor_over(message.next, 0)
    cdef Field field
    while next_field(&message, &field, status):
        if field.tag == tag:
            found = field.content
    return message if message.failed else found


cdef char* write_space(Writer* writer, size_t nbytes) noexcept nogil:
    cdef char* space = NULL
    if writer.failed:
        return NULL
    if nbytes > <size_t>MAX_MESSAGE_BYTES - writer.bytes.size:
        fail(writer.status, BAD_VALUE, "the message would pass protobuf's limit of 2 GB")
    else:
        space = <char*>extend(&writer.bytes, nbytes, writer.status)
    writer.failed = space == NULL
    return space


cdef void write_raw(Writer* writer, const void* data, size_t nbytes) noexcept nogil:
    cdef char* space = write_space(writer, nbytes)
    if space != NULL and nbytes > 0:
        memcpy(space, data, nbytes)


cdef void write_varint(Writer* writer, uint64_t value) noexcept nogil:
    cdef char* space = write_space(writer, varint_size(value))
    if space != NULL:
        store_varint(space, value)


cdef void write_number(Writer* writer, int tag, uint64_t value) noexcept nogil:
    write_varint(writer, tag)
    if tag % 8 == FIXED64 or tag % 8 == FIXED32:
        write_raw(writer, &value, 8 if tag % 8 == FIXED64 else 4)
    else:
        write_varint(writer, value)


cdef void write_bytes(Writer* writer, int tag, const void* data, size_t nbytes) noexcept nogil:
    write_number(writer, tag, nbytes)
    write_raw(writer, data, nbytes)


cdef void write_text(Writer* writer, int tag, const char* text) noexcept nogil:
    write_bytes(writer, tag, text, strlen(text))


cdef size_t begin_message(Writer* writer, int tag) noexcept nogil:
    write_number(writer, tag, 0)
    return writer.bytes.size


cdef void end_message(Writer* writer, size_t start) noexcept nogil:
    cdef size_t length = writer.bytes.size - start
    cdef size_t shift = varint_size(length) - 1  # one byte was left for the length
    if write_space(writer, shift) == NULL:
        return
    if shift > 0:
        memmove(writer.bytes.data + start + shift, writer.bytes.data + start, length)
    store_varint(writer.bytes.data + start - 1, length)


cdef int move_to_buffer(Writer* writer, TF_Buffer* buffer) noexcept nogil:
    if buffer == NULL and not writer.failed:
        writer.failed = True
        fail(writer.status, BAD_VALUE, "the buffer is NULL")
    if writer.failed:
        clear_vector(&writer.bytes)
        return -1
    if buffer.data_deallocator != NULL:
        buffer.data_deallocator(<void*>buffer.data, buffer.length)
    buffer.data = writer.bytes.data
    buffer.length = writer.bytes.size
    buffer.data_deallocator = free_buffer_data
    writer.bytes = Vector(NULL, 0, 0)
    return 0
