"""`Buffer`: a `TF_Buffer` for Python. Its bytes are a uint8 tensor's, so they are counted."""

cimport cython
from libc.stdint cimport int64_t, uintptr_t

from tfbuf_ext.bindings.base.hooks cimport hooks
from tfbuf_ext.bindings.base.owner cimport run_with_gil
from tfbuf_ext.bindings.base.status cimport checked
from tfbuf_ext.bindings.exchange.c_pointers cimport CPointer, Deleter, struct_address
from tfbuf_ext.bindings.exchange.memory cimport contiguous_view, export_buffer, tensor_over_view
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport TF_UINT8, TF_Buffer
from tfbuf_ext.core.tensor.buffer cimport TF_DeleteBuffer, TF_NewBuffer
from tfbuf_ext.core.tensor.handle cimport Layout, host_layout, wrap_foreign
from tfbuf_ext.core.tensor.storage cimport Owner

from tfbuf_ext.bindings.base.errors import BadValue, OutOfMemory

ctypedef void (*BufferDeallocator)(void* data, size_t length) noexcept nogil


@cython.final
cdef class Loan:
    """What keeps one range of bytes alive for the TF_Buffers that point to it."""

    cdef Py_ssize_t borrowers
    cdef list tensors


# A TF_Buffer's deallocator gets only the data and length, so those are the key.
cdef dict loans = {}


cdef void end_loan(void* arg) noexcept:
    cdef TF_Buffer* buffer = <TF_Buffer*>arg
    key = (<uintptr_t>buffer.data, buffer.length)
    cdef Loan loan = loans.get(key)
    if loan is not None:
        loan.borrowers -= 1
        if loan.borrowers == 0:
            del loans[key]


cdef void return_loan(void* data, size_t length) noexcept nogil:
    cdef TF_Buffer buffer = TF_Buffer(data, length, NULL)
    run_with_gil(end_loan, &buffer)


cdef int lend_to(TF_Buffer* buffer, Tensor tensor) except -1:
    cdef Loan loan = Loan.__new__(Loan)
    loan.tensors = []
    loan = loans.setdefault((<uintptr_t>tensor.handle.data, tensor.handle.count), loan)
    # We cannot tell which borrower returns first, so every owner stays until the last does.
    if not any([
        (<Tensor>held).handle.storage == tensor.handle.storage
        and (<Tensor>held).handle.readonly == tensor.handle.readonly
        for held in loan.tensors
    ]):
        loan.tensors.append(tensor)
    loan.borrowers += 1
    buffer.data = tensor.handle.data
    buffer.length = tensor.handle.count
    buffer.data_deallocator = return_loan
    return 0


cdef void call_buffer_deallocator(void* data, size_t length, void* deallocator) noexcept nogil:
    if deallocator != NULL:
        (<BufferDeallocator>deallocator)(data, length)


cdef Tensor share_bytes(TF_Buffer* buffer):
    cdef Loan loan = None
    cdef Tensor held
    if buffer.data_deallocator == return_loan:
        loan = loans.get((<uintptr_t>buffer.data, buffer.length))
        if loan is None:
            raise BadValue("the TF_Buffer's data or length was changed after to_c() made it")
        if len(loan.tensors) == 1:
            return loan.tensors[0]

    # A foreign deallocator must now wait for us as well as for C. So a storage takes it over,
    # and the struct is given one that only returns C's share.
    cdef TF_Status status
    init_status(&status)
    cdef int64_t length = buffer.length
    cdef Layout layout = host_layout(TF_UINT8, &length, NULL, 1, <void*>buffer.data)
    layout.readonly = True  # the struct's pointer is const
    cdef Owner owner = Owner(<void*>buffer.data, buffer.length, call_buffer_deallocator, NULL)
    cdef BufferDeallocator deallocator = buffer.data_deallocator
    held = wrap(checked(wrap_foreign(&layout, &owner, True, &status), &status))
    if loan is not None:
        loan.borrowers += 1
    elif deallocator != NULL:
        lend_to(buffer, held)
    held.handle.storage.owner.arg = <void*>deallocator
    return held


@cython.final
@cython.no_gc
cdef class BufferRef(CPointer):
    """Owns a `TF_Buffer*`, as `Buffer.to_c` returns it, and deletes it when it is collected.

    ctypes takes the reference itself as an argument. For cffi, pass its `address`.

    Examples:
        >>> reference = tfbuf.Buffer(bytearray(b"abc")).to_c()
        >>> bytes(tfbuf.Buffer.from_c(reference.address))
        b'abc'
    """

    def __cinit__(self):
        self.delete = <Deleter>TF_DeleteBuffer


@cython.final
cdef class Buffer:
    """Buffer(data)
--

    A run of bytes that Python and C share, as a `TF_Buffer`, with no copy.

    The C API passes serialised messages in these. In Python, it has the buffer protocol.

    Args:
        data: Any contiguous buffer, such as `bytes` or a `bytearray`, which is kept alive.

    Raises:
        TypeError: If `data` is not a buffer.

    Examples:
        >>> data = bytearray(b"abc")
        >>> buffer = tfbuf.Buffer(data)
        >>> data[0] = ord("x")
        >>> bytes(buffer), len(buffer)
        (b'xbc', 3)
    """

    cdef Tensor content
    cdef object __weakref__

    def __cinit__(self, data):
        self.content = tensor_over_view(contiguous_view(data), TF_UINT8, None, 0)

    @property
    def nbytes(self):
        """The number of bytes, which `len` gives too."""
        return self.content.handle.count

    @property
    def readonly(self):
        """Whether the bytes cannot be written, as those of `bytes` and those that C made cannot."""
        return self.content.handle.readonly

    def data_ptr(self):
        """Returns the address of the first byte, which is valid while the buffer lives.

        Examples:
            >>> import ctypes
            >>> buffer = tfbuf.Buffer(b"abc")
            >>> ctypes.string_at(buffer.data_ptr(), 2)
            b'ab'
        """
        return <uintptr_t>self.content.handle.data

    def __len__(self):
        return self.content.handle.count

    def __repr__(self):
        return f"<tfbuf.Buffer of {self.nbytes} bytes{', read-only' if self.readonly else ''}>"

    def __reduce_ex__(self, protocol):
        return hooks.reduce_tensor(self, protocol)

    def __getbuffer__(self, Py_buffer* view, int flags):
        # The view's object is the tensor, which releases it, and lets an import find the storage.
        export_buffer(self.content, view, flags)

    def to_c(self, *, copy=None, readonly=False):
        """Returns a reference that owns a `TF_Buffer*` over these bytes.

        Args:
            copy: True gives C a copy of its own, and False never copies.
            readonly: A promise that C will not write. Without it, read-only bytes are copied.

        Returns:
            An object that ctypes takes as an argument, and that has `address` and `release()`.

        Raises:
            errors.CopyError: If a copy is needed, and `copy=False` or `no_copy` forbids it.

        Examples:
            >>> buffer = tfbuf.Buffer(b"abc")
            >>> reference = buffer.to_c(readonly=True)
            >>> tfbuf.Buffer.from_c(reference).data_ptr() == buffer.data_ptr()
            True
        """
        cdef BufferRef reference = BufferRef.__new__(BufferRef)
        reference.pointer = TF_NewBuffer()
        if reference.pointer == NULL:
            raise OutOfMemory("out of memory")
        content = wrap(reference.share(self.content, copy, readonly))
        lend_to(<TF_Buffer*>reference.pointer, content)
        return reference

    @staticmethod
    def from_c(ref_or_address, /, *, bint own=False):
        """Returns a `Buffer` that shares the bytes of a `TF_Buffer*`.

        If the struct has a deallocator, that now waits for Python as well as for C. If it has none,
        you must keep the bytes alive.

        Args:
            ref_or_address: The result of `Buffer.to_c`, or the pointer as an integer.
            own: Whether to delete the pointer too, even if the call then fails.

        Raises:
            ValueError: If the pointer is NULL or not mapped.

        Examples:
            >>> address = tfbuf.Buffer(b"abc").to_c().release()  # as C would return it
            >>> bytes(tfbuf.Buffer.from_c(address, own=True))
            b'abc'
        """
        cdef TF_Buffer* source = <TF_Buffer*>struct_address(
            ref_or_address, BufferRef, sizeof(TF_Buffer)
        )
        try:
            return Buffer(share_bytes(source))
        finally:
            if own:
                if isinstance(ref_or_address, BufferRef):
                    (<BufferRef>ref_or_address).pointer = NULL
                TF_DeleteBuffer(source)
