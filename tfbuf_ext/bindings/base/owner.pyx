"""Storages that a Python object keeps alive, and the one guard around releasing them."""

from cpython.memoryview cimport PyMemoryView_Check
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport int64_t
from posix.unistd cimport usleep

cimport numpy as cnp

from tfbuf_ext.bindings.base.status cimport checked
from tfbuf_ext.core.base.builtins cimport atomic_add, atomic_load, atomic_store
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.tensor.handle cimport release, wrap_foreign
from tfbuf_ext.core.tensor.storage cimport Owner

import atexit
import os

cnp.import_array()

cdef extern from "Python.h":
    ctypedef int PyGILState_STATE
    PyGILState_STATE PyGILState_Ensure() nogil
    void PyGILState_Release(PyGILState_STATE state) nogil
    bint PyObject_IS_GC(PyObject* obj)

cdef extern from *:
    """
    /* Cython cannot see that the caller has taken the GIL by hand. */
    #define call_with_gil_held(action, arg) action(arg)
    """
    void call_with_gil_held(PythonAction action, void* arg) nogil

cdef enum:
    EXIT_WAIT_MILLISECONDS = 2000

cdef int64_t shutting_down = 0
cdef int64_t actions_in_flight = 0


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


def close():
    atomic_add(&shutting_down, 1)
    cdef int waited = 0
    with nogil:
        # Bounded, because a deallocator that never returns must not hang the exit.
        while atomic_load(&actions_in_flight) > 0 and waited < EXIT_WAIT_MILLISECONDS:
            usleep(1000)
            waited += 1


def forget_other_threads():
    atomic_store(&actions_in_flight, 0)


atexit.register(close)
os.register_at_fork(after_in_child=forget_other_threads)


cdef void drop_object(void* obj) noexcept:
    Py_XDECREF(<PyObject*>obj)


cdef void release_object(void* data, size_t nbytes, void* obj) noexcept nogil:
    """Leaks on purpose once the interpreter is shutting down."""
    run_with_gil(drop_object, obj)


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
