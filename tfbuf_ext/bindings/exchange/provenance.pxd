from cpython.ref cimport PyObject

from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.core.tensor.handle cimport Handle
from tfbuf_ext.core.tensor.storage cimport Owner, Storage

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
cdef bint reuse_keeper(Tensor imported, const void* address, Source source) noexcept
cdef bint is_immutable(const Storage* storage) noexcept
cdef object producer_of(const Storage* storage)
