"""Locks that a forked child never finds held."""

from tfbuf_ext.core.pthread cimport (
    pthread_atfork, pthread_mutex_lock, pthread_mutex_unlock, pthread_once, pthread_once_t
)

cdef extern from "<pthread.h>" nogil:
    """
    /* The writer goes first, or busy threads could put a fork off for ever. */
    #define OPEN_GATE ((pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP)
    static __thread int locks_held;
    """
    ctypedef struct pthread_rwlock_t:
        pass
    const pthread_rwlock_t OPEN_GATE
    int locks_held
    int pthread_rwlock_rdlock(pthread_rwlock_t* gate) noexcept
    int pthread_rwlock_wrlock(pthread_rwlock_t* gate) noexcept
    int pthread_rwlock_unlock(pthread_rwlock_t* gate) noexcept

# The holder of any lock is a reader, and `fork` is the writer.
cdef pthread_rwlock_t fork_gate
cdef pthread_once_t fork_handlers_once


cdef void close_gate() noexcept nogil:
    pthread_rwlock_wrlock(&fork_gate)


cdef void leave_gate() noexcept nogil:
    pthread_rwlock_unlock(&fork_gate)


cdef void renew_gate() noexcept nogil:
    """A child's thread has a new id, and so cannot unlock what the parent's locked."""
    global fork_gate
    fork_gate = OPEN_GATE


cdef void register_fork_handlers() noexcept nogil:
    renew_gate()
    pthread_atfork(close_gate, leave_gate, renew_gate)


cdef void lock(pthread_mutex_t* mutex) noexcept nogil:
    global locks_held
    if locks_held == 0:
        pthread_once(&fork_handlers_once, register_fork_handlers)
        pthread_rwlock_rdlock(&fork_gate)
    locks_held += 1
    pthread_mutex_lock(mutex)


cdef void unlock(pthread_mutex_t* mutex) noexcept nogil:
    global locks_held
    pthread_mutex_unlock(mutex)
    locks_held -= 1
    if locks_held == 0:
        leave_gate()
