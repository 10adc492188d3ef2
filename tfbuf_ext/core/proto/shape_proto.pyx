"""TensorShapeProto."""

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport BAD_VALUE, TF_Status, fail
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.proto.wire cimport (
    DELIMITED, VARINT, Cursor, Field, Writer, begin_message, end_message, field_size, next_field,
    varint_size, write_number
)

cdef enum:
    SHAPE_DIM = DELIMITED + 8 * 2
    SHAPE_UNKNOWN_RANK = VARINT + 8 * 3
    DIM_SIZE = VARINT + 8 * 1


cdef int read_shape_proto(Cursor message, PartialShape* shape, TF_Status* status) noexcept nogil:
    cdef Field field, inner
    while next_field(&message, &field, status):
        if field.tag == SHAPE_UNKNOWN_RANK and field.number != 0:
            shape.ndim = -1
        elif field.tag == SHAPE_DIM and shape.ndim >= 0:
            if shape.ndim == MAX_RANK:
                return fail(status, BAD_VALUE, "a shape passes the limit of rank %d", <int>MAX_RANK)
            shape.dims[shape.ndim] = 0
            while next_field(&field.content, &inner, status):
                if inner.tag == DIM_SIZE:
                    shape.dims[shape.ndim] = <int64_t>inner.number
            if field.content.failed:
                return -1
            shape.ndim += 1
    return -1 if message.failed else 0


cdef void write_shape_proto(Writer* writer, int tag, const int64_t* dims, int ndim) noexcept nogil:
    cdef size_t start = begin_message(writer, tag)
    cdef int axis
    if ndim < 0:
        write_number(writer, SHAPE_UNKNOWN_RANK, True)
    for axis in range(ndim):
        write_number(writer, SHAPE_DIM, dim_proto_size(dims[axis]))
        if dims[axis] != 0:
            write_number(writer, DIM_SIZE, dims[axis])
    end_message(writer, start)


cdef inline size_t dim_proto_size(int64_t size) noexcept nogil:
    return 0 if size == 0 else 1 + varint_size(size)


cdef size_t shape_proto_size(const int64_t* dims, int ndim) noexcept nogil:
    cdef size_t size = 0
    cdef int axis
    for axis in range(ndim):
        size += field_size(dim_proto_size(dims[axis]))
    return field_size(size)
