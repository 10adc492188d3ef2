"""Keeping torch from freeing memory that we share.

A DLPack struct holds a torch tensor, and not its bytes. `set_` and `.data =` give the tensor
another storage, and `resize_` and `share_memory_` give the storage other bytes. So we take the
bytes out of the storage and leave a slice of them in their place. A slice owns nothing and cannot
be resized. The bytes go back when our last view does.
"""

cimport cython
from cpython.ref cimport PyObject
from cpython.weakref cimport PyWeakref_NewRef
from libc.stdint cimport uintptr_t

from tfbuf_ext.core.storage cimport Owner
from tfbuf_ext.provenance cimport FROM_TORCH, Provenance, reuse_keeper, set_keeper
from tfbuf_ext.round_trips cimport lies_within, rejoin

import sys

cdef enum:
    # Of a storage that we hold and one tensor uses: that tensor, the Python object and the slice.
    USES_BY_ONE_TENSOR = 3

cdef slice EVERYTHING = slice(None)

# The address of each live Hold, by its key.
cdef dict holds = {}

cdef object torch = None
cdef type tensor_type
cdef object slice_storage
# Private to torch, so either may be None. Nothing public can separate a storage from its bytes.
cdef object swap_bytes, use_count


cdef bint find_torch() except -1:
    global torch, tensor_type, slice_storage, swap_bytes, use_count
    module = sys.modules.get("torch")
    if not hasattr(module, "UntypedStorage") or not hasattr(module, "Tensor"):
        return False
    tensor_type = <type>module.Tensor
    # The method that UntypedStorage wraps, which is four times as fast.
    slice_storage = module._C.StorageBase.__getitem__
    use_count = getattr(module._C, "_storage_Use_Count", None)
    swap_bytes = use_count and getattr(module.UntypedStorage, "_swap_data_ptr_", None)
    torch = module
    return True


cdef bint is_torch_tensor(object obj) except -1:
    return (torch is not None or find_torch()) and isinstance(obj, tensor_type)


@cython.final
@cython.no_gc
cdef class Hold(Provenance):
    """Keeps the bytes of one torch storage alive, for all the imports from it."""

    cdef object storage
    cdef object key  # the address of torch's own object for the storage
    cdef object taken  # the storage that has the bytes meanwhile, or None
    # The storage's uses when the bytes were taken, and a weak reference to the tensor that asked.
    cdef Py_ssize_t uses
    cdef object asker

    cdef int take_bytes(self, object source) except -1:
        # torch knows shared memory by its deleter, and would no longer know it in a slice.
        if swap_bytes is None or self.storage.is_shared():
            return forbid_resizing(self.storage)
        taken = slice_storage(self.storage, EVERYTHING)
        swap_bytes(self.storage, taken)
        self.taken = taken
        self.uses = use_count(self.key)
        if self.uses > USES_BY_ONE_TENSOR:
            self.asker = PyWeakref_NewRef(source, None)
        return 0

    cdef bint has_gained_a_tensor(self) except -1:
        cdef Py_ssize_t expected = self.uses
        if self.asker is not None and self.asker() is None:
            expected -= 1
        return use_count(self.key) > expected

    def __dealloc__(self):
        if holds.get(self.key) == <uintptr_t><PyObject*>self:
            del holds[self.key]
        if self.taken is None or self.storage.data_ptr() != <uintptr_t>self.owner.data:
            return
        if self.has_gained_a_tensor() and self.taken.resizable():
            # That may be behind a numpy() array, which counts on the storage staying fixed. A
            # slice of the taken bytes keeps it so, and keeps them alive.
            swap_bytes(self.storage, slice_storage(self.taken, EVERYTHING))
        else:
            swap_bytes(self.storage, self.taken)


cdef int forbid_resizing(object storage) except -1:
    if storage.resizable():
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage).numpy()
    return 0


cdef Hold hold_on(object storage, Owner memory, object source):
    cdef Hold hold
    key = storage._cdata
    found = holds.get(key)
    if found is not None:
        hold = <Hold><PyObject*><uintptr_t>found
        if hold.owner.data == memory.data:
            return hold
    hold = Hold.__new__(Hold)
    hold.source = FROM_TORCH
    hold.owner = memory
    hold.storage = storage
    hold.key = key
    holds[hold.key] = <uintptr_t><PyObject*>hold
    hold.take_bytes(source)
    return hold


cpdef Tensor hold_torch_memory(Tensor imported, object source):
    """The elements of a new host import from the torch tensor `source`, safe from torch.

    None if they do not lie in its storage.
    """
    if imported.handle.count == 0 or (torch is None and not find_torch()):
        return imported
    cdef Owner memory = Owner(NULL, 0, NULL, NULL)
    try:
        storage = source.untyped_storage()
        memory.data = <void*><uintptr_t>storage.data_ptr()
    except RuntimeError:
        return None  # it only stands for a tensor
    memory.nbytes = storage.nbytes()
    if memory.data == NULL or not lies_within(&imported.handle.storage.owner, &memory):
        return None
    cdef Tensor ours = rejoin(imported, memory.data)
    if ours is imported and not reuse_keeper(imported, memory.data, FROM_TORCH):
        set_keeper(imported, hold_on(storage, memory, source))
    return ours
