# For explaining a NULL that a C caller passes on. status.pyx keeps the record.

from tfbuf_ext.core.base.status cimport TF_Status, clear_status

cdef extern nogil:
    # The fault of this thread's latest failure, or 0 if it has been taken already. Unless `message`
    # is NULL, it receives the text, which is borrowed until the next failure.
    int take_latest_failure "tfbuf_take_latest_failure"(const char** message) noexcept


cdef inline void discard_failure(TF_Status* status) noexcept nogil:
    """Clears a failure that has been dealt with, so that it is not blamed for the next NULL."""
    clear_status(status)
    take_latest_failure(NULL)
