from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t, uintptr_t

from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.core.tensor.handle cimport Handle
from tfbuf_ext.core.tensor.storage cimport Owner, Storage

# The size of a table of exports, which `slot_index` hashes into.
cdef enum:
    SLOT_BITS = 10
    SLOT_COUNT = 1024

# Each promises more than the one before it.
cdef enum Source:
    FROM_DEVICE
    FROM_TORCH
    FROM_ARROW  # read-only
    FROM_IMMUTABLE  # JAX or TensorFlow, which never write to an array


cdef class Provenance:
    cdef Owner owner
    cdef Source source
    cdef object producer  # of device memory, to order its stream before each consumer's
    # Its first place in the table of exports, and whether it has had others.
    cdef PyObject** slot
    cdef bint has_more_slots


cdef int note_source(Tensor tensor, Source source, object producer) except -1
cdef void set_keeper(Tensor imported, Provenance keeper) noexcept
cdef void note_export(const Handle* handle) noexcept
cdef void forget_exports(Provenance keeper) noexcept
cdef bint reuse_keeper(Tensor imported, const void* address, Source source) noexcept
cdef bint is_immutable(const Storage* storage) noexcept
cdef object producer_of(const Storage* storage)


cdef inline size_t slot_index(const void* address) noexcept nogil:
    return (<uint64_t><uintptr_t>address * 0x9E3779B97F4A7C15ULL) >> (64 - SLOT_BITS)


cdef inline bint lies_within(const Owner* inner, const Owner* outer) noexcept:
    cdef uintptr_t offset = <uintptr_t>inner.data - <uintptr_t>outer.data
    return offset <= outer.nbytes and inner.nbytes <= outer.nbytes - offset
