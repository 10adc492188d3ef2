from cpython.ref cimport PyObject

from tfbuf_ext.core.tensor.handle cimport Handle, Layout
from tfbuf_ext.core.tensor.storage cimport Storage

ctypedef void (*PythonAction)(void* arg) noexcept


cdef class PromptKeeper:
    pass


# Runs `action` with the GIL from any thread, unless the interpreter is shutting down.
cdef bint run_with_gil(PythonAction action, void* arg) noexcept nogil
cdef bint is_shutting_down() noexcept
cdef bint owns_its_memory(const Storage* storage) noexcept
cdef PyObject* exporter_of(PyObject* view) noexcept
cdef bint may_be_in_a_cycle(PyObject* keeper) noexcept
cdef void release_object(void* data, size_t nbytes, void* obj) noexcept nogil
cdef void note_capsule_import(Handle* handle, void* managed, bint is_versioned) noexcept
cdef void release_with_gil(Handle* handle) noexcept
cdef Handle* wrap_object(const Layout* layout, object keeper) except NULL
cdef Handle* wrap_object_bytes(
    const Layout* layout, object keeper, void* data, size_t nbytes
) except NULL
