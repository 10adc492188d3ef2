"""Passing tensors to and from C as `TF_Tensor*`."""

cimport cython
from libc.stdint cimport uintptr_t

from tfbuf_ext.addresses cimport is_unreadable, read_address
from tfbuf_ext.copies cimport copy_flag, exchange_clone
from tfbuf_ext.core.counters cimport COPY_READ_ONLY, COPY_REQUESTED, COPY_STRIDED
from tfbuf_ext.core.handle cimport Handle, check_on_host, retain
from tfbuf_ext.core.status cimport TF_Status, init_status
from tfbuf_ext.core.tensor cimport TF_DeleteTensor, TF_Tensor, check_tensor, tensor_over
from tfbuf_ext.core.views cimport readonly_view
from tfbuf_ext.sharing cimport export, is_readonly
from tfbuf_ext.status cimport checked, raise_status
from tfbuf_ext.tensor cimport wrap
from tfbuf_ext.tracing cimport check_readable

from tfbuf_ext.errors import BadType, BadValue


cdef class CPointer:
    """Owns a pointer to a C struct, and deletes it unless it is released first."""

    def __init__(self):
        raise BadType("use to_c() to get a C reference")

    cdef void* borrow(self) except NULL:
        if self.pointer == NULL:
            raise BadValue("the reference has been released, and no longer holds a pointer")
        return self.pointer

    @property
    def address(self):
        """The address, borrowed for as long as this reference lives."""
        return <uintptr_t>self.borrow()

    def release(self):
        """Returns the address, which the caller now owns."""
        address = <uintptr_t>self.borrow()
        self.pointer = NULL
        return address

    @property
    def _as_parameter_(self):
        import ctypes

        return ctypes.c_void_p(self.address)

    def __reduce__(self):
        raise BadType("a C reference cannot be copied or pickled")

    def __repr__(self):
        state = "released" if self.pointer == NULL else hex(<uintptr_t>self.pointer)
        return f"<tfbuf.{type(self).__name__} {state}>"


@cython.final
cdef class TensorRef(CPointer):
    """Owns a `TF_Tensor*`. ctypes takes it as an argument."""

    def __dealloc__(self):
        TF_DeleteTensor(<TF_Tensor*>self.pointer)


cdef Handle* handle_for_c(Tensor tensor, object copy, bint readonly) except NULL:
    cdef TF_Status status
    init_status(&status)
    copy = copy_flag(copy)
    check_readable(tensor)
    cdef Handle* handle = tensor.handle
    if check_on_host(handle, &status) < 0:
        raise_status(&status)
    if copy is True:
        return exchange_clone(handle, COPY_REQUESTED, "copy=True", copy)
    if not handle.compact:
        why = f"a TF_Tensor is compact, but shape {tensor.shape} has strides {tensor.strides}"
        return exchange_clone(handle, COPY_STRIDED, why, copy)
    if is_readonly(tensor) and not readonly:
        why = "the data is read-only, and C may write to it; pass readonly=True if it will not"
        return exchange_clone(handle, COPY_READ_ONLY, why, copy)
    handle = export(tensor, not readonly)
    if readonly and not handle.readonly:
        return checked(readonly_view(handle, &status), &status)
    return retain(handle)


cdef object tensor_to_c(Tensor tensor, object copy, bint readonly):
    cdef TF_Status status
    init_status(&status)
    cdef TensorRef reference = TensorRef.__new__(TensorRef)
    reference.pointer = tensor_over(handle_for_c(tensor, copy, readonly), &status)
    if reference.pointer == NULL:
        raise_status(&status)
    return reference


cdef void* struct_address(object source, type reference_type, size_t size) except NULL:
    """The pointer in a reference of the given type, or a checked address."""
    if isinstance(source, reference_type):
        return (<CPointer>source).borrow()
    cdef void* address = read_address(source, "the pointer")
    if address == NULL:
        raise BadValue("the pointer is NULL")
    if <uintptr_t>address % sizeof(void*) != 0 or is_unreadable(address, size):
        raise BadValue(f"{<uintptr_t>address:#x} is not the address of a struct")
    return address


def from_c(ref_or_address, /, *, bint own=False):
    """Returns a tensor that shares the memory of a `TF_Tensor*` made by tfbuf's C library.

    With `own=True` the pointer is consumed: C must not use or delete it afterwards.
    """
    cdef TF_Status status
    init_status(&status)
    cdef TF_Tensor* source = <TF_Tensor*>struct_address(
        ref_or_address, TensorRef, sizeof(TF_Tensor)
    )
    if check_tensor(source, &status) < 0:
        raise_status(&status)
    cdef Handle* handle = retain(source.view)
    handle.storage.exposed = True
    if own:
        if isinstance(ref_or_address, TensorRef):
            (<TensorRef>ref_or_address).pointer = NULL
        TF_DeleteTensor(source)
    return wrap(handle)
