"""Making and taking the tensors of another library with TensorFlow's C ABI."""

from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free

from tfbuf_ext.core.base.builtins cimport mul_overflows
from tfbuf_ext.core.base.copy_clock cimport start_copy
from tfbuf_ext.core.base.counters cimport (
    COPY_READ_ONLY, COPY_SOURCE, COPY_STRIDED, COPY_STRINGS, COPY_UNALIGNED, CopyReason, count_copy
)
from tfbuf_ext.core.base.status cimport (
    BAD_TYPE, BAD_VALUE, NO_MEMORY, check_given, fail, new_zeroed, shape_text
)
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_STRING, cbool
from tfbuf_ext.core.tensor.copy cimport counted_clone
from tfbuf_ext.core.tensor.dtype cimport dtype_name, is_plain_dtype
from tfbuf_ext.core.tensor.foreign_library cimport ForeignDeleter
from tfbuf_ext.core.tensor.handle cimport (
    HANDLE_TAG, TENSOR_TAG, Layout, byte_size, check_handle, check_on_host, consume_foreign,
    host_layout, itemsize, layout_of, new_view, release, wrap_foreign
)
from tfbuf_ext.core.tensor.loans cimport end_loan, find_lender, name_borrower, start_loan
from tfbuf_ext.core.tensor.storage cimport Owner
from tfbuf_ext.core.tensor.strides cimport ALIGNMENT, is_aligned
from tfbuf_ext.core.tensor.tensor cimport TF_Tensor

cdef extern from "tfbuf/foreign.h":
    ctypedef struct TFBUF_Layout:
        void* data
        const int64_t* dims
        const int64_t* strides
        int num_dims
        int dtype
        cbool read_only

cdef extern from *:
    """
    /* The data of every empty tensor that we make, so that the library need not copy it. */
    static char no_elements[64] __attribute__((aligned(64)));
    """
    char* no_elements

# Something that a storage keeps, and how to let go of it.
cdef struct Held:
    ForeignDeleter delete
    void* pointer


cdef void let_go(void* data, size_t length, void* arg) noexcept nogil:
    cdef Held* held = <Held*>arg
    held.delete(held.pointer)
    free(held)


cdef void keep(void* data, size_t length, void* arg) noexcept nogil:
    """A deallocator that frees nothing. TensorFlow would call a NULL one."""


cdef Held* hold(ForeignDeleter delete, void* pointer, TF_Status* status) noexcept nogil:
    """Consumes `pointer`, on failure too."""
    cdef Held* held = <Held*>new_zeroed(sizeof(Held), status)
    if held == NULL:
        delete(pointer)
    else:
        held[0] = Held(delete, pointer)
    return held


cdef int check_flags(int flags, TF_Status* status) noexcept nogil:
    if flags & ~(TFBUF_FOREIGN_NO_COPY | TFBUF_FOREIGN_READ_ONLY):
        return fail(status, BAD_VALUE, "%d is not a sum of TFBUF_FOREIGN_ flags", flags)
    return 0


cdef int check_copy(int flags, const char* why, TF_Status* status) noexcept nogil:
    if flags & TFBUF_FOREIGN_NO_COPY:
        return fail(status, COPY_FORBIDDEN, "a copy is needed: %s", why)
    return 0


cdef int check_strings(const Foreign* foreign, int dtype, TF_Status* status) noexcept nogil:
    if dtype == TF_STRING and foreign.has_old_strings:
        return fail(status, BAD_TYPE, "the library encodes strings as TensorFlow did before 2.4")
    return 0


cdef int check_exportable(
    const Foreign* foreign, const Handle* handle, TF_Status* status
) noexcept nogil:
    if check_on_host(handle, status) < 0 or check_strings(foreign, handle.dtype, status) < 0:
        return -1
    if is_plain_dtype(handle.dtype) and foreign.dtype_size != NULL:
        if foreign.dtype_size(handle.dtype) != <size_t>itemsize(handle):
            return fail(status, BAD_TYPE, "the library has no dtype %s", dtype_name(handle.dtype))
    # TensorFlow aborts if the product overflows on its way to a later zero.
    cdef int64_t product = 1
    cdef int axis
    for axis in range(handle.ndim):
        if mul_overflows(product, handle.shape[axis], &product):
            return fail(
                status, BAD_VALUE, "shape %s is empty, but is too large for TensorFlow",
                shape_text(handle.shape, handle.ndim).text
            )
    return 0


cdef bint is_misaligned(const Handle* handle) noexcept nogil:
    return (
        handle.count > 0 and is_plain_dtype(handle.dtype) and not is_aligned(handle.data, ALIGNMENT)
    )


cdef void* lend(
    const Foreign* foreign, Handle* handle, int flags, TF_Status* status
) noexcept nogil:
    """A tensor over the borrowed `handle`, which is compact and aligned."""
    cdef size_t nbytes = byte_size(handle)
    cdef void* data = handle.data if nbytes > 0 else no_elements
    cdef bint readonly = handle.readonly or flags & TFBUF_FOREIGN_READ_ONLY != 0
    cdef void* loan = start_loan(handle, readonly, status)
    if loan == NULL:
        return NULL
    start_copy()  # if the library makes one
    # The library ends the loan even if it fails.
    cdef void* tensor = foreign.new_tensor(
        handle.dtype, handle.shape, handle.ndim, data, nbytes, end_loan, loan
    )
    if tensor == NULL:
        fail(
            status, BAD_VALUE, "the library's TF_NewTensor refused %s of shape %s",
            dtype_name(handle.dtype), shape_text(handle.shape, handle.ndim).text
        )
        return NULL
    if nbytes == 0:
        return tensor
    if foreign.data_of(tensor) == data:
        name_borrower(loan, tensor)
        return tensor
    if foreign.data_of(tensor) == NULL:
        fail(status, NO_MEMORY, "the library could not allocate %zu bytes", nbytes)
    elif check_copy(flags, "the library does not share 64-byte aligned memory", status) == 0:
        count_copy(COPY_UNALIGNED, nbytes)
        return tensor
    foreign.delete_tensor(tensor)
    return NULL


cdef void* to_foreign(
    const Foreign* foreign, Handle* handle, int flags, TF_Status* status
) noexcept nogil:
    if check_given(foreign, "the foreign library", status) < 0 or check_flags(flags, status) < 0:
        return NULL
    if check_handle(handle, status) < 0 or check_exportable(foreign, handle, status) < 0:
        return NULL
    cdef CopyReason reason
    cdef const char* why
    if not handle.compact:
        reason = COPY_STRIDED
        why = "a TF_Tensor is compact, but the handle is strided"
    elif is_misaligned(handle):
        reason = COPY_UNALIGNED
        why = "the data is not 64-byte aligned"
    elif handle.readonly and handle.count > 0 and not flags & TFBUF_FOREIGN_READ_ONLY:
        reason = COPY_READ_ONLY
        why = "the data is read-only; pass TFBUF_FOREIGN_READ_ONLY if nothing will write to it"
    else:
        return lend(foreign, handle, flags, status)
    if check_copy(flags, why, status) < 0:
        return NULL
    cdef Handle* copy = counted_clone(handle, reason, status)
    if copy == NULL:
        return NULL
    cdef void* tensor = lend(foreign, copy, flags, status)
    release(copy)
    return tensor


cdef int check_foreign_tensor(
    const Foreign* foreign, const void* tensor, TF_Status* status
) noexcept nogil:
    if check_given(foreign, "the foreign library", status) < 0:
        return -1
    if check_given(tensor, "the tensor", status) < 0:
        return -1
    cdef uint64_t tag = (<const uint64_t*>tensor)[0]
    cdef bint is_tfbuf = foreign.is_read_only != NULL
    if tag == HANDLE_TAG or (tag == TENSOR_TAG and not is_tfbuf):
        return fail(status, BAD_VALUE, "the pointer is tfbuf's own, and not the other library's")
    if is_tfbuf and tag != TENSOR_TAG:
        return fail(status, BAD_VALUE, "the pointer is not a live TF_Tensor of the library")
    return 0


cdef Handle* look_at(
    const Foreign* foreign, const void* tensor, int flags, TF_Status* status
) noexcept nogil:
    """A checked handle over the tensor's memory, which it does not keep alive."""
    cdef int64_t shape[MAX_RANK]
    cdef int axis
    cdef int ndim = foreign.rank_of(tensor)
    cdef int dtype = foreign.dtype_of(tensor)
    if check_flags(flags, status) < 0 or check_strings(foreign, dtype, status) < 0:
        return NULL
    if not 0 <= ndim <= MAX_RANK:
        fail(status, BAD_VALUE, "no tensor can have rank %d", ndim)
        return NULL
    for axis in range(ndim):
        shape[axis] = foreign.dim_of(tensor, axis)
    cdef Owner owner = Owner(foreign.data_of(tensor), foreign.length_of(tensor), NULL, NULL)
    cdef Layout layout = host_layout(dtype, shape, NULL, ndim, owner.data)
    layout.readonly = flags & TFBUF_FOREIGN_READ_ONLY != 0
    if foreign.is_read_only != NULL and foreign.is_read_only(tensor):
        layout.readonly = True
    return consume_foreign(&layout, &owner, status)


cdef bint come_home(const void* tensor, Handle** view, TF_Status* status) noexcept nogil:
    """If we lent the memory, replaces `view` with one of the lender's storage, or with NULL."""
    cdef bint readonly
    cdef Handle* lender = find_lender(tensor, view[0].data, byte_size(view[0]), &readonly)
    view[0].readonly |= readonly
    if lender == NULL:
        return False
    cdef Layout layout = layout_of(view[0])
    cdef Handle* result = new_view(&layout, lender.storage, status)
    release(lender)
    release(view[0])
    view[0] = result
    return True


cdef Handle* give_owner(
    Handle* view, ForeignDeleter delete, void* pointer, TF_Status* status
) noexcept nogil:
    """Makes the storage of a new `view` delete `pointer`. Consumes both, on failure too."""
    cdef Held* held = hold(delete, pointer, status)
    if held == NULL:
        release(view)
        return NULL
    view.storage.owner.deallocator = let_go
    view.storage.owner.arg = held
    return view


cdef void* second_tensor(
    const Foreign* foreign, const void* tensor, const Handle* view
) noexcept nogil:
    """Another tensor of the library's that keeps the same memory alive, or NULL."""
    if foreign.bitcast == NULL or not is_plain_dtype(view.dtype):
        return NULL
    cdef int64_t zero = 0
    cdef void* second = foreign.new_tensor(view.dtype, &zero, 1, no_elements, 0, keep, NULL)
    if second == NULL:
        return NULL
    cdef bint is_shared = False
    cdef void* outcome = foreign.new_status()
    if outcome != NULL:
        foreign.bitcast(tensor, view.dtype, second, view.shape, view.ndim, outcome)
        is_shared = foreign.code_of(outcome) == 0 and foreign.data_of(second) == view.data
        foreign.delete_status(outcome)
    if is_shared:
        return second
    foreign.delete_tensor(second)
    return NULL


cdef Handle* from_foreign(
    const Foreign* foreign, const void* tensor, int flags, TF_Status* status
) noexcept nogil:
    if check_foreign_tensor(foreign, tensor, status) < 0:
        return NULL
    cdef Handle* view = look_at(foreign, tensor, flags, status)
    if view == NULL or view.count == 0 or come_home(tensor, &view, status):
        return view
    cdef void* second = second_tensor(foreign, tensor, view)
    if second != NULL:
        return give_owner(view, foreign.delete_tensor, second, status)

    cdef Handle* copy = NULL
    cdef const char* why = "the library can share this tensor only if tfbuf takes the pointer over"
    if check_copy(flags, why, status) == 0:
        copy = counted_clone(view, COPY_STRINGS if view.dtype == TF_STRING else COPY_SOURCE, status)
    if copy != NULL:
        copy.readonly = flags & TFBUF_FOREIGN_READ_ONLY != 0
    release(view)
    return copy


cdef Handle* take_foreign(
    const Foreign* foreign, void* tensor, int flags, TF_Status* status
) noexcept nogil:
    if check_foreign_tensor(foreign, tensor, status) < 0:
        return NULL
    cdef Handle* view = look_at(foreign, tensor, flags, status)
    if view == NULL or come_home(tensor, &view, status):
        foreign.delete_tensor(tensor)
        return view
    # Whether the library would release a string that we stored depends on who made the buffer.
    view.readonly |= not is_plain_dtype(view.dtype)
    return give_owner(view, foreign.delete_tensor, tensor, status)


cdef public TF_Tensor* TFBUF_HandleToForeign(
    const Foreign* foreign, Handle* handle, int flags
) noexcept nogil:
    return <TF_Tensor*>to_foreign(foreign, handle, flags, NULL)


cdef public Handle* TFBUF_HandleFromForeign(
    const Foreign* foreign, const TF_Tensor* tensor, int flags
) noexcept nogil:
    return from_foreign(foreign, tensor, flags, NULL)


cdef public Handle* TFBUF_HandleTakeForeign(
    const Foreign* foreign, TF_Tensor* tensor, int flags
) noexcept nogil:
    return take_foreign(foreign, tensor, flags, NULL)


cdef public Handle* TFBUF_WrapLayout(
    const TFBUF_Layout* given, void (*delete)(void* arg) noexcept nogil, void* arg
) noexcept nogil:
    cdef Owner owner = Owner(NULL, 0, NULL, NULL)
    cdef Layout layout
    cdef Handle* view = NULL
    if check_given(given, "the layout", NULL) == 0:
        layout = host_layout(given.dtype, given.dims, given.strides, given.num_dims, given.data)
        layout.readonly = given.read_only
        view = wrap_foreign(&layout, &owner, False, NULL)
    if delete == NULL:
        return view
    if view == NULL:
        delete(arg)
        return NULL
    return give_owner(view, delete, arg, NULL)


cdef public cbool TFBUF_GetLayout(Handle* handle, TFBUF_Layout* layout) noexcept nogil:
    if check_handle(handle, NULL) < 0 or check_on_host(handle, NULL) < 0:
        return False
    if check_given(layout, "the layout", NULL) < 0:
        return False
    layout[0] = TFBUF_Layout(
        handle.data, handle.shape, handle.strides, handle.ndim, handle.dtype, handle.readonly
    )
    return True


cdef public void TFBUF_DeleteHandle(Handle* handle) noexcept nogil:
    if handle != NULL and check_handle(handle, NULL) == 0:
        release(handle)
