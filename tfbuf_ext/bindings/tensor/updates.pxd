from tfbuf_ext.bindings.tensor.tensor cimport Tensor


cdef class updating:
    cdef object targets  # a tuple of tensors, or just one
    cdef set storages
    cdef unsigned long thread
    cdef bint is_queued
    cdef bint has_turn
    cdef list gates

    cdef int begin(self) except -1
    cdef int end(self) except -1
    cdef set addresses(self)
    cdef updating obstacle(self)


cdef updating begin_update(object target)
cdef bint others_are_updating() noexcept


cdef inline bint takes_turns(object target) noexcept:
    """Whether it may be a variable or a view of one. Threads may fill other tensors at once."""
    return isinstance(target, Tensor) and (<Tensor>target).handle.storage.changing
