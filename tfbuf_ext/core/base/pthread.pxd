cdef extern from "<pthread.h>" nogil:
    # All zero is a valid, unlocked mutex, and a once that has not run.
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_once_t:
        pass

    int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept
    int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept
    int pthread_once(pthread_once_t* once, void (*function)() noexcept nogil) noexcept
    int pthread_atfork(
        void (*before)() noexcept nogil, void (*in_parent)() noexcept nogil,
        void (*in_child)() noexcept nogil
    ) noexcept
