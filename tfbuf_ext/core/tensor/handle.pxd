from libc.stdint cimport int64_t, uint64_t

from tfbuf_ext.core.base.builtins cimport atomic_add, atomic_load, drop_reference
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.tensor.device cimport HOST, Device
from tfbuf_ext.core.tensor.dtype cimport DTYPES
from tfbuf_ext.core.tensor.storage cimport Owner, Storage, give_back

cdef extern from *:
    """
    /* Our structs begin with a tag. No pointer has such a value, so another library's do not. */
    #define HANDLE_TAG UINT64_C(0xC8E54E4854465442)
    #define TENSOR_TAG UINT64_C(0xD3E54E5454465442)
    """
    const uint64_t HANDLE_TAG
    const uint64_t TENSOR_TAG

# A strided view of a storage. Once a second holder can see it, only its count changes.
cdef struct Handle "TFE_TensorHandle":
    uint64_t tag
    int64_t references
    Storage* storage
    char* data  # the element whose indices are all zero; may be misaligned for its type
    int64_t* shape
    int64_t* strides  # in elements; times the element size, each still fits in 64 bits
    int64_t count
    size_t length  # what TF_TensorByteSize reports: at least byte_size(handle)
    int dtype
    int ndim
    Device device
    bint compact
    bint readonly

# The description of a view, before it has been checked.
cdef struct Layout:
    char* data
    const int64_t* shape
    const int64_t* strides  # in elements; NULL for row-major
    int dtype
    int ndim
    Device device
    bint readonly

# Each returns one reference, or NULL with the status set.
cdef extern nogil:
    # Compact, aligned host memory. Plain elements are uninitialised, and others are empty.
    Handle* allocate_handle "tfbuf_allocate_handle"(
        int dtype, const int64_t* shape, int ndim, TF_Status* status
    ) noexcept
    # The same over `length` bytes, which may be more than the shape needs.
    Handle* allocate_with_length "tfbuf_allocate_with_length"(
        int dtype, const int64_t* shape, int ndim, size_t length, TF_Status* status
    ) noexcept
    # Every import of foreign memory ends here. If `bounded`, the elements must lie within the
    # owner's bytes; otherwise the owner's data and size are taken to be the layout's extent.
    # On failure the memory is still the caller's.
    Handle* wrap_foreign "tfbuf_wrap_foreign"(
        const Layout* layout, const Owner* owner, bint bounded, TF_Status* status
    ) noexcept
    # Validates a layout that someone else wrote, over memory that `storage` keeps alive.
    Handle* wrap_storage "tfbuf_wrap_storage"(
        const Layout* layout, Storage* storage, TF_Status* status
    ) noexcept
    # Trusts a layout that we derived from a valid one over `storage`.
    Handle* new_view "tfbuf_new_view"(
        const Layout* layout, Storage* storage, TF_Status* status
    ) noexcept

cdef extern nogil:
    void destroy_handle "tfbuf_destroy_handle"(Handle* handle) noexcept
    int refuse_handle "tfbuf_refuse_handle"(const Handle* handle, TF_Status* status) noexcept
    int fail_on_device "tfbuf_fail_on_device"(const Handle* handle, TF_Status* status) noexcept


cdef inline Handle* retain(Handle* handle) noexcept nogil:
    atomic_add(&handle.references, 1)
    return handle


cdef inline void release(Handle* handle) noexcept nogil:
    if handle != NULL and drop_reference(&handle.references):
        destroy_handle(handle)


cdef inline Handle* consume_foreign(
    const Layout* layout, const Owner* owner, TF_Status* status
) noexcept nogil:
    """A bounded wrap_foreign that gives the memory back if it fails."""
    cdef Handle* handle = wrap_foreign(layout, owner, True, status)
    if handle == NULL:
        give_back(owner)
    return handle


cdef inline int64_t itemsize(const Handle* handle) noexcept nogil:
    return DTYPES[handle.dtype].size


cdef inline int64_t byte_size(const Handle* handle) noexcept nogil:
    return handle.count * itemsize(handle)


cdef inline int check_handle(const Handle* handle, TF_Status* status) noexcept nogil:
    """For a pointer from a C caller: refuses NULL, and what is not ours."""
    return 0 if handle != NULL and handle.tag == HANDLE_TAG else refuse_handle(handle, status)


cdef inline int check_on_host(const Handle* handle, TF_Status* status) noexcept nogil:
    return 0 if handle.device.kind == HOST else fail_on_device(handle, status)


cdef inline bint is_sole_holder(const Handle* handle) noexcept nogil:
    """Whether we allocated the bytes, and the caller's reference is the only way to them."""
    return (
        handle.storage.allocated
        and atomic_load(&handle.references) == 1
        and atomic_load(&handle.storage.references) == 1
    )


cdef inline bint same_shape(const Handle* first, const Handle* second) noexcept nogil:
    cdef int axis
    if first.ndim != second.ndim:
        return False
    for axis in range(first.ndim):
        if first.shape[axis] != second.shape[axis]:
            return False
    return True


cdef inline Layout host_layout(
    int dtype, const int64_t* shape, const int64_t* strides, int ndim, void* data
) noexcept nogil:
    return Layout(<char*>data, shape, strides, dtype, ndim, Device(HOST, 0), False)


cdef inline Layout layout_of(const Handle* handle) noexcept nogil:
    return Layout(
        handle.data, handle.shape, handle.strides, handle.dtype, handle.ndim, handle.device,
        handle.readonly
    )
