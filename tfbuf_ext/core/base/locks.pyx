"""Locks that a forked child never finds held.

The holder of any lock has passed one gate. A fork closes it, and waits for those inside to leave.

Fork handlers that were registered after ours run while the gate is open, which is why ours are
registered as the library is loaded. A program that opens the library late may have older ones,
which run while it is closed. They may call tfbuf, or wait for a thread that does. So the forking
thread passes a closed gate at once, and another does once the fork has stalled. These latecomers
pass one at a time and list the locks that they hold, for the child to renew.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset
from posix.unistd cimport getpid, usleep

from tfbuf_ext.core.base.builtins cimport (
    atomic_add, atomic_exchange, atomic_load, atomic_load_pointer, atomic_store,
    atomic_store_pointer
)
from tfbuf_ext.core.base.observer cimport nanoseconds
from tfbuf_ext.core.base.pthread cimport pthread_atfork, pthread_mutex_lock, pthread_mutex_unlock

cdef extern from * nogil:
    """
    #include <stdbool.h>
    #include <sys/syscall.h>
    #include <unistd.h>

    static __thread int locks_held;
    static __thread bool is_forking_thread, is_latecomer;

    #define compare_and_swap __sync_bool_compare_and_swap
    /* Asking for the heap's end takes the lock under which Linux copies the address space. */
    #define wait_for_address_space() syscall(SYS_brk, 0)

    void tfbuf_register_fork_handlers(void);
    __attribute__((constructor)) static void on_load(void) { tfbuf_register_fork_handlers(); }
    """
    int locks_held
    bint is_forking_thread
    bint is_latecomer
    bint compare_and_swap(int64_t* value, int64_t expected, int64_t new) noexcept
    void wait_for_address_space() noexcept

cdef enum:
    CLOSED = 1 << 30  # in the gate, above the count of threads inside
    STALLED_NANOSECONDS = 50000000
    POLL_MICROSECONDS = 50
    MAX_NESTED_LOCKS = 16  # several times what any path takes

cdef struct Fork:
    pthread_mutex_t turn  # two threads may fork at once
    int64_t parent  # its process id, or 0 if no fork is under way
    int64_t emptied_at  # when the last thread had left the gate, or 0
    pthread_mutex_t latecomer_turn
    pthread_mutex_t* latecomer_locks[MAX_NESTED_LOCKS]

cdef int64_t gate
cdef Fork forking
cdef void* child_handler  # a ChildHandler, or NULL


cdef bint is_forking() noexcept nogil:
    return atomic_load(&gate) >= CLOSED


cdef void set_child_handler(ChildHandler handler) noexcept nogil:
    atomic_store_pointer(&child_handler, <void*>handler)


cdef void close_gate() noexcept nogil:
    global is_forking_thread
    pthread_mutex_lock(&forking.turn)
    is_forking_thread = True
    atomic_store(&forking.parent, getpid())
    atomic_add(&gate, CLOSED)
    while atomic_load(&gate) != CLOSED:
        usleep(POLL_MICROSECONDS)
    atomic_store(&forking.emptied_at, nanoseconds())


cdef void open_gate_in_parent() noexcept nogil:
    global is_forking_thread
    is_forking_thread = False
    atomic_store(&forking.emptied_at, 0)
    atomic_store(&forking.parent, 0)
    atomic_store(&gate, 0)
    pthread_mutex_unlock(&forking.turn)


cdef void renew_in_child() noexcept nogil:
    """Forgets the parent's other threads, once for each fork."""
    cdef int index
    if atomic_exchange(&forking.parent, 0) == 0:
        return
    for index in range(MAX_NESTED_LOCKS):
        if forking.latecomer_locks[index] != NULL:
            memset(forking.latecomer_locks[index], 0, sizeof(pthread_mutex_t))
            forking.latecomer_locks[index] = NULL
    memset(&forking.turn, 0, sizeof(pthread_mutex_t))
    memset(&forking.latecomer_turn, 0, sizeof(pthread_mutex_t))
    cdef ChildHandler handler = <ChildHandler>atomic_load_pointer(&child_handler)
    if handler != NULL:
        handler()
    atomic_store(&forking.emptied_at, 0)
    atomic_store(&gate, 0)


cdef void open_gate_in_child() noexcept nogil:
    global is_forking_thread
    is_forking_thread = False
    renew_in_child()


cdef void register_fork_handlers() noexcept nogil:
    pthread_atfork(close_gate, open_gate_in_parent, open_gate_in_child)


cdef inline bint pass_open_gate() noexcept nogil:
    cdef int64_t seen = atomic_load(&gate)
    while seen < CLOSED:
        if compare_and_swap(&gate, seen, seen + 1):
            return True
        seen = atomic_load(&gate)
    return False


cdef bint has_stalled() noexcept nogil:
    """Whether the fork is held up in a handler, and not just slow to copy a large process."""
    cdef int64_t emptied_at = atomic_load(&forking.emptied_at)
    if emptied_at == 0 or nanoseconds() - emptied_at < STALLED_NANOSECONDS:
        return False
    wait_for_address_space()
    return True


cdef void pass_gate() noexcept nogil:
    global is_latecomer
    cdef int64_t parent
    while not pass_open_gate():
        parent = atomic_load(&forking.parent)
        if parent != 0 and parent != getpid():  # in a child, whose older handlers run first
            renew_in_child()
        elif parent != 0 and (is_forking_thread or has_stalled()):
            pthread_mutex_lock(&forking.latecomer_turn)
            is_latecomer = True
            return
        else:
            usleep(POLL_MICROSECONDS)


cdef inline void lock_inside_gate(pthread_mutex_t* mutex) noexcept nogil:
    global locks_held
    if is_latecomer and locks_held < MAX_NESTED_LOCKS:
        forking.latecomer_locks[locks_held] = mutex
    locks_held += 1
    pthread_mutex_lock(mutex)


cdef void lock(pthread_mutex_t* mutex) noexcept nogil:
    if locks_held == 0:
        pass_gate()
    lock_inside_gate(mutex)


cdef bint lock_unless_forking(pthread_mutex_t* mutex) noexcept nogil:
    if is_latecomer or (locks_held == 0 and not pass_open_gate()):
        return False
    lock_inside_gate(mutex)
    return True


cdef void unlock(pthread_mutex_t* mutex) noexcept nogil:
    global locks_held, is_latecomer
    pthread_mutex_unlock(mutex)
    locks_held -= 1
    if is_latecomer and locks_held < MAX_NESTED_LOCKS:
        forking.latecomer_locks[locks_held] = NULL
    if locks_held > 0:
        return
    if is_latecomer:
        is_latecomer = False
        pthread_mutex_unlock(&forking.latecomer_turn)
    else:
        atomic_add(&gate, -1)
