"""Where imported memory came from."""

cimport cython
from cpython.ref cimport Py_INCREF

cimport numpy as cnp

from tfbuf_ext.core.dlpack cimport DLManagedTensorVersioned
from tfbuf_ext.core.storage cimport Owner, give_back
from tfbuf_ext.owner cimport release_object

cnp.import_array()


@cython.final
cdef class Provenance:
    """Stands between a storage and its owner, for the few imports that have more to remember."""

    cdef Owner owner
    cdef bint immutable  # from JAX or TensorFlow, which never write to an array
    cdef object producer  # of device memory, to order its stream before each consumer's

    def __dealloc__(self):
        give_back(&self.owner)


cdef Provenance provenance_of(const Storage* storage):
    if storage.owner.deallocator == release_object:
        if type(<object>storage.owner.arg) is Provenance:
            return <Provenance>storage.owner.arg
    return None


cdef int note_source(Tensor tensor, bint immutable, object producer) except -1:
    """For a tensor that has just been imported. One over an older storage is left alone."""
    cdef Storage* storage = tensor.handle.storage
    if storage.allocated or storage.references != 1 or provenance_of(storage) is not None:
        return 0
    cdef Provenance provenance = Provenance.__new__(Provenance)
    provenance.immutable = immutable
    provenance.producer = producer
    provenance.owner = storage.owner
    Py_INCREF(provenance)
    storage.owner.deallocator = release_object
    storage.owner.arg = <void*>provenance
    return 0


cdef void release_torch_import(void* data, size_t nbytes, void* arg) noexcept nogil:
    cdef DLManagedTensorVersioned* managed = <DLManagedTensorVersioned*>arg
    managed.deleter(managed)


cdef void note_torch_source(Tensor tensor) noexcept:
    """For a new storage over a struct from torch. The deallocator is the mark, which is free."""
    tensor.handle.storage.owner.deallocator = release_torch_import


cdef bint is_immutable(const Storage* storage) noexcept:
    cdef Provenance provenance = provenance_of(storage)
    return provenance is not None and provenance.immutable


cdef object producer_of(const Storage* storage):
    cdef Provenance provenance = provenance_of(storage)
    return None if provenance is None else provenance.producer


cdef bint owns_its_memory(const Storage* storage) noexcept:
    """False where the caller keeps the memory alive, so that its address may be reused."""
    if storage.allocated or storage.owner.deallocator == release_torch_import:
        return True
    if storage.owner.deallocator != release_object:
        return False
    keeper = <object>storage.owner.arg
    if cnp.PyArray_Check(keeper):
        return cnp.PyArray_CHKFLAGS(<cnp.ndarray>keeper, cnp.NPY_ARRAY_OWNDATA)
    return is_immutable(storage)
