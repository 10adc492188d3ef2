"""Making, validating and destroying handles."""

from libc.stdint cimport INT64_MAX, uintptr_t
from libc.stdlib cimport free, malloc

from tfbuf_ext.core.base.builtins cimport mul_overflows
from tfbuf_ext.core.base.status cimport BAD_BUFFER, BAD_VALUE, fail, out_of_memory, shape_text
from tfbuf_ext.core.tensor.device cimport device_kind_name
from tfbuf_ext.core.tensor.dtype cimport check_dtype, dtype_name, is_plain_dtype
from tfbuf_ext.core.tensor.storage cimport (
    adopt_storage, allocate_storage, construct_elements, release_storage, retain_storage
)
from tfbuf_ext.core.tensor.strides cimport (
    Extent, checked_count, checked_extent, element_count, fill_compact_strides, is_compact
)


cdef inline size_t handle_size(int ndim) noexcept nogil:
    return sizeof(Handle) + 2 * ndim * sizeof(int64_t)


cdef inline Handle* first_handle(Storage* storage) noexcept nogil:
    return <Handle*>(storage + 1)


cdef inline Handle* fill(
    Handle* handle, const Layout* layout, int64_t count, Storage* storage
) noexcept nogil:
    """Takes over one reference to `storage`."""
    cdef int ndim = layout.ndim
    cdef int64_t size = DTYPES[layout.dtype].size
    cdef int64_t* shape = <int64_t*>(handle + 1)
    cdef int64_t* strides = shape + ndim
    cdef const int64_t* given = layout.strides
    cdef int64_t byte_stride
    cdef int64_t stride = 1
    cdef int axis
    if given == NULL and count > 0:  # so no stride is more than the count, which fits
        for axis in range(ndim - 1, -1, -1):
            shape[axis] = layout.shape[axis]
            strides[axis] = stride
            stride *= shape[axis]
    else:
        if given == NULL:
            fill_compact_strides(layout.shape, ndim, strides)
            given = strides
        for axis in range(ndim):
            shape[axis] = layout.shape[axis]
            # Only a stride that is never followed can be this large.
            strides[axis] = 0 if mul_overflows(given[axis], size, &byte_stride) else given[axis]
    handle.tag = HANDLE_TAG
    handle.references = 1
    handle.storage = storage
    handle.data = layout.data
    handle.shape = shape
    handle.strides = strides
    handle.count = count
    handle.length = count * size
    handle.dtype = layout.dtype
    handle.ndim = ndim
    handle.device = layout.device
    handle.compact = is_compact(shape, layout.strides, ndim, count)
    handle.readonly = layout.readonly
    return handle


cdef inline int64_t checked_elements(const Layout* layout, TF_Status* status) noexcept nogil:
    if check_dtype(layout.dtype, status) < 0:
        return -1
    return checked_count(layout.shape, layout.ndim, DTYPES[layout.dtype].size, status)


cdef int fail_too_short(
    const Layout* layout, int64_t needed, size_t length, TF_Status* status
) noexcept nogil:
    return fail(
        status, BAD_VALUE, "the buffer is too short: %s of shape %s needs %lld bytes, but has %zu",
        dtype_name(layout.dtype), shape_text(layout.shape, layout.ndim).text, <long long>needed,
        length
    )


cdef inline Handle* allocate(
    Layout* layout, int64_t count, size_t length, TF_Status* status
) noexcept nogil:
    cdef Storage* storage = allocate_storage(length, handle_size(layout.ndim), status)
    if storage == NULL:
        return NULL
    layout.data = <char*>storage.owner.data
    if not is_plain_dtype(layout.dtype):
        construct_elements(storage, layout.dtype)
    cdef Handle* handle = fill(first_handle(storage), layout, count, storage)
    handle.length = length
    return handle


cdef Handle* allocate_handle(
    int dtype, const int64_t* shape, int ndim, TF_Status* status
) noexcept nogil:
    cdef Layout layout = host_layout(dtype, shape, NULL, ndim, NULL)
    cdef int64_t count = checked_elements(&layout, status)
    if count < 0:
        return NULL
    return allocate(&layout, count, count * DTYPES[dtype].size, status)


cdef Handle* allocate_with_length(
    int dtype, const int64_t* shape, int ndim, size_t length, TF_Status* status
) noexcept nogil:
    cdef Layout layout = host_layout(dtype, shape, NULL, ndim, NULL)
    cdef int64_t count = checked_elements(&layout, status)
    if count < 0:
        return NULL
    if length < <size_t>(count * DTYPES[dtype].size):
        fail_too_short(&layout, count * DTYPES[dtype].size, length, status)
        return NULL
    return allocate(&layout, count, length, status)


cdef inline int64_t validate(
    const Layout* layout, Extent* extent, TF_Status* status
) noexcept nogil:
    """The one check of foreign layouts. Returns the element count, or -1."""
    cdef int64_t count = checked_elements(layout, status)
    if count < 0:
        return -1
    if layout.strides == NULL:
        extent[0] = Extent(0, count * DTYPES[layout.dtype].size)
    elif checked_extent(
        layout.shape, layout.strides, layout.ndim, count, DTYPES[layout.dtype].size, extent, status
    ) < 0:
        return -1
    if count > 0 and layout.data == NULL:
        return fail(
            status, BAD_VALUE, "the data is NULL, but shape %s has elements",
            shape_text(layout.shape, layout.ndim).text
        )
    cdef uintptr_t address = <uintptr_t>layout.data
    if address < <uintptr_t>-extent.begin or address + <uintptr_t>extent.end < address:
        return fail(status, BAD_VALUE, "the strides reach outside the address space")
    return count


cdef int check_bounds(
    const Layout* layout, const Extent* extent, const Owner* owner, TF_Status* status
) noexcept nogil:
    if owner.data == NULL and owner.nbytes > 0:
        return fail(status, BAD_VALUE, "the data is NULL, but its length is %zu", owner.nbytes)
    if owner.nbytes > <size_t>INT64_MAX:
        return fail(status, BAD_VALUE, "no buffer can have %zu bytes", owner.nbytes)
    cdef size_t offset = <uintptr_t>layout.data - <uintptr_t>owner.data
    if offset > owner.nbytes:
        return fail(
            status, BAD_VALUE, "offset %zu is past the buffer's %zu bytes", offset, owner.nbytes
        )
    if offset < <size_t>-extent.begin:
        return fail(
            status, BAD_VALUE, "negative strides reach %lld bytes before the buffer",
            <long long>(-extent.begin - <int64_t>offset)
        )
    if <size_t>extent.end > owner.nbytes - offset:
        return fail_too_short(layout, extent.end, owner.nbytes - offset, status)
    return 0


cdef Handle* wrap_foreign(
    const Layout* layout, const Owner* owner, bint bounded, TF_Status* status
) noexcept nogil:
    cdef Extent extent
    cdef int64_t count = validate(layout, &extent, status)
    if count < 0 or (bounded and check_bounds(layout, &extent, owner, status) < 0):
        return NULL
    cdef Owner kept = owner[0]
    if not bounded:
        kept.data = <void*>(<uintptr_t>layout.data + extent.begin)
        kept.nbytes = extent.end - extent.begin
    cdef Storage* storage = adopt_storage(&kept, handle_size(layout.ndim), status)
    if storage == NULL:
        return NULL
    return fill(first_handle(storage), layout, count, storage)


cdef Handle* wrap_storage(const Layout* layout, Storage* storage, TF_Status* status) noexcept nogil:
    cdef Extent extent
    if validate(layout, &extent, status) < 0:
        return NULL
    return new_view(layout, storage, status)


cdef Handle* new_view(const Layout* layout, Storage* storage, TF_Status* status) noexcept nogil:
    cdef Handle* handle = <Handle*>malloc(handle_size(layout.ndim))
    if handle == NULL:
        out_of_memory(status, handle_size(layout.ndim))
        return NULL
    retain_storage(storage)
    return fill(handle, layout, element_count(layout.shape, layout.ndim), storage)


cdef void destroy_handle(Handle* handle) noexcept nogil:
    cdef Storage* storage = handle.storage
    handle.tag = 0
    if handle != first_handle(storage):
        free(handle)
    release_storage(storage)


cdef int refuse_handle(const Handle* handle, TF_Status* status) noexcept nogil:
    if handle == NULL:
        return fail(status, BAD_VALUE, "the tensor handle is NULL")
    return fail(status, BAD_VALUE, "the pointer is not a live tensor handle made by tfbuf")


cdef int fail_on_device(const Handle* handle, TF_Status* status) noexcept nogil:
    return fail(
        status, BAD_BUFFER,
        "the tensor is on device %s:%d, and tfbuf only reads host memory: move it to the CPU in "
        "the framework that made it",
        device_kind_name(handle.device.kind), handle.device.index
    )
