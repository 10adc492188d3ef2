from tfbuf_ext.core.pthread cimport pthread_mutex_t

cdef extern nogil:
    # `fork` waits until no thread holds one of these, so no code of a client's may run under one.
    void lock "tfbuf_lock"(pthread_mutex_t* mutex) noexcept
    void unlock "tfbuf_unlock"(pthread_mutex_t* mutex) noexcept
