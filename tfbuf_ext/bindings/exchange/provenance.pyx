"""Where imported memory came from.

A framework that is given memory and hands it back would add a link to a chain of owners each time.
So an import of bytes that an earlier import still keeps alive takes that one's keeper.
"""

cimport cython
from cpython.object cimport Py_TYPE, PyTypeObject
from cpython.ref cimport Py_CLEAR, Py_INCREF

from tfbuf_ext.bindings.base.owner cimport release_object
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.storage cimport give_back

# Borrowed keepers, by the hash of an address that was exported from them. A collision only costs a
# link in a chain.
cdef PyObject* exported[SLOT_COUNT]


@cython.no_gc
cdef class Provenance:
    """Stands between a storage and its owner, for the imports that have more to remember."""

    def __dealloc__(self):
        forget_exports(self)
        give_back(&self.owner)


cdef void forget_exports(Provenance keeper) noexcept:
    """A dying keeper must do this first. Whatever else it does may let another import find it."""
    cdef int index
    if keeper.has_more_slots:
        for index in range(SLOT_COUNT):
            if exported[index] == <PyObject*>keeper:
                exported[index] = NULL
    elif keeper.slot != NULL and keeper.slot[0] == <PyObject*>keeper:
        keeper.slot[0] = NULL
    keeper.slot, keeper.has_more_slots = NULL, False


cdef inline bint is_provenance(void* keeper) noexcept:
    # Quicker than isinstance, which every export of a NumPy array's memory would pay for.
    cdef PyTypeObject* kind = Py_TYPE(<object>keeper)
    return kind == <PyTypeObject*>Provenance or kind.tp_base == <PyTypeObject*>Provenance


cdef inline Provenance provenance_of(const Storage* storage):
    if storage.owner.deallocator == release_object and is_provenance(storage.owner.arg):
        return <Provenance>storage.owner.arg
    return None


cdef inline bint is_new_import(const Storage* storage) noexcept:
    return not storage.allocated and storage.references == 1 and storage.live_views == 1


cdef void set_keeper(Tensor imported, Provenance keeper) noexcept:
    """Lets go of what a new import holds, as `keeper` holds the same bytes."""
    cdef Storage* storage = imported.handle.storage
    cdef Owner previous = storage.owner
    if not is_new_import(storage):
        return
    storage.collectable = False
    Py_CLEAR(imported.keeper)
    Py_INCREF(keeper)
    storage.owner.deallocator = release_object
    storage.owner.arg = <void*>keeper
    give_back(&previous)


cdef int note_source(Tensor tensor, Source source, object producer) except -1:
    """For a tensor that has just been imported. One over an older storage is left alone."""
    cdef Storage* storage = tensor.handle.storage
    if not is_new_import(storage) or provenance_of(storage) is not None:
        return 0
    cdef Provenance provenance = Provenance.__new__(Provenance)
    provenance.source = source
    provenance.producer = producer
    provenance.owner = storage.owner
    storage.owner.deallocator = NULL
    set_keeper(tensor, provenance)
    return 0


cdef void note_export(const Handle* handle) noexcept:
    cdef Provenance keeper = provenance_of(handle.storage)
    if keeper is None or handle.device.kind != HOST:
        return
    cdef PyObject** slot = &exported[slot_index(handle.data)]
    slot[0] = <PyObject*>keeper
    if keeper.slot == NULL:
        keeper.slot = slot
    elif keeper.slot != slot:
        keeper.has_more_slots = True


cdef bint reuse_keeper(Tensor imported, const void* address, Source source) noexcept:
    """`address` is where the framework's own block of memory begins."""
    cdef PyObject* found = exported[slot_index(address)]
    if found == NULL or imported.handle.device.kind != HOST:
        return False
    cdef Provenance keeper = <Provenance>found
    if keeper.source < source or not lies_within(&imported.handle.storage.owner, &keeper.owner):
        return False
    set_keeper(imported, keeper)
    return True


def note_arrow_source(Tensor tensor not None, uintptr_t address):
    """For a tensor that has just been laid over the Arrow buffer at `address`."""
    if not reuse_keeper(tensor, <void*>address, FROM_ARROW):
        note_source(tensor, FROM_ARROW, None)


cdef bint is_immutable(const Storage* storage) noexcept:
    cdef Provenance provenance = provenance_of(storage)
    return provenance is not None and provenance.source == FROM_IMMUTABLE


cdef object producer_of(const Storage* storage):
    cdef Provenance provenance = provenance_of(storage)
    return None if provenance is None else provenance.producer
