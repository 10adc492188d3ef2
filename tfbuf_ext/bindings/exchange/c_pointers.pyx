"""Passing tensors to and from C as `TF_Tensor*` and `TFE_TensorHandle*`."""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t, uintptr_t
from libc.string cimport memcmp

from tfbuf_ext.bindings.base.copies cimport copy_flag, exchange_clone, plain_clone
from tfbuf_ext.bindings.base.owner cimport (
    PromptKeeper, is_shutting_down, release_object, wrap_object
)
from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.exchange.addresses cimport is_unreadable, read_address
from tfbuf_ext.bindings.exchange.dlpack cimport order_stream
from tfbuf_ext.bindings.tensor.freezing cimport is_frozen
from tfbuf_ext.bindings.tensor.sharing cimport export
from tfbuf_ext.bindings.tensor.tensor cimport is_readonly, wrap
from tfbuf_ext.bindings.tensor.tracing cimport check_readable
from tfbuf_ext.core.base.counters cimport (
    COPY_READ_ONLY, COPY_REQUESTED, COPY_STRIDED, count_snapshot
)
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.tensor.dtype cimport is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport (
    HANDLE_TAG, Layout, byte_size, check_on_host, layout_of, new_view, release, retain
)
from tfbuf_ext.core.tensor.storage cimport Storage
from tfbuf_ext.core.tensor.tensor cimport TF_DeleteTensor, TF_Tensor, check_tensor, tensor_over
from tfbuf_ext.core.tensor.views cimport readonly_view

import sys

from tfbuf_ext.bindings.base.errors import BadType, BadValue

cdef extern from *:
    """
    #if PY_VERSION_HEX >= 0x030E0000
    #define is_temporary(obj) PyUnstable_Object_IsUniqueReferencedTemporary(obj)
    #else
    #define is_temporary(obj) (Py_REFCNT(obj) == 1)
    #endif
    """
    bint is_temporary(PyObject* obj)


@cython.final
@cython.no_gc
cdef class WriteBack(PromptKeeper):
    """Owns the copy that C has in place of a writable tensor, and passes on what C writes."""

    cdef Tensor target
    cdef Tensor copy
    cdef Tensor delivered  # the copy as it was last passed on

    cdef int deliver(self) except -1:
        cdef Handle* copy = self.copy.handle
        if is_plain_dtype(copy.dtype):
            if memcmp(copy.data, self.delivered.handle.data, byte_size(copy)) == 0:
                return 0
        # Late, since few programs need it.
        from tfbuf_ext.bindings.exchange.write_back import store_changes

        before, self.delivered = self.delivered, wrap(plain_clone(copy))
        store_changes(self.target, self.delivered, before)
        return 0

    def __dealloc__(self):
        if self.delivered is not None and not is_shutting_down():
            self.deliver()


cdef WriteBack write_back_of(const Storage* storage):
    if storage.owner.deallocator == release_object:
        if type(<object>storage.owner.arg) is WriteBack:
            return <WriteBack>storage.owner.arg
    return None


@cython.final
cdef class Heir:
    """Keeps a struct for the addresses that outlive its reference."""

    cdef void* pointer
    cdef Deleter delete

    def __dealloc__(self):
        if self.pointer != NULL:
            self.delete(self.pointer)


class Address(int):
    """An integer that keeps the struct that it points to alive."""

    def __reduce__(self):
        return int, (int(self),)


@cython.final
@cython.no_gc
cdef class Argument:
    """Lives as long as one ctypes call, or one address, and then passes on what C wrote."""

    cdef CPointer reference
    cdef WriteBack write_back

    def __dealloc__(self):
        if self.write_back is not None and (self.reference is not None or not is_shutting_down()):
            self.write_back.deliver()


cdef Argument new_argument(CPointer reference, WriteBack write_back):
    cdef Argument argument = Argument.__new__(Argument)
    argument.reference = reference
    argument.write_back = write_back
    return argument


cdef bint is_reading_an_attribute() except -1:
    """False for compiled code, whose variables cannot be told from temporaries."""
    from opcode import opname

    try:
        frame = sys._getframe()
    except ValueError:
        return False
    return opname[frame.f_code.co_code[frame.f_lasti]] == "LOAD_ATTR"


@cython.no_gc
cdef class CPointer:
    """Owns a pointer to a C struct, and deletes it unless it is released first."""

    def __init__(self):
        raise BadType("use to_c() or to_handle() to get a C reference")

    def __dealloc__(self):
        if self.pointer == NULL:
            return
        if self.heir is None:
            self.delete(self.pointer)
        else:
            (<Heir>self.heir).pointer = self.pointer
        if self.write_back is not None and not is_shutting_down():
            (<WriteBack>self.write_back).deliver()

    cdef void* borrow(self) except NULL:
        if self.pointer == NULL:
            raise BadValue("the reference has been released, and no longer holds a pointer")
        return self.pointer

    cdef int deliver_writes(self) except -1:
        return 0 if self.write_back is None else (<WriteBack>self.write_back).deliver()

    cdef Handle* share(self, Tensor tensor, object copy, bint readonly) except NULL:
        """The handle for this reference's struct."""
        cdef Handle* handle = handle_for_c(tensor, copy, readonly)
        self.write_back = write_back_of(handle.storage)
        return handle

    @property
    def address(self):
        """The pointer as an integer, valid for as long as this reference or that integer lives.

        Keep the reference in a variable: `x.to_c().address` raises `ValueError`.
        """
        if is_temporary(<PyObject*>self) and is_reading_an_attribute():
            raise BadValue(
                "the struct would be deleted with this temporary reference: keep the result of "
                "to_c() or to_handle() in a variable while its address is in use, or take it over "
                "with release()"
            )
        address = Address(<uintptr_t>self.borrow())
        if self.heir is None:
            self.heir = Heir.__new__(Heir)
            (<Heir>self.heir).delete = self.delete
        address._heir = self.heir
        if self.write_back is not None:
            address._argument = new_argument(None, self.write_back)
        return address

    def release(self):
        """Gives up the pointer, and returns it as an integer that the caller must delete.

        Use this for a C function that deletes its argument.

        Raises:
            ValueError: If the reference was released already.

        Examples:
            >>> reference = tfbuf.ones(2).to_c()
            >>> x = tfbuf.from_c(reference.release(), own=True)
            >>> reference
            <tfbuf.TensorRef released>
        """
        address = <uintptr_t>self.borrow()
        self.deliver_writes()
        self.pointer = NULL
        self.write_back = None
        return address

    @property
    def _as_parameter_(self):
        import ctypes

        pointer = ctypes.c_void_p(<uintptr_t>self.borrow())
        pointer._argument = new_argument(self, self.write_back)
        return pointer

    def __reduce__(self):
        raise BadType("a C reference cannot be copied or pickled")

    def __repr__(self):
        state = "released" if self.pointer == NULL else hex(<uintptr_t>self.pointer)
        return f"<tfbuf.{type(self).__name__} {state}>"


@cython.final
@cython.no_gc
cdef class TensorRef(CPointer):
    """Owns a `TF_Tensor*`, as `Tensor.to_c` returns it, and deletes it when it is collected.

    ctypes takes the reference itself as an argument. For cffi, pass its `address`.

    Examples:
        >>> reference = tfbuf.asarray([1, 2]).to_c()
        >>> tfbuf.from_c(reference.address).tolist()
        [1, 2]
    """

    def __cinit__(self):
        self.delete = <Deleter>TF_DeleteTensor


@cython.final
@cython.no_gc
cdef class HandleRef(CPointer):
    """Owns a `TFE_TensorHandle*` from `Tensor.to_handle`, and deletes it when it is collected.

    ctypes takes the reference itself as an argument. For cffi, pass its `address`.

    Examples:
        >>> reference = tfbuf.arange(4)[::-2].to_handle()
        >>> tfbuf.from_c(reference.address).tolist()
        [3, 1]
    """

    def __cinit__(self):
        self.delete = delete_handle


cdef void delete_handle(void* handle) noexcept nogil:
    release(<Handle*>handle)


cdef Handle* separate_view(const Handle* handle, bint readonly) except NULL:
    """Another handle for the same elements.

    Python and C never count on one handle, so a pointer that C deletes stops being valid at once,
    and deleting it again cannot take away the reference of a tensor.
    """
    cdef TF_Status status
    init_status(&status)
    cdef Layout layout = layout_of(handle)
    layout.readonly |= readonly
    return checked(new_view(&layout, handle.storage, &status), &status)


cdef object tensor_to_handle(Tensor tensor, bint readonly):
    cdef HandleRef reference = HandleRef.__new__(HandleRef)
    check_readable(tensor)
    order_stream(tensor, None)
    readonly = readonly or is_readonly(tensor) or is_frozen(tensor.handle)
    reference.pointer = separate_view(export(tensor, not readonly), readonly)
    return reference


cdef str WHY_READ_ONLY = (
    "the data is read-only, and C may write to it; pass readonly=True if it will not"
)
cdef str WHY_FROZEN = (
    "an immutable array shares the data; pass readonly=True if C will not write to it"
)


cdef str why_strided(Tensor tensor):
    return (
        f"a TF_Tensor is compact, but shape {tensor.shape} has strides {tensor.strides}; "
        "to_handle() takes any strides"
    )


def reasons_to_copy_for_c(Tensor tensor not None):
    """Why `tensor.to_c()` would copy, as sentences. Raises whatever that call would raise."""
    cdef TF_Status status
    init_status(&status)
    check_readable(tensor)
    if check_on_host(tensor.handle, &status) < 0:
        raise_status(&status)
    reasons = [] if tensor.handle.compact else [why_strided(tensor)]
    if is_readonly(tensor):
        reasons.append(WHY_READ_ONLY)
    elif is_frozen(tensor.handle):
        reasons.append(WHY_FROZEN)
    return reasons


cdef Handle* with_write_back(Tensor target, Tensor copy) except NULL:
    cdef WriteBack keeper = WriteBack.__new__(WriteBack)
    keeper.target = target
    keeper.copy = copy
    keeper.delivered = wrap(plain_clone(copy.handle))
    count_snapshot(byte_size(copy.handle))
    cdef Layout layout = layout_of(copy.handle)
    return wrap_object(&layout, keeper)


cdef object write_back_for(const Handle* handle):
    """What a reference to `handle` keeps as its `write_back`."""
    return write_back_of(handle.storage)


cdef Tensor without_write_back(Tensor tensor):
    """For a tensor that comes from C: one over the copy itself, if C had been given a copy.

    The writing back then ends with C's pointer.
    """
    cdef TF_Status status
    init_status(&status)
    cdef WriteBack write_back = write_back_of(tensor.handle.storage)
    if write_back is None:
        return tensor
    write_back.deliver()
    cdef Layout layout = layout_of(tensor.handle)
    return wrap(checked(new_view(&layout, write_back.copy.handle.storage, &status), &status))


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
        handle = exchange_clone(handle, COPY_STRIDED, why_strided(tensor), copy)
        return handle if readonly or is_readonly(tensor) else with_write_back(tensor, wrap(handle))
    if is_readonly(tensor) and not readonly:
        return exchange_clone(handle, COPY_READ_ONLY, WHY_READ_ONLY, copy)
    if is_frozen(handle) and not readonly:
        handle = exchange_clone(handle, COPY_READ_ONLY, WHY_FROZEN, copy)
        return with_write_back(tensor, wrap(handle))
    handle = export(tensor, not readonly)
    if readonly and not handle.readonly:
        return checked(readonly_view(handle, &status), &status)
    return retain(handle)


cdef object tensor_to_c(Tensor tensor, object copy, bint readonly):
    cdef TF_Status status
    init_status(&status)
    cdef TensorRef reference = TensorRef.__new__(TensorRef)
    reference.pointer = tensor_over(reference.share(tensor, copy, readonly), &status)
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
    """Returns a tensor that shares the memory of a `TF_Tensor*` or a `TFE_TensorHandle*`.

    tfbuf's C library must have made the pointer, which itself says which of the two it is. The
    tensor keeps the memory alive, even after C deletes its pointer. It has a handle's strides,
    device and read-only flag.

    Args:
        ref_or_address: The result of `Tensor.to_c` or `Tensor.to_handle`, or the pointer: an
            integer, or a pointer of ctypes or cffi.
        own: Whether to delete the pointer too. C must then not use or delete it afterwards.

    Raises:
        ValueError: If the pointer is NULL or not mapped, or tfbuf did not make it. A pointer of
            real TensorFlow's is refused.

    Examples:
        >>> address = tfbuf.asarray([1, 2]).to_c().release()  # as a C function would return it
        >>> tfbuf.from_c(address, own=True)
        Tensor([1, 2], shape=(2,), dtype=int64)
    """
    cdef TF_Status status
    init_status(&status)
    reference_type = HandleRef if isinstance(ref_or_address, HandleRef) else TensorRef
    cdef void* source = struct_address(ref_or_address, reference_type, sizeof(TF_Tensor))
    cdef Tensor tensor
    cdef Deleter delete
    if (<uint64_t*>source)[0] == HANDLE_TAG:  # both structs begin with a tag
        tensor = wrap(separate_view(<Handle*>source, False))
        delete = delete_handle
    else:
        if check_tensor(<TF_Tensor*>source, &status) < 0:
            raise_status(&status)
        tensor = wrap(retain((<TF_Tensor*>source).view))
        delete = <Deleter>TF_DeleteTensor
    if own:
        if isinstance(ref_or_address, CPointer):
            (<CPointer>ref_or_address).pointer = NULL
            (<CPointer>ref_or_address).write_back = None
        delete(source)
    tensor = without_write_back(tensor)
    tensor.handle.storage.exposed = True
    return tensor
