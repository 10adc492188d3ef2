"""Keeping torch from freeing memory that we share.

A DLPack struct holds a torch tensor, and not its bytes. `set_` and `.data =` give the tensor
another storage, and `resize_` and `share_memory_` give the storage other bytes. So we take the
bytes out of the storage and leave a slice of them in their place. A slice owns nothing and cannot
be resized. The bytes go back when our last view does.
"""

cimport cython
from cpython.object cimport PyTypeObject
from cpython.ref cimport PyObject
from cpython.weakref cimport PyWeakref_NewRef
from libc.stdint cimport uint64_t, uintptr_t

from tfbuf_ext.bindings.exchange.provenance cimport (
    FROM_TORCH, Provenance, forget_exports, lies_within, reuse_keeper, set_keeper
)
from tfbuf_ext.bindings.exchange.round_trips cimport rejoin
from tfbuf_ext.core.base.hash_table cimport (
    HashTable, Link, first_in_bucket, insert_link, mix_word, remove_link
)
from tfbuf_ext.core.tensor.storage cimport Owner

import sys
from weakref import getweakrefcount

from tfbuf_ext.bindings.exchange.torch_move_guard import MoveGuard

# An import makes a dozen calls into torch, and Python's ways of calling would be half of its cost.
cdef extern from *:
    """
    /* `method(self)`, or `method(self, argument)` unless that is NULL. */
    static inline PyObject* call_method(PyObject* method, PyObject* self, PyObject* argument) {
        if (Py_IS_TYPE(method, &PyMethodDescr_Type)
            && PyObject_TypeCheck(self, PyDescr_TYPE(method))) {
            PyMethodDef* definition = ((PyMethodDescrObject*)method)->d_method;
            if (definition->ml_flags == (argument == NULL ? METH_NOARGS : METH_O)) {
                return definition->ml_meth(self, argument);
            }
        }
        return PyObject_CallFunctionObjArgs(method, self, argument, NULL);
    }
    #define call_getter(method, self) call_method(method, self, NULL)
    #define read_property(descriptor, self) \\
        Py_TYPE(descriptor)->tp_descr_get(descriptor, self, (PyObject*)Py_TYPE(self))
    #define subscript_as(kind, self, key) (kind)->tp_as_mapping->mp_subscript(self, key)
    """
    object call_getter(object method, object obj)
    object call_method(object method, object obj, object argument)
    object read_property(object descriptor, object obj)
    object subscript_as(PyTypeObject* kind, object obj, object key)

cdef enum:
    # Of a storage that we hold and one tensor uses: that tensor, the Python object and the slice.
    USES_BY_ONE_TENSOR = 3

cdef slice EVERYTHING = slice(None)

cdef struct HeldStorage:
    Link link
    PyObject* hold  # borrowed

# The entry of each live Hold, by its storage. torch has one Python object for each.
cdef HashTable holds

cdef object torch = None
cdef type tensor_type, storage_base
cdef object storage_of, requires_grad, is_neg, key_of, address_of, size_of, is_shared, is_resizable
# Private to torch, so either may be None. Nothing public can separate a storage from its bytes.
cdef object swap_bytes, use_count


cdef bint find_torch() except -1:
    global torch, tensor_type, storage_base, swap_bytes, use_count, is_resizable
    global storage_of, requires_grad, is_neg, key_of, address_of, size_of, is_shared
    module = sys.modules.get("torch")
    if not hasattr(module, "UntypedStorage") or not hasattr(module, "Tensor"):
        return False
    tensor_type, storage_type = <type>module.Tensor, module.UntypedStorage
    storage_of, is_neg = module.Tensor.untyped_storage, module.Tensor.is_neg
    address_of, size_of = storage_type.data_ptr, storage_type.nbytes
    requires_grad, is_resizable = module.Tensor.requires_grad, storage_type.resizable
    key_of, is_shared = storage_type._cdata, storage_type.is_shared
    storage_base = <type>module._C.StorageBase
    use_count = getattr(module._C, "_storage_Use_Count", None)
    swap_bytes = use_count and getattr(storage_type, "_swap_data_ptr_", None)
    torch = module
    return True


cdef inline object slice_of(object storage):
    """`storage[:]`, without the wrapper in Python that UntypedStorage adds."""
    if not isinstance(storage, storage_base):
        return storage[:]
    return subscript_as(<PyTypeObject*>storage_base, storage, EVERYTHING)


cdef bint has_flags(object tensor, bint is_complex) except -1:
    """Whether a torch tensor requires grad, or has the negative or conjugate bit."""
    if torch is None and not find_torch():
        return True
    if read_property(requires_grad, tensor) or call_getter(is_neg, tensor):
        return True
    return is_complex and tensor.is_conj()


cdef bint is_torch_tensor(object obj) except -1:
    return (torch is not None or find_torch()) and isinstance(obj, tensor_type)


cdef bint may_own_memory(object tensor) except -1:
    """Foreign memory is often tied to its tensor by an attribute, or by `weakref.finalize`."""
    while tensor is not None:
        if getweakrefcount(tensor) or tensor.__dict__:
            return True
        tensor = tensor._base
    return False


@cython.final
@cython.no_gc
cdef class Hold(Provenance):
    """Keeps the bytes of one torch storage alive, for all the imports from it."""

    cdef object storage
    cdef HeldStorage entry
    cdef object taken  # the storage that has the bytes meanwhile, or None
    cdef object guard  # a MoveGuard, if this torch cannot give up the bytes
    cdef object lender  # the tensor, if the bytes may live only as long as it does
    # For a storage that was resizable: the address of torch's own object for it, its uses then, and
    # a weak reference to the source.
    cdef object key
    cdef Py_ssize_t uses
    cdef object asker

    cdef int take_bytes(self, object source) except -1:
        cdef bint was_resizable = call_getter(is_resizable, self.storage)
        if not was_resizable and may_own_memory(source):
            self.lender = source
        # torch knows shared memory by its deleter, and would no longer know it in a slice.
        if call_getter(is_shared, self.storage):
            return forbid_resizing(self.storage)
        if swap_bytes is None:
            self.guard = MoveGuard(self.storage)
            return forbid_resizing(self.storage)
        taken = slice_of(self.storage)
        call_method(swap_bytes, self.storage, taken)
        self.taken = taken
        if was_resizable:
            self.key = read_property(key_of, self.storage)
            self.uses = use_count(self.key)
        if self.uses > USES_BY_ONE_TENSOR:
            self.asker = PyWeakref_NewRef(source, None)
        return 0

    cdef bint has_gained_a_tensor(self) except -1:
        cdef Py_ssize_t expected = self.uses
        if self.asker is not None and self.asker() is None:
            expected -= 1
        return <Py_ssize_t>use_count(self.key) > expected

    def __dealloc__(self):
        forget_exports(self)
        if self.entry.hold != NULL:
            remove_link(&holds, &self.entry.link)
        if self.guard is not None:
            self.guard.remove()
        if self.taken is None:
            return
        if <void*><uintptr_t>call_getter(address_of, self.storage) != self.owner.data:
            return  # share_memory_ has given the storage other bytes
        if self.uses and self.has_gained_a_tensor():
            # That may be behind a numpy() array, which counts on the storage staying fixed. A
            # slice of the taken bytes keeps it so, and keeps them alive.
            call_method(swap_bytes, self.storage, slice_of(self.taken))
        else:
            call_method(swap_bytes, self.storage, self.taken)


cdef int forbid_resizing(object storage) except -1:
    if storage.resizable():
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage).numpy()
    return 0


cdef Hold hold_on(object storage, Owner memory, object source):
    cdef Hold hold
    cdef uint64_t code = mix_word(0, <uintptr_t><PyObject*>storage)
    cdef Link* link = first_in_bucket(&holds, code)
    while link != NULL:
        hold = <Hold>(<HeldStorage*>link).hold
        if hold.storage is storage and hold.owner.data == memory.data:
            return hold
        link = link.next
    hold = Hold.__new__(Hold)
    hold.source = FROM_TORCH
    hold.owner = memory
    hold.storage = storage
    hold.entry.hold = <PyObject*>hold
    insert_link(&holds, &hold.entry.link, code)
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
        storage = call_getter(storage_of, source)
        memory.data = <void*><uintptr_t>call_getter(address_of, storage)
    except RuntimeError:
        return None  # it only stands for a tensor
    memory.nbytes = call_getter(size_of, storage)
    if memory.data == NULL or not lies_within(&imported.handle.storage.owner, &memory):
        return None
    cdef Tensor ours = rejoin(imported, memory.data, False)
    if ours is imported and not reuse_keeper(imported, memory.data, FROM_TORCH):
        set_keeper(imported, hold_on(storage, memory, source))
    return ours
