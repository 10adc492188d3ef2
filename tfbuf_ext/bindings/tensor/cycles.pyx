"""Letting the garbage collector see through a storage, to the Python object that owns its bytes.

Only a tensor whose owner could lead back to it has the collector's header. The others are the same
type, but cost the collector nothing. Cython cannot say that, so we fill the type's slots ourselves.

Each such tensor holds its own reference to the owner. The storage holds one more, which its first
tensor reports, but only while nothing other than Python tensors holds the storage.
"""

from cpython.object cimport Py_TYPE, visitproc
from cpython.ref cimport Py_CLEAR, Py_XINCREF, PyObject
from libc.string cimport memset

from tfbuf_ext.core.base.builtins cimport atomic_load
from tfbuf_ext.core.tensor.handle cimport Handle
from tfbuf_ext.core.tensor.storage cimport Storage

cdef extern from "Python.h":
    ctypedef struct Slots "PyTypeObject":
        Py_ssize_t tp_basicsize
        unsigned long tp_flags
        PyObject* (*tp_alloc)(Slots* kind, Py_ssize_t items) noexcept
        void (*tp_dealloc)(PyObject* obj) noexcept
        void (*tp_free)(void* obj) noexcept
        int (*tp_is_gc)(PyObject* obj) noexcept
        int (*tp_traverse)(PyObject* obj, visitproc visit, void* arg) noexcept

    unsigned long Py_TPFLAGS_HAVE_GC
    PyObject* PyType_GenericAlloc(Slots* kind, Py_ssize_t items)
    PyObject* PyObject_Init(PyObject* obj, Slots* kind)
    PyObject* PyErr_NoMemory()
    void* PyObject_Malloc(size_t size)
    void PyObject_Free(void* memory)
    void PyObject_GC_Del(void* obj)
    void PyObject_GC_UnTrack(void* obj)

cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #define SPARE_LIMIT 0
    #else
    #define SPARE_LIMIT 32
    #endif
    /* To put off a release that is nested too deeply, Python 3.14 writes where the header would
       be, without asking tp_is_gc. */
    #define HEADER_ROOM (PY_VERSION_HEX >= 0x030E0000 ? 2 * sizeof(void*) : 0)
    """
    int SPARE_LIMIT
    size_t HEADER_ROOM

# The memory of dead tensors that had no header. Reusing it pays for the work of this module.
cdef void* spares[32]
cdef int spare_count = 0

cdef Slots* slots = <Slots*>Tensor
cdef void (*cython_dealloc)(PyObject* obj) noexcept
cdef bint wants_header = False


cdef PyObject* allocate(Slots* kind, Py_ssize_t items) noexcept:
    global wants_header, spare_count
    cdef PyObject* obj
    cdef void* block
    if wants_header or kind != slots:
        wants_header = False
        obj = PyType_GenericAlloc(kind, items)
        if obj != NULL:
            (<Tensor>obj).has_gc_header = True
        return obj
    if spare_count > 0:
        spare_count -= 1
        block = spares[spare_count]
    else:
        block = PyObject_Malloc(HEADER_ROOM + sizeof(Tensor))
        if block == NULL:
            return PyErr_NoMemory()
    # A constant size would become a slow `rep stos`.
    memset(block, 0, HEADER_ROOM + slots.tp_basicsize)
    return PyObject_Init(<PyObject*>(<char*>block + HEADER_ROOM), kind)


cdef inline int has_header(PyObject* obj) noexcept:
    # Python allocates the instances of a subclass itself, and always with the header.
    return <Slots*>Py_TYPE(<object>obj) != slots or (<Tensor>obj).has_gc_header


cdef void deallocate(PyObject* obj) noexcept:
    if has_header(obj):
        PyObject_GC_UnTrack(obj)
        Py_CLEAR((<Tensor>obj).keeper)  # never the last reference: the storage has one
    cython_dealloc(obj)


cdef void free_memory(void* obj) noexcept:
    global spare_count
    if has_header(<PyObject*>obj):
        PyObject_GC_Del(obj)
    elif spare_count < SPARE_LIMIT:
        spares[spare_count] = <char*>obj - HEADER_ROOM
        spare_count += 1
    else:
        PyObject_Free(<char*>obj - HEADER_ROOM)


cdef inline Handle* first_handle_of(void* tensor) noexcept:
    """The handle over the storage that lists the tensor, even if a snapshot has replaced it."""
    cdef Handle* replaced = (<Tensor>tensor).replaced_handle
    return (<Tensor>tensor).handle if replaced == NULL else replaced


cdef bint only_tensors_hold(Storage* storage) noexcept:
    # Each handle holds the storage once, and a tensor has an equal share of its handle. So the
    # shares add up to the storage's count only if there is no other holder of either.
    cdef long double shares = 0
    cdef void* view = storage.first_view
    while view != NULL:
        if (<Tensor>view).keeper == NULL:
            return False
        shares += <long double>1 / atomic_load(&first_handle_of(view).references)
        view = (<Tensor>view).next_view
    return atomic_load(&storage.references) - shares < 1e-10


cdef int traverse(PyObject* obj, visitproc visit, void* arg) noexcept:
    cdef PyObject* keeper = (<Tensor>obj).keeper
    if keeper == NULL:
        return 0
    cdef int outcome = visit(keeper, arg)
    cdef Storage* storage = first_handle_of(obj).storage
    if outcome == 0 and storage.first_view == obj and only_tensors_hold(storage):
        return visit(keeper, arg)
    return outcome


cdef Tensor new_collectable():
    global wants_header
    wants_header = True
    return Tensor.__new__(Tensor)


cdef void show_keeper(Tensor tensor) noexcept:
    """For a tensor with the header, over a collectable storage."""
    tensor.keeper = <PyObject*>tensor.handle.storage.owner.arg
    Py_XINCREF(tensor.keeper)


cython_dealloc = slots.tp_dealloc
slots.tp_flags |= Py_TPFLAGS_HAVE_GC
slots.tp_alloc = allocate
slots.tp_dealloc = deallocate
slots.tp_free = free_memory
slots.tp_is_gc = has_header
slots.tp_traverse = traverse
