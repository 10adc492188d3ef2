from tfbuf_ext.core.base.pthread cimport pthread_mutex_t

ctypedef void (*ChildHandler)() noexcept nogil

cdef extern nogil:
    # `fork` waits until no thread holds one of these, so no code of a client's may run under one.
    void lock "tfbuf_lock"(pthread_mutex_t* mutex) noexcept
    # For work that can be skipped: while a fork is under way, it takes nothing and returns false.
    bint lock_unless_forking "tfbuf_lock_unless_forking"(pthread_mutex_t* mutex) noexcept
    void unlock "tfbuf_unlock"(pthread_mutex_t* mutex) noexcept
    # True from our fork handler that runs first to the one that runs last, in both processes.
    bint is_forking "tfbuf_is_forking"() noexcept
    # The handler runs in each forked child, before `is_forking` turns false there. One given
    # to pthread_atfork would run too late for that. There is room for one, which the pool uses.
    void set_child_handler "tfbuf_set_child_handler"(ChildHandler handler) noexcept
    # Runs as the library is loaded.
    void register_fork_handlers "tfbuf_register_fork_handlers"() noexcept
