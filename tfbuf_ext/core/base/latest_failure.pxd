# For explaining a NULL that a C caller passes on. status.pyx keeps the record.

cdef extern nogil:
    # The fault of this thread's latest failure, or 0 if it has been taken already. Unless `message`
    # is NULL, it receives the text, which is borrowed until the next failure.
    int take_latest_failure "tfbuf_take_latest_failure"(const char** message) noexcept
