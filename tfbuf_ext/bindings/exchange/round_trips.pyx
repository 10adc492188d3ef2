"""Recognising our own memory when a framework hands it back, so that it has one storage."""

from tfbuf_ext.bindings.base.owner cimport owns_its_memory
from tfbuf_ext.bindings.base.status cimport checked
from tfbuf_ext.bindings.exchange.provenance cimport (
    SLOT_COUNT, is_immutable, lies_within, slot_index
)
from tfbuf_ext.bindings.tensor.tensor cimport wrap
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.handle cimport Handle, Layout, layout_of, new_view, retain
from tfbuf_ext.core.tensor.storage cimport Storage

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

# Live exports, by the hash of their address. A collision only costs a second storage.
# Slots are filled and read with the GIL, but cleared by deleters on any thread.
cdef void* exports[SLOT_COUNT]
cdef void (*delete_export)(DLManagedTensor* managed) noexcept nogil


cdef inline void** slot_for(const void* data) noexcept nogil:
    return &exports[slot_index(data)]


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
    if handle.device.kind != HOST or handle.count == 0:
        return
    if owns_its_memory(handle.storage) or is_immutable(handle.storage):
        delete_export = managed.deleter
        managed.deleter = forget_export
        swap_slot(slot_for(handle.data), managed)


cdef Tensor rejoin(Tensor imported, const void* address, bint immutable):
    """The same elements over the storage that they left us in, or else `imported` itself.

    `address` is where the framework's own block of memory begins.
    """
    cdef Handle* handle = imported.handle
    cdef void** slot = slot_for(address)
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
