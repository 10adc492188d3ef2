from tfbuf_ext.core.handle cimport Handle, Layout

ctypedef void (*PythonAction)(void* arg) noexcept

# Runs `action` with the GIL from any thread, unless the interpreter is shutting down.
cdef bint run_with_gil(PythonAction action, void* arg) noexcept nogil
cdef void release_object(void* data, size_t nbytes, void* obj) noexcept nogil
cdef void release_with_gil(Handle* handle) noexcept
cdef Handle* wrap_object(const Layout* layout, object keeper) except NULL
cdef Handle* wrap_object_bytes(
    const Layout* layout, object keeper, void* data, size_t nbytes
) except NULL
