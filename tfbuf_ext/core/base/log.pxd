ctypedef void (*Listen)(const char* text) noexcept nogil

cdef extern nogil:
    # A listener is never removed. Fails only for lack of memory.
    int add_log_listener "tfbuf_add_log_listener"(Listen listen) noexcept
    # To the log listeners, or to stderr if there are none.
    void log_warning "tfbuf_log_warning"(const char* text) noexcept
    # To stderr.
    void print_warning "tfbuf_print_warning"(const char* text) noexcept
