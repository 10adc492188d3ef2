from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.proto.wire cimport Cursor, Writer

# A TensorShapeProto. Start with `ndim` at 0.
cdef struct PartialShape:
    int ndim  # -1 if unknown
    int64_t dims[MAX_RANK]  # each -1 if unknown

cdef extern nogil:
    # Adds to `shape`, as protobuf merges a message that occurs twice.
    int read_shape_proto "tfbuf_read_shape_proto"(
        Cursor message, PartialShape* shape, TF_Status* status
    ) noexcept
    # Writes a whole field.
    void write_shape_proto "tfbuf_write_shape_proto"(
        Writer* writer, int tag, const int64_t* dims, int ndim
    ) noexcept
    # The bytes of that field, for a known rank and a tag of one byte.
    size_t shape_proto_size "tfbuf_shape_proto_size"(const int64_t* dims, int ndim) noexcept
