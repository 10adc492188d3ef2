from libc.stdint cimport int64_t

from tfbuf_ext.core.base.arena cimport Arena
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.vector cimport Vector
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.proto.wire cimport Cursor, Writer

# What the values that were read point to.
cdef struct AttrStore:
    Arena arena
    Vector tensors  # Handle*, owned
    int64_t tensor_bytes  # their total, which has the limit of one TensorProto

cdef extern nogil:
    # Reads an AttrValue message. An empty list has the kind ATTR_UNSET, and is_list set. Of a
    # func only the name is read, so that messages cannot nest.
    int read_attr_proto "tfbuf_read_attr_proto"(
        Cursor message, AttrValue* value, AttrStore* store, TF_Status* status
    ) noexcept
    void clear_attr_store "tfbuf_clear_attr_store"(AttrStore* store) noexcept
    # Writes one entry of a map from names to AttrValues.
    void write_attr_entry "tfbuf_write_attr_entry"(
        Writer* writer, int tag, const char* name, const AttrValue* value
    ) noexcept
