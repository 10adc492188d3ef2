"""Where imported memory came from, and recognising our own when a framework hands it back."""

cimport cython
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint64_t, uintptr_t

cimport numpy as cnp

from tfbuf_ext.core.dlpack cimport DLManagedTensorVersioned
from tfbuf_ext.core.handle cimport HOST, Handle, Layout, layout_of, new_view, retain
from tfbuf_ext.core.status cimport TF_Status, init_status
from tfbuf_ext.core.storage cimport Owner, give_back
from tfbuf_ext.owner cimport release_object
from tfbuf_ext.status cimport checked
from tfbuf_ext.tensor cimport wrap

cnp.import_array()

cdef extern from * nogil:
    """
    #define SLOT_IN_USE ((void*)1)
    #define read_slot(slot) __atomic_load_n(slot, __ATOMIC_SEQ_CST)
    #define swap_slot(slot, value) __atomic_exchange_n(slot, value, __ATOMIC_SEQ_CST)
    #define clear_slot_if(slot, expected) __sync_bool_compare_and_swap(slot, expected, NULL)
    """
    void* SLOT_IN_USE
    void* read_slot(void** slot)
    void* swap_slot(void** slot, void* value)
    bint clear_slot_if(void** slot, void* expected)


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


# Live exports, by the hash of their address. A collision only costs a link in a chain of owners.
# Slots are filled and read with the GIL, but cleared by deleters on any thread.
cdef void* exports[1024]
cdef void (*delete_export)(DLManagedTensor* managed) noexcept nogil


cdef inline void** slot_for(const void* data) noexcept nogil:
    return &exports[(<uint64_t><uintptr_t>data * 0x9E3779B97F4A7C15ULL) >> 54]


cdef void forget_export(DLManagedTensor* managed) noexcept nogil:
    cdef void** slot = slot_for((<Handle*>managed.manager_ctx).data)
    cdef void* seen = read_slot(slot)
    while seen == SLOT_IN_USE or (seen == managed and not clear_slot_if(slot, managed)):
        seen = read_slot(slot)
    delete_export(managed)


cdef void remember_export(DLManagedTensor* managed) noexcept:
    """For a struct of ours that is about to go to a framework."""
    global delete_export
    cdef Handle* handle = <Handle*>managed.manager_ctx
    if handle.device.kind == HOST and handle.count > 0 and owns_its_memory(handle.storage):
        delete_export = managed.deleter
        managed.deleter = forget_export
        swap_slot(slot_for(handle.data), managed)


cdef inline bint lies_within(const Owner* inner, const Owner* outer) noexcept:
    cdef uintptr_t offset = <uintptr_t>inner.data - <uintptr_t>outer.data
    return offset <= outer.nbytes and inner.nbytes <= outer.nbytes - offset


cdef Tensor rejoin(Tensor imported, bint immutable):
    """The same elements over the storage that they left us in, or else `imported` itself."""
    cdef Handle* handle = imported.handle
    cdef void** slot = slot_for(handle.data)
    if handle.device.kind != HOST or read_slot(slot) == NULL:
        return imported
    cdef DLManagedTensor* managed = <DLManagedTensor*>swap_slot(slot, SLOT_IN_USE)
    cdef Handle* held = NULL if managed == NULL else retain(<Handle*>managed.manager_ctx)
    swap_slot(slot, managed)
    if held == NULL:
        return imported
    cdef Tensor origin = wrap(held)
    cdef Storage* storage = origin.handle.storage
    if not lies_within(&handle.storage.owner, &storage.owner) or is_immutable(storage) != immutable:
        return imported
    cdef Layout layout = layout_of(handle)
    cdef TF_Status status
    init_status(&status)
    return wrap(checked(new_view(&layout, storage, &status), &status))
