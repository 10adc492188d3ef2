from tfbuf_ext.core.base.status cimport TF_Status

# The Poll of a run that Python has begun.
cdef int poll_signals(TF_Status* status) noexcept nogil
