"""Storages that a Python object keeps alive, and the one guard around releasing them.

Releasing such a storage takes the GIL, for which a thread may have to wait for milliseconds. So a
thread that C started, or that is marked as real-time, only puts the storage on a *backlog*. Our
*releaser* thread, which starts at the first such drop, takes the GIL and does the rest.
"""

from cpython.memoryview cimport PyMemoryView_Check
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport int64_t
from posix.unistd cimport usleep

cimport numpy as cnp

from tfbuf_ext.bindings.base.status cimport checked
from tfbuf_ext.core.base.builtins cimport (
    atomic_add, atomic_exchange, atomic_load, atomic_load_pointer, atomic_store,
    atomic_store_pointer
)
from tfbuf_ext.core.base.locks cimport lock_unless_forking, unlock
from tfbuf_ext.core.base.observer cimport nanoseconds
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.tensor.dlpack cimport DLManagedTensor, DLManagedTensorVersioned
from tfbuf_ext.core.tensor.handle cimport release, wrap_foreign
from tfbuf_ext.core.tensor.storage cimport Owner, destroy_storage
from tfbuf_ext.core.tensor.storage_hooks cimport current_deferrer

import atexit
import os

cnp.import_array()

cdef extern from "Python.h":
    ctypedef int PyGILState_STATE
    PyGILState_STATE PyGILState_Ensure() nogil
    void PyGILState_Release(PyGILState_STATE state) nogil
    void* PyGILState_GetThisThreadState() nogil
    int Py_AddPendingCall(int (*function)(void* arg) noexcept, void* arg) nogil
    bint PyObject_IS_GC(PyObject* obj)

cdef extern from *:
    """
    /* Cython cannot see that the caller has taken the GIL by hand. */
    #define call_with_gil_held(action, arg) action(arg)
    """
    void call_with_gil_held(PythonAction action, void* arg) nogil

cdef extern from "bindings/base/releaser.h" nogil:
    ctypedef struct sem_t:
        pass
    int sem_init(sem_t* semaphore, int is_shared, unsigned int value) noexcept
    int sem_post(sem_t* semaphore) noexcept
    int sem_wait(sem_t* semaphore) noexcept
    bint start_ordinary_thread(void* (*run)(void* arg) noexcept nogil, const char* name) noexcept
    bint replace_pointer(void* slot, void* expected, void* new) noexcept
    void* take_pointer(void* slot) noexcept

cdef enum:
    EXIT_WAIT_MILLISECONDS = 2000
    # How long Python waits for a releaser that finishes nothing, before it goes on without it.
    RELEASER_WAIT_MILLISECONDS = 200
    POLL_MICROSECONDS = 50

cdef int64_t shutting_down = 0
cdef int64_t actions_in_flight = 0

# Lists that are linked by `next_to_free`. Any thread pushes on `arrivals`, with no lock. They move
# to `backlog`, oldest first, which is guarded by the GIL.
cdef Storage* arrivals = NULL
cdef Storage* backlog = NULL
cdef int64_t deferred_count = 0
cdef int64_t released_count = 0
cdef int64_t stalled_at = -1  # the `released_count` at which a wait last gave up
cdef int64_t has_releaser = False
cdef sem_t releaser_work
cdef int64_t is_turn_requested = False
cdef pthread_mutex_t request_lock
cdef int64_t is_closing = False
cdef int64_t deferrals_in_flight = 0


cdef class PromptKeeper:
    """The base of a keeper whose release has an effect that the user waits for.

    It is released by the thread that drops it, unless that thread is marked as real-time.
    """


cdef PyTypeObject* prompt_keeper_type = <PyTypeObject*>PromptKeeper


cdef bint run_with_gil(PythonAction action, void* arg) noexcept nogil:
    # A thread that asks for the GIL once finalisation has begun is killed or hangs. So each one
    # announces itself before it reads the flag, and `close` waits for those that got past it.
    cdef PyGILState_STATE state
    atomic_add(&actions_in_flight, 1)
    cdef bint allowed = atomic_load(&shutting_down) == 0
    if allowed:
        state = PyGILState_Ensure()
        call_with_gil_held(action, arg)
        PyGILState_Release(state)
    atomic_add(&actions_in_flight, -1)
    return allowed


cdef bint is_shutting_down() noexcept:
    return atomic_load(&shutting_down) != 0


cdef bint can_be_released_later(const Storage* storage) noexcept nogil:
    """Whether Python owns the memory, and promises nobody when or where it is released."""
    if storage.owner.deallocator == release_object:
        return (<PyObject*>storage.owner.arg).ob_type.tp_base != prompt_keeper_type
    return (
        storage.owner.deallocator == release_legacy_capsule
        or storage.owner.deallocator == release_versioned_capsule
    )


cdef bint defer(Storage* storage, bint is_real_time_thread) noexcept nogil:
    # A thread of Python's own is inside a call to C, and expects the work done when that returns.
    if not is_real_time_thread and PyGILState_GetThisThreadState() != NULL:
        return False
    # As in `run_with_gil`, it announces itself before it reads the flag.
    atomic_add(&deferrals_in_flight, 1)
    cdef bint is_taken = (
        not atomic_load(&is_closing)
        and (is_real_time_thread or can_be_released_later(storage))
        and ensure_releaser()
    )
    if is_taken:
        push_arrival(storage)
    atomic_add(&deferrals_in_flight, -1)
    return is_taken


cdef bint ensure_releaser() noexcept nogil:
    if atomic_load(&has_releaser) or atomic_exchange(&has_releaser, True):
        return True
    if start_ordinary_thread(run_releaser, "tfbuf-releaser"):
        return True
    atomic_store(&has_releaser, False)
    return False


cdef void push_arrival(Storage* storage) noexcept nogil:
    cdef void* newest
    atomic_add(&deferred_count, 1)
    while True:
        newest = atomic_load_pointer(&arrivals)
        storage.next_to_free = <Storage*>newest
        if replace_pointer(&arrivals, newest, storage):
            break
    if newest == NULL:
        sem_post(&releaser_work)
    if not atomic_exchange(&is_turn_requested, True) and not request_turn():
        atomic_store(&is_turn_requested, False)


cdef bint request_turn() noexcept nogil:
    """Has the main thread wait for the releaser, before it runs any more Python code.

    A program that joins a C thread may then count on what that thread dropped being released. The
    main thread does not do the work itself, since it may hold a lock that a finalizer needs.
    """
    # Python takes a lock for this, which a forked child must not find held.
    if not lock_unless_forking(&request_lock):
        return False
    cdef bint is_requested = Py_AddPendingCall(give_releaser_a_turn, NULL) == 0
    unlock(&request_lock)
    return is_requested


cdef int give_releaser_a_turn(void* unused) noexcept:
    atomic_exchange(&is_turn_requested, False)
    if atomic_load(&released_count) != stalled_at and not is_shutting_down():
        wait_for_releaser(RELEASER_WAIT_MILLISECONDS)
    return 0


cdef void wait_for_releaser(int64_t milliseconds) noexcept:
    """Waits for what has been deferred so far, unless nothing is released for that long."""
    global stalled_at
    cdef int64_t target = atomic_load(&deferred_count)
    cdef int64_t released = atomic_load(&released_count)
    if released >= target:
        return
    cdef int64_t progress_time = nanoseconds()
    with nogil:
        while released < target and nanoseconds() - progress_time < milliseconds * 1000000:
            usleep(POLL_MICROSECONDS)
            if atomic_load(&released_count) != released:
                released = atomic_load(&released_count)
                progress_time = nanoseconds()
    if released < target:
        stalled_at = released


cdef Storage* take_arrivals() noexcept:
    """Returns them oldest first."""
    cdef Storage* storage = <Storage*>take_pointer(&arrivals)
    cdef Storage* oldest = NULL
    cdef Storage* older
    while storage != NULL:
        older = storage.next_to_free
        storage.next_to_free = oldest
        oldest = storage
        storage = older
    return oldest


cdef void release_backlog(void* unused) noexcept:
    global backlog
    cdef Storage* storage
    backlog = take_arrivals()
    while backlog != NULL:
        storage = backlog
        backlog = storage.next_to_free
        destroy_storage(storage)
        atomic_add(&released_count, 1)


cdef void* run_releaser(void* unused) noexcept nogil:
    while True:
        sem_wait(&releaser_work)
        if not run_with_gil(release_backlog, NULL):
            return NULL


def close():
    cdef int waited = 0
    atomic_add(&is_closing, 1)
    while atomic_load(&deferrals_in_flight) > 0:  # none of them waits for anything
        usleep(POLL_MICROSECONDS)
    if not atomic_load(&has_releaser):  # it could not be started
        release_backlog(NULL)
    wait_for_releaser(EXIT_WAIT_MILLISECONDS)
    atomic_add(&shutting_down, 1)
    with nogil:
        # Bounded, because a deallocator that never returns must not hang the exit.
        while atomic_load(&actions_in_flight) > 0 and waited < EXIT_WAIT_MILLISECONDS:
            usleep(1000)
            waited += 1


def before_fork():
    """What was dropped before the fork is released once, and in neither process afterwards."""
    if atomic_load(&released_count) != stalled_at:
        wait_for_releaser(RELEASER_WAIT_MILLISECONDS)


cdef void release_in_child(Storage* storage) noexcept:
    """The child has its own copy of each object, but a deallocator is the parent's to call."""
    cdef Storage* following
    while storage != NULL:
        following = storage.next_to_free
        if can_be_released_later(storage):
            destroy_storage(storage)
        storage = following


def forget_other_threads():
    global backlog, stalled_at
    cdef Storage* older = backlog
    cdef Storage* newer = take_arrivals()
    backlog = NULL
    stalled_at = -1
    atomic_store(&actions_in_flight, 0)
    atomic_store(&deferrals_in_flight, 0)
    atomic_store(&deferred_count, 0)
    atomic_store(&released_count, 0)
    atomic_store(&is_turn_requested, False)
    atomic_store(&has_releaser, False)
    sem_init(&releaser_work, False, 0)
    release_in_child(older)
    release_in_child(newer)


sem_init(&releaser_work, False, 0)
atomic_store_pointer(&current_deferrer, <void*>defer)
atexit.register(close)
os.register_at_fork(before=before_fork, after_in_child=forget_other_threads)


cdef void drop_object(void* obj) noexcept:
    Py_XDECREF(<PyObject*>obj)


cdef void release_object(void* data, size_t nbytes, void* obj) noexcept nogil:
    """Leaks on purpose once the interpreter is shutting down."""
    run_with_gil(drop_object, obj)


cdef void release_legacy_capsule(void* data, size_t nbytes, void* arg) noexcept nogil:
    cdef DLManagedTensor* managed = <DLManagedTensor*>arg
    if managed.deleter != NULL:
        managed.deleter(managed)


cdef void release_versioned_capsule(void* data, size_t nbytes, void* arg) noexcept nogil:
    cdef DLManagedTensorVersioned* managed = <DLManagedTensorVersioned*>arg
    if managed.deleter != NULL:
        managed.deleter(managed)


cdef void note_capsule_import(Handle* handle, void* managed, bint is_versioned) noexcept:
    """Marks a new import as one from Python, whose DLPack deleter may well ask for the GIL."""
    cdef Owner* owner = &handle.storage.owner
    if owner.arg == managed:  # or else it was our own export, and has its old storage
        owner.deallocator = release_versioned_capsule if is_versioned else release_legacy_capsule


cdef void release_with_gil(Handle* handle) noexcept:
    """For a caller that holds the GIL, and can skip the guard in the commonest case."""
    cdef Storage* storage = handle.storage
    cdef PyObject* keeper = <PyObject*>storage.owner.arg
    # An array that owns its data starts no chain of releases.
    if (
        storage.owner.deallocator == release_object
        and atomic_load(&handle.references) == 1
        and atomic_load(&storage.references) == 1
        and cnp.PyArray_CheckExact(<object>keeper)
        and cnp.PyArray_BASE(<cnp.ndarray>keeper) == NULL
    ):
        storage.owner.deallocator = NULL
        release(handle)
        Py_XDECREF(keeper)
    else:
        release(handle)


cdef bint owns_its_memory(const Storage* storage) noexcept:
    """False where someone else may keep the memory alive, so that its address may be reused."""
    if storage.allocated:
        return True
    if storage.owner.deallocator != release_object:
        return False
    keeper = <object>storage.owner.arg
    return cnp.PyArray_Check(keeper) and cnp.PyArray_CHKFLAGS(
        <cnp.ndarray>keeper, cnp.NPY_ARRAY_OWNDATA
    )


cdef PyObject* exporter_of(PyObject* view) noexcept:
    """Borrowed, or NULL. A released memoryview no longer holds one, and only `obj` says so."""
    try:
        exporter = (<object>view).obj
    except ValueError:
        return NULL
    return <PyObject*>exporter


cdef bint may_be_in_a_cycle(PyObject* keeper) noexcept:
    if cnp.PyArray_CheckExact(<object>keeper):
        return False
    if PyMemoryView_Check(<object>keeper):
        keeper = exporter_of(keeper)
    return keeper != NULL and PyObject_IS_GC(keeper)


cdef inline Handle* wrap(const Layout* layout, Owner owner, bint bounded) except NULL:
    cdef TF_Status status
    init_status(&status)
    cdef Handle* handle = checked(wrap_foreign(layout, &owner, bounded, &status), &status)
    Py_INCREF(<object>owner.arg)
    handle.storage.collectable = may_be_in_a_cycle(<PyObject*>owner.arg)
    return handle


cdef Handle* wrap_object(const Layout* layout, object keeper) except NULL:
    """A handle over memory that lives as long as `keeper`."""
    return wrap(layout, Owner(NULL, 0, release_object, <void*>keeper), False)


cdef Handle* wrap_object_bytes(
    const Layout* layout, object keeper, void* data, size_t nbytes
) except NULL:
    """The same, for a layout that must lie within the given bytes."""
    return wrap(layout, Owner(data, nbytes, release_object, <void*>keeper), True)
