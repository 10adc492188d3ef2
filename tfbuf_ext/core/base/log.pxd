cdef extern nogil:
    # To the log listeners, or to stderr if there are none.
    void log_warning "tfbuf_log_warning"(const char* text) noexcept
    # To stderr.
    void print_warning "tfbuf_print_warning"(const char* text) noexcept
