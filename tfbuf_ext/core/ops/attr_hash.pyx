"""Hashing attr values."""

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.hash_table cimport mix_bytes, mix_word
from tfbuf_ext.core.base.types cimport TF_STRING, TF_TString
from tfbuf_ext.core.ops.attr cimport ATTR_SHAPE, ATTR_TENSOR, is_number_kind
from tfbuf_ext.core.tensor.handle cimport HOST, Handle, byte_size
from tfbuf_ext.core.tensor.tstring cimport TF_StringGetDataPointer, TF_StringGetSize

# Only the ends of a long array are hashed, or a large table would slow every call of its op.
cdef enum:
    END_BYTES = 256
    END_STRINGS = 8


cdef uint64_t mix_ends(uint64_t hash, const void* data, size_t nbytes) noexcept nogil:
    if nbytes <= 2 * END_BYTES:
        return mix_bytes(hash, data, nbytes)
    hash = mix_bytes(mix_word(hash, nbytes), data, END_BYTES)
    return mix_bytes(hash, <const char*>data + nbytes - END_BYTES, END_BYTES)


cdef inline uint64_t mix_string(uint64_t hash, const TF_TString* string) noexcept nogil:
    return mix_ends(hash, TF_StringGetDataPointer(string), TF_StringGetSize(string))


cdef uint64_t mix_tensor(uint64_t hash, const Handle* tensor) noexcept nogil:
    cdef const TF_TString* strings = <const TF_TString*>tensor.data
    cdef int64_t index
    hash = mix_bytes(hash, tensor.shape, tensor.ndim * sizeof(int64_t))
    if not tensor.compact or tensor.device.kind != HOST:
        return hash
    if tensor.dtype != TF_STRING:
        return mix_ends(hash, tensor.data, byte_size(tensor))
    for index in range(min(tensor.count, <int64_t>END_STRINGS)):
        hash = mix_string(mix_string(hash, &strings[index]), &strings[tensor.count - 1 - index])
    return hash


cdef uint64_t mix_attr(uint64_t hash, const AttrValue* value) noexcept nogil:
    cdef size_t count = max(value.count, 0)
    cdef size_t index
    if is_number_kind(value.kind):
        if value.is_list:
            return mix_ends(hash, value.ints, count * sizeof(int64_t))
        return mix_word(hash, value.integer)  # a float's bits too
    if value.is_list:
        for index in range(count):
            hash = mix_attr(hash, &value.items[index])
        return hash
    if value.kind == ATTR_TENSOR:
        return mix_tensor(hash, value.tensor)
    return mix_ends(hash, value.text, count * (sizeof(int64_t) if value.kind == ATTR_SHAPE else 1))
