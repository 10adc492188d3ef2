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
    """Owns a `TF_Buffer*`. ctypes takes it as an argument."""

    def __cinit__(self):
        self.delete = <Deleter>TF_DeleteBuffer


@cython.final
cdef class Buffer:
    """A `TF_Buffer` over the bytes of any contiguous buffer, with no copy."""

    cdef Tensor content
    cdef object __weakref__

    def __cinit__(self, data):
        self.content = tensor_over_view(contiguous_view(data), TF_UINT8, None, 0)

    @property
    def nbytes(self):
        return self.content.handle.count

    @property
    def readonly(self):
        return self.content.handle.readonly

    def data_ptr(self):
        """The address of the first byte."""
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

        Read-only bytes are a counted copy, unless `readonly=True` promises that C will not write.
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
        """Returns a Buffer that shares the bytes of a `TF_Buffer*`.

        With `own=True` the pointer is consumed, on failure too. Bytes that have no deallocator
        stay the caller's to keep alive.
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
