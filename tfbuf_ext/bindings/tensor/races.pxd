from libc.stdint cimport uint64_t

from tfbuf_ext.core.tensor.storage cimport Storage

cdef uint64_t note_change(Storage* storage) noexcept
cdef void add_writer(Storage* storage) noexcept
cdef void remove_writer(Storage* storage) noexcept
cdef bint was_written_during(tuple inputs, uint64_t started) noexcept
cdef bint was_moved_during(object values, uint64_t started) except -1
