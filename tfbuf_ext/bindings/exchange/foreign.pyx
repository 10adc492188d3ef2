"""Passing tensors to and from another library with TensorFlow's C ABI."""

cimport cython
from libc.stdint cimport int64_t, uintptr_t

from tfbuf_ext.bindings.base.copies cimport allow_copy, copy_flag, exchange_clone
from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.exchange.addresses cimport is_unreadable
from tfbuf_ext.bindings.exchange.c_pointers cimport (
    CPointer, handle_for_c, struct_address, with_write_back, without_write_back, write_back_for
)
from tfbuf_ext.bindings.exchange.convert cimport convert
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, is_readonly, wrap
from tfbuf_ext.bindings.tensor.tracing cimport check_readable
from tfbuf_ext.core.base.counters cimport COPY_UNALIGNED
from tfbuf_ext.core.base.latest_failure cimport discard_failure
from tfbuf_ext.core.base.status cimport TF_Message, TF_Status, init_status
from tfbuf_ext.core.base.types cimport TF_FLOAT
from tfbuf_ext.core.tensor.foreign cimport (
    COPY_FORBIDDEN, TFBUF_FOREIGN_NO_COPY, TFBUF_FOREIGN_READ_ONLY, check_exportable,
    check_foreign_tensor, from_foreign, is_misaligned, take_foreign, to_foreign
)
from tfbuf_ext.core.tensor.foreign_library cimport Foreign, bind_foreign
from tfbuf_ext.core.tensor.handle cimport Handle, allocate_handle, release

from tfbuf_ext.bindings.base.errors import BadType, BadValue

cdef extern from "<dlfcn.h>":
    ctypedef struct Dl_info:
        pass
    int dladdr(const void* address, Dl_info* info)


@cython.final
@cython.no_gc
cdef class ForeignTensorRef(CPointer):
    """Owns another library's `TF_Tensor*`, and has that library delete it when it is collected.

    ctypes takes the reference itself as an argument. For cffi, pass its `address`.

    Examples:
        >>> other = tfbuf.foreign(tfbuf.get_include() + "/../lib/drop_in/libtensorflow.so.2")
        >>> reference = other.to_c([1, 2])
        >>> other.from_c(reference.address).tolist()
        [1, 2]
    """


cdef Handle* aligned_handle(Tensor tensor, object copy, bint readonly) except NULL:
    """What `Tensor.to_c` would hand over, but at an address that TensorFlow shares."""
    if copy is True or not tensor.handle.compact or not is_misaligned(tensor.handle):
        return handle_for_c(tensor, copy, readonly)
    why = "the data is not 64-byte aligned, as TensorFlow needs"
    cdef Handle* aligned = exchange_clone(tensor.handle, COPY_UNALIGNED, why, copy)
    return aligned if readonly or is_readonly(tensor) else with_write_back(tensor, wrap(aligned))


cdef int allow_refused_copy(TF_Status* status, object copy) except -1:
    """After a call with TFBUF_FOREIGN_NO_COPY failed: raises, unless it may run again without."""
    if <int>status.code != COPY_FORBIDDEN:
        raise_status(status)
    why = TF_Message(status).decode().removeprefix("a copy is needed: ")
    discard_failure(status)
    return allow_copy(why, copy)


cdef inline void* first_word(const void* address) noexcept:
    """NULL if it cannot be read."""
    if <uintptr_t>address % sizeof(void*) != 0 or is_unreadable(<void*>address, sizeof(void*)):
        return NULL
    return (<void**>address)[0]


cdef inline bint is_in_a_library(const void* address) noexcept:
    cdef Dl_info info
    return address != NULL and dladdr(address, &info) != 0


@cython.final
cdef class ForeignLibrary:
    """Another library with TensorFlow's C ABI, as `tfbuf.foreign` returns it.

    Examples:
        >>> other = tfbuf.foreign(tfbuf.get_include() + "/../lib/drop_in/libtensorflow.so.2")
        >>> other.from_c(other.to_c([1.5, 2.5]))
        Tensor([1.5, 2.5], shape=(2,), dtype=float64)
    """

    cdef Foreign calls
    cdef object name
    # TensorFlow's struct points to a C++ object, whose first word is this. Otherwise NULL.
    cdef void* virtual_table

    def __init__(self):
        raise BadType("use tfbuf.foreign() to open a library")

    cdef int check_open(self) except -1:
        if self.name is None:
            raise BadType("use tfbuf.foreign() to open a library")
        return 0

    cdef int learn_layout(self) except -1:
        cdef TF_Status status
        init_status(&status)
        cdef int64_t length = 0
        cdef Handle* empty = allocate_handle(TF_FLOAT, &length, 1, &status)
        cdef void* sample = NULL if empty == NULL else to_foreign(&self.calls, empty, 0, &status)
        release(empty)
        if sample == NULL:
            raise_status(&status)
        cdef void* table = first_word(first_word(sample))
        if is_in_a_library(table) and is_in_a_library(first_word(table)):
            self.virtual_table = table
        self.calls.delete_tensor(sample)
        return 0

    cdef void* checked_pointer(self, object pointer) except NULL:
        cdef TF_Status status
        init_status(&status)
        if isinstance(pointer, CPointer):
            if (<CPointer>pointer).delete != self.calls.delete_tensor:
                raise BadValue(f"{pointer!r} is not a tensor of {self.name}")
            return (<CPointer>pointer).borrow()
        cdef void* tensor = struct_address(pointer, ForeignTensorRef, sizeof(void*))
        if check_foreign_tensor(&self.calls, tensor, &status) < 0:
            raise_status(&status)
        if self.virtual_table != NULL and first_word(first_word(tensor)) != self.virtual_table:
            raise BadValue(f"{<uintptr_t>tensor:#x} is not a live TF_Tensor of {self.name}")
        return tensor

    def to_c(self, x, /, copy=None, *, bint readonly=False):
        """Returns a reference that owns one of the library's own `TF_Tensor*`.

        Compact memory is shared if it is 64-byte aligned, as all that tfbuf allocates is. Strings
        need no alignment. Otherwise the library gets a counted copy, and what is written there is
        written back, as for `Tensor.to_c`. If a library copies even aligned memory, which
        TensorFlow does not, that copy is counted but is not written back.

        Args:
            x: A tensor, or anything that `asarray` takes.
            copy: True gives the library its own copy, with no writing back. False never copies.
            readonly: A promise that nothing will write. Without it, read-only memory is copied.

        Returns:
            An object that ctypes takes as an argument, and that has `address` and `release()`.

        Raises:
            errors.CopyError: If a copy is needed, and `copy=False` or `no_copy` forbids it.
            TypeError: If the library lacks the dtype.

        Examples:
            >>> other = tfbuf.foreign(tfbuf.get_include() + "/../lib/drop_in/libtensorflow.so.2")
            >>> x = tfbuf.ones(3)
            >>> other.from_c(other.to_c(x, copy=False)).data_ptr() == x.data_ptr()
            True
        """
        cdef TF_Status status
        init_status(&status)
        self.check_open()
        copy = copy_flag(copy)
        cdef Tensor tensor = convert(x, 0, False if copy is False else None)
        check_readable(tensor)
        if check_exportable(&self.calls, tensor.handle, &status) < 0:
            raise_status(&status)
        cdef ForeignTensorRef reference = ForeignTensorRef.__new__(ForeignTensorRef)
        reference.delete = self.calls.delete_tensor
        cdef Handle* handle = aligned_handle(tensor, copy, readonly)
        cdef int flags = TFBUF_FOREIGN_READ_ONLY if handle.readonly else 0
        try:
            reference.write_back = write_back_for(handle)
            reference.pointer = to_foreign(
                &self.calls, handle, flags | TFBUF_FOREIGN_NO_COPY, &status
            )
            if reference.pointer == NULL:
                allow_refused_copy(&status, copy)
                reference.pointer = to_foreign(&self.calls, handle, flags, &status)
        finally:
            release(handle)
        if reference.pointer == NULL:
            raise_status(&status)
        return reference

    def from_c(self, pointer, /, bint own=False):
        """Returns a tensor that shares the memory of one of the library's own `TF_Tensor*`.

        The tensor keeps the memory alive, even after the pointer is deleted. The library's own
        strings are shared, read-only, with `own=True`, and are a counted copy without it.

        Args:
            pointer: The result of `to_c`, or the pointer as an integer or a ctypes pointer.
            own: Whether to take the pointer over, even if its dtype or shape is then refused.
                Nothing else may use or delete it afterwards.

        Raises:
            ValueError: If the pointer is NULL, not mapped, or seen not to be the library's.
            TypeError: If the tensor holds resources or variants.
            errors.CopyError: If a copy is needed, and `no_copy` forbids it.

        Examples:
            >>> other = tfbuf.foreign(tfbuf.get_include() + "/../lib/drop_in/libtensorflow.so.2")
            >>> address = other.to_c([1, 2]).release()  # as a C function would return it
            >>> other.from_c(address, own=True)
            Tensor([1, 2], shape=(2,), dtype=int64)
        """
        cdef TF_Status status
        cdef Handle* handle
        init_status(&status)
        self.check_open()
        cdef void* tensor = self.checked_pointer(pointer)
        if own:
            if isinstance(pointer, CPointer):
                (<CPointer>pointer).pointer = NULL
                (<CPointer>pointer).write_back = None
            handle = take_foreign(&self.calls, tensor, 0, &status)
        else:
            handle = from_foreign(&self.calls, tensor, TFBUF_FOREIGN_NO_COPY, &status)
            if handle == NULL:
                allow_refused_copy(&status, None)
                handle = from_foreign(&self.calls, tensor, 0, &status)
        if handle == NULL:
            raise_status(&status)
        cdef Tensor result = without_write_back(wrap(handle))
        result.handle.storage.exposed = True
        return result

    def __reduce__(self):
        raise BadType("a foreign library cannot be pickled: call tfbuf.foreign() in each process")

    def __repr__(self):
        return f"<tfbuf.ForeignLibrary {self.name}>"


def bind_library(uintptr_t library, str name):
    """`library` is a result of dlopen."""
    cdef TF_Status status
    init_status(&status)
    cdef ForeignLibrary result = ForeignLibrary.__new__(ForeignLibrary)
    if bind_foreign(<void*>library, &result.calls, &status) < 0:
        raise_status(&status)
    result.learn_layout()
    result.name = name
    return result
