"""DLPack's C exchange API: a table of functions on a type, used in place of `__dlpack__`."""

cimport cython
from cpython.exc cimport PyErr_Clear
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int32_t, uint32_t

from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.exchange.dlpack cimport already_copied
from tfbuf_ext.bindings.exchange.torch_storage cimport has_flags, hold_torch_memory
from tfbuf_ext.bindings.tensor.export_check cimport check_export
from tfbuf_ext.bindings.tensor.freezing cimport is_frozen
from tfbuf_ext.bindings.tensor.sharing cimport export
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.core.base.latest_failure cimport discard_failure
from tfbuf_ext.core.base.status cimport TF_Message, TF_Status, init_status
from tfbuf_ext.core.base.types cimport TF_INT8, TF_RESOURCE_EXHAUSTED, TF_UINT8
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.dlpack cimport (
    DLPACK_MAJOR, DLPACK_MINOR, FLAG_IS_COPIED, FLAG_READ_ONLY, DLManagedTensor,
    DLManagedTensorVersioned, DLTensor, TFBUF_HandleFromDLPackVersioned, TFBUF_HandleToDLPack,
    TFBUF_HandleToDLPackVersioned
)
from tfbuf_ext.core.tensor.dtype cimport DTYPES, DTYPE_LIMIT, KIND_COMPLEX
from tfbuf_ext.core.tensor.handle cimport Handle, allocate_handle, release

import sys

from tfbuf_ext.bindings.base.errors import BadBuffer, BadType

ctypedef void (*ErrorSetter)(void* context, const char* kind, const char* message) noexcept nogil
ctypedef int (*UncheckedExport)(void* obj, DLManagedTensorVersioned** out) noexcept

# The layout of DLPack 1.3's DLPackExchangeAPI.
cdef struct Table:
    uint32_t major
    uint32_t minor
    const Table* older
    int (*allocate)(
        DLTensor* prototype, DLManagedTensorVersioned** out, void* context, ErrorSetter set_error
    ) noexcept nogil
    int (*from_object)(void* obj, DLManagedTensorVersioned** out) except -1
    int (*to_object)(DLManagedTensorVersioned* managed, void** out) except -1
    int (*describe_object)(void* obj, DLTensor* out) except -1
    int (*work_stream)(int32_t kind, int32_t index, void** out) noexcept nogil


cdef Tensor take_over(DLManagedTensorVersioned* managed):
    """Consumes `managed`, on failure too."""
    cdef TF_Status status
    init_status(&status)
    cdef Handle* handle = TFBUF_HandleFromDLPackVersioned(managed, &status)
    if handle == NULL:
        if managed != NULL and managed.deleter != NULL:
            managed.deleter(managed)
        raise_status(&status)
    return wrap(handle)


cdef object take_struct(const Table* table, object obj):
    cdef DLManagedTensorVersioned* managed = NULL
    table.from_object(<void*>obj, &managed)
    cdef bint copied = (
        managed != NULL and managed.major == DLPACK_MAJOR and managed.flags & FLAG_IS_COPIED
    )
    cdef Tensor tensor = take_over(managed)
    if tensor.handle.device.kind != HOST:
        return None
    return already_copied(tensor) if copied else tensor


cdef bint misdescribes(Tensor imported, object source) except -1:
    """What torch's table ignores: three flags, and that integers of 1 to 7 bits are not bytes."""
    cdef int dtype = imported.handle.dtype
    if has_flags(source, DTYPES[dtype].kind == KIND_COMPLEX):
        return True
    if dtype == TF_INT8 or dtype == TF_UINT8:
        torch = sys.modules["torch"]
        return source.dtype is not (torch.int8 if dtype == TF_INT8 else torch.uint8)
    return False


cdef Tensor take_from_torch(const Table* table, object obj):
    cdef DLManagedTensorVersioned* managed = NULL
    if (<UncheckedExport>table.from_object)(<void*>obj, &managed) != 0:
        PyErr_Clear()  # the slow route says why
        return None
    if (
        managed.major != DLPACK_MAJOR or managed.dl_tensor.device.kind != HOST
        or managed.dl_tensor.data == NULL
    ):
        managed.deleter(managed)
        return None
    cdef Tensor tensor = take_over(managed)
    return None if misdescribes(tensor, obj) else hold_torch_memory(tensor, obj)


@cython.final
cdef class TableRoute:
    """Imports plain host tensors through a producer's table, and leaves the rest to a slow route.

    The table orders no streams, and torch's makes none of the checks that its `__dlpack__` does.
    """

    def __call__(self, obj):
        return self.take(obj)

    cdef object take(self, object obj):
        cdef const Table* table = <const Table*>self.table
        found = take_from_torch(table, obj) if self.checks_torch else take_struct(table, obj)
        return self.slow_route(obj) if found is None else found


def table_route(capsule, slow_route, bint checks_torch):
    """The route through a type's table, or `slow_route` if there is no version that we speak."""
    if not PyCapsule_IsValid(capsule, "dlpack_exchange_api"):
        return slow_route
    cdef const Table* table = <const Table*>PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
    while table.major > DLPACK_MAJOR and table.older != NULL and table.older.major < table.major:
        table = table.older
    if table.major != DLPACK_MAJOR or table.from_object == NULL:
        return slow_route
    cdef TableRoute route = TableRoute.__new__(TableRoute)
    route.table = table
    route.slow_route = slow_route
    route.checks_torch = checks_torch
    return route


# Our own table.

cdef int allocate(
    DLTensor* prototype, DLManagedTensorVersioned** out, void* context, ErrorSetter set_error
) noexcept nogil:
    cdef int dtype = DTYPE_LIMIT - 1
    out[0] = NULL
    if prototype.device.kind != HOST:
        set_error(context, "BufferError", "tfbuf allocates only host memory")
        return -1
    while dtype > 0 and (
        DTYPES[dtype].dlpack_code != prototype.dtype.code
        or DTYPES[dtype].dlpack_bits != prototype.dtype.bits
    ):
        dtype -= 1
    # A kernel that asks for a type of under a byte expects it packed, and ours are padded.
    if dtype == 0 or prototype.dtype.bits < 8 or prototype.dtype.lanes != 1:
        set_error(context, "BufferError", "tfbuf cannot allocate this DLPack dtype")
        return -1
    cdef TF_Status status
    init_status(&status)
    cdef Handle* handle = allocate_handle(dtype, prototype.shape, prototype.ndim, &status)
    if handle != NULL:
        handle.storage.exposed = True
        out[0] = TFBUF_HandleToDLPackVersioned(handle, &status)
        release(handle)
    if out[0] != NULL:
        return 0
    if status.code == TF_RESOURCE_EXHAUSTED:
        set_error(context, "MemoryError", TF_Message(&status))
    else:
        set_error(context, "ValueError", TF_Message(&status))
    discard_failure(&status)
    return -1


cdef Handle* exported_handle(void* obj) except NULL:
    if not isinstance(<object>obj, Tensor):
        raise BadType(f"expected a tfbuf.Tensor, not {type(<object>obj).__name__}")
    check_export(<Tensor>obj, "DLPack")
    return export(<Tensor>obj, True)


cdef int from_object(void* obj, DLManagedTensorVersioned** out) except -1:
    cdef TF_Status status
    init_status(&status)
    out[0] = TFBUF_HandleToDLPackVersioned(exported_handle(obj), &status)
    if out[0] == NULL:
        raise_status(&status)
    if is_frozen((<Tensor>obj).handle):
        out[0].flags |= FLAG_READ_ONLY
    return 0


cdef int to_object(DLManagedTensorVersioned* managed, void** out) except -1:
    cdef Tensor tensor = take_over(managed)
    Py_INCREF(tensor)
    out[0] = <void*>tensor
    return 0


cdef int describe_object(void* obj, DLTensor* out) except -1:
    cdef Handle* handle = exported_handle(obj)
    if handle.readonly:
        raise BadBuffer("the tensor is read-only, which a bare DLTensor cannot say: pass a copy")
    cdef TF_Status status
    init_status(&status)
    cdef DLManagedTensor* managed = TFBUF_HandleToDLPack(handle, &status)
    if managed == NULL:
        raise_status(&status)
    out[0] = managed.dl_tensor
    out.shape = handle.shape
    out.strides = handle.strides
    managed.deleter(managed)
    return 0


cdef int work_stream(int32_t kind, int32_t index, void** out) noexcept nogil:
    # An import orders device memory on the default stream.
    out[0] = NULL
    return 0


cdef Table our_table = Table(
    DLPACK_MAJOR, DLPACK_MINOR, NULL, allocate, from_object, to_object, describe_object, work_stream
)


cdef object table_capsule():
    return PyCapsule_New(&our_table, "dlpack_exchange_api", NULL)
