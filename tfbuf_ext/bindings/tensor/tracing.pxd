from tfbuf_ext.bindings.tensor.tensor cimport Tensor

# Over all threads. While it is 0, only a tensor with a symbol can have to do with tracing.
cdef int tracer_count

cdef object exchange_tracer(object tracer)
cpdef object current_tracer()
cdef object tracer_for(tuple tensors)
cpdef int check_readable(Tensor tensor) except -1
cdef bint concerns_tracing(tuple tensors) noexcept
cdef bint is_tracing() noexcept


cdef inline object tracer_of(Tensor tensor):
    return tracer_for((tensor,)) if tracer_count or tensor._symbol is not None else None
