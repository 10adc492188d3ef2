"""The thread pool.

It runs one loop at a time and holds no lock, so a forked child only has to zero it. A loop never
waits for a worker to arrive: its caller takes every chunk that nobody else has.
"""

from libc.stdint cimport intptr_t
from libc.stdlib cimport getenv, strtol
from libc.string cimport memset, strspn
from posix.unistd cimport usleep

from tfbuf_ext.core.base.builtins cimport atomic_add, atomic_exchange, atomic_load, atomic_store
from tfbuf_ext.core.base.cpu_quota cimport cpu_quota
from tfbuf_ext.core.base.float_mode cimport set_default_float_mode
from tfbuf_ext.core.base.locks cimport is_forking, set_child_handler
from tfbuf_ext.core.base.observer cimport nanoseconds

cdef extern from "core/base/pool_affinity.h" nogil:
    ctypedef struct cpu_set_t:
        pass
    ctypedef struct Placement:
        pass

    long usable_cpus() noexcept
    const cpu_set_t* cpus_for_new_worker(Placement* known) noexcept

cdef extern from "core/base/pool_platform.h" nogil:
    ctypedef struct PaddedCount:
        int64_t value

    void relax() noexcept
    bint sleep_while_equal(int64_t* word, int64_t seen, int seconds) noexcept
    void wake_sleepers(int64_t* word, int count) noexcept
    int sched_yield() noexcept
    bint start_detached_thread(
        void* (*run)(void*) noexcept nogil, void* argument, const cpu_set_t* cpus
    ) noexcept

cdef enum:
    MAX_THREADS = 256
    OPEN = 1 << 20  # in the gate, above the count of workers inside
    # Long enough to bridge the gap between ops in a Python loop; waking a sleeper takes longer
    # than a mid-sized op does.
    WORKER_SPIN_NANOSECONDS = 100000
    # Then a worker ends, since a process lives for as long as any of its threads does.
    WORKER_IDLE_SECONDS = 1
    CALLER_SPIN_NANOSECONDS = 20000
    CALLER_YIELD_NANOSECONDS = 2000000

cdef struct Loop:
    Task task
    void* context
    int64_t count
    int64_t grain
    int64_t chunks
    int shares

cdef struct Pool:
    PaddedCount taken  # by the caller whose loop this is
    PaddedCount default_threads  # zero until it is first asked for
    int64_t ceiling  # zero, or the count at which the system refused another thread
    PaddedCount sleepers
    PaddedCount generation  # counts loops; what idle workers watch
    PaddedCount gate
    Loop loop
    Placement placement
    int64_t is_running[MAX_THREADS]  # for each worker; they count from 1
    # Each thread starts on the same share of the chunks every time, which keeps data in its cache
    # from one op to the next. Then it helps with the other shares.
    PaddedCount next_chunk[MAX_THREADS]

cdef Pool pool
# Zero until `set_thread_count`. It is outside the pool, so that a forked child keeps it.
cdef int64_t chosen_threads


cdef void forget_workers() noexcept nogil:
    """For a forked child, which has none of them."""
    memset(&pool, 0, sizeof(pool))


cdef int64_t count_in_variable(const char* name) noexcept nogil:
    """The positive number in an environment variable, or else 0.

    OpenMP allows a list, with a count for each level of nested loops. The pool has only the first.
    """
    cdef const char* setting = getenv(name)
    if setting == NULL:
        return 0
    cdef char* end = NULL
    cdef int64_t count = strtol(setting, &end, 10)
    end += strspn(end, " \t\r\n")
    return count if count > 0 and end[0] in (0, c",") else 0


cdef int64_t default_threads() noexcept nogil:
    cdef int64_t count = count_in_variable("TFBUF_NUM_THREADS")
    if count == 0:
        count = count_in_variable("OMP_NUM_THREADS")
    if count > 0:
        return count
    cdef int64_t cpus = usable_cpus()
    cdef int64_t quota = cpu_quota("/proc/self/cgroup", "/proc/self/mountinfo")
    return quota if 0 < quota < cpus else cpus


cdef inline int64_t within_limits(int64_t threads) noexcept nogil:
    return max(1, min(threads, <int64_t>MAX_THREADS))


cdef int thread_count() noexcept nogil:
    cdef int64_t threads = atomic_load(&chosen_threads)
    if threads == 0:
        threads = atomic_load(&pool.default_threads.value)
    if threads == 0:
        set_child_handler(forget_workers)  # before the pool holds anything to forget
        threads = within_limits(default_threads())
        atomic_store(&pool.default_threads.value, threads)
    cdef int64_t ceiling = atomic_load(&pool.ceiling)
    return <int>(ceiling if 0 < ceiling < threads else threads)


cdef void set_thread_count(int64_t count) noexcept nogil:
    set_child_handler(forget_workers)
    count = within_limits(count)
    atomic_store(&chosen_threads, count)
    atomic_store(&pool.ceiling, 0)
    # Workers that are no longer wanted end now, or a loop might wake them in place of the others.
    atomic_add(&pool.generation.value, 1)
    if atomic_load(&pool.sleepers.value) > 0:
        wake_sleepers(&pool.generation.value, MAX_THREADS)


cdef inline int64_t first_chunk(const Loop* loop, int share) noexcept nogil:
    return loop.chunks // loop.shares * share + min(share, loop.chunks % loop.shares)


cdef inline void run_chunk(const Loop* loop, int64_t chunk) noexcept nogil:
    cdef int64_t begin = chunk * loop.grain
    loop.task(loop.context, begin, begin + min(loop.grain, loop.count - begin))


cdef void run_shares(const Loop* loop, int thread) noexcept nogil:
    cdef int turn, share
    cdef int64_t chunk, end
    cdef int64_t* cursor
    for turn in range(loop.shares):
        share = (thread + turn) % loop.shares
        cursor = &pool.next_chunk[share].value
        end = first_chunk(loop, share + 1)
        while atomic_load(cursor) < end:
            chunk = atomic_add(cursor, 1) - 1
            if chunk < end:
                run_chunk(loop, chunk)


cdef bint await_loop(int64_t seen) noexcept nogil:
    """Returns false if none has come in WORKER_IDLE_SECONDS."""
    cdef int64_t deadline = nanoseconds() + WORKER_SPIN_NANOSECONDS
    cdef unsigned int spins = 0
    cdef bint is_wanted = True
    while is_wanted and atomic_load(&pool.generation.value) == seen:
        relax()
        spins += 1
        if spins % 64 == 0 and nanoseconds() > deadline:
            atomic_add(&pool.sleepers.value, 1)
            is_wanted = sleep_while_equal(&pool.generation.value, seen, WORKER_IDLE_SECONDS)
            atomic_add(&pool.sleepers.value, -1)
    return is_wanted


cdef void* work(void* argument) noexcept nogil:
    cdef int worker = <int><intptr_t>argument
    cdef int64_t seen
    cdef bint is_open, is_wanted
    set_default_float_mode()  # a thread starts with its creator's
    while True:
        seen = atomic_load(&pool.generation.value)
        is_open = atomic_add(&pool.gate.value, 1) & OPEN != 0
        is_wanted = worker < thread_count()
        if is_open and is_wanted:
            run_shares(&pool.loop, worker)
        atomic_add(&pool.gate.value, -1)
        if not is_wanted or not await_loop(seen):
            atomic_store(&pool.is_running[worker], False)
            return NULL


cdef void start_workers(int wanted) noexcept nogil:
    cdef int worker
    cdef const cpu_set_t* cpus
    for worker in range(1, wanted + 1):
        if atomic_load(&pool.is_running[worker]):
            continue
        atomic_store(&pool.is_running[worker], True)
        cpus = cpus_for_new_worker(&pool.placement)
        if not start_detached_thread(work, <void*><intptr_t>worker, cpus):
            atomic_store(&pool.is_running[worker], False)
            atomic_store(&pool.ceiling, worker)
            return


cdef void close_gate() noexcept nogil:
    """Waits for the workers inside, giving way in case one of them needs this CPU."""
    if atomic_add(&pool.gate.value, -OPEN) == 0:
        return
    cdef int64_t start = nanoseconds()
    cdef int64_t waited
    while atomic_load(&pool.gate.value) != 0:
        waited = nanoseconds() - start
        if waited < CALLER_SPIN_NANOSECONDS:
            relax()
        elif waited < CALLER_YIELD_NANOSECONDS:
            sched_yield()
        else:
            usleep(50)


cdef void run_in_pool(const Loop* loop) noexcept nogil:
    cdef int share
    start_workers(loop.shares - 1)
    pool.loop = loop[0]
    for share in range(loop.shares):
        atomic_store(&pool.next_chunk[share].value, first_chunk(loop, share))
    atomic_add(&pool.gate.value, OPEN)
    atomic_add(&pool.generation.value, 1)
    if atomic_load(&pool.sleepers.value) > 0:
        wake_sleepers(&pool.generation.value, loop.shares - 1)
    run_shares(loop, 0)
    close_gate()


cdef void parallel_for(int64_t count, int64_t grain, Task task, void* context) noexcept nogil:
    if count <= grain:
        if count > 0:
            task(context, 0, count)
        return
    cdef int64_t chunks = (count - 1) // grain + 1
    cdef Loop loop = Loop(task, context, count, grain, chunks, min(chunks, thread_count()))
    cdef int64_t chunk
    # A child's fork handler may get here while the pool still lists the parent's workers.
    if loop.shares > 1 and not is_forking() and atomic_exchange(&pool.taken.value, 1) == 0:
        run_in_pool(&loop)
        atomic_store(&pool.taken.value, 0)
    else:
        for chunk in range(chunks):
            run_chunk(&loop, chunk)
