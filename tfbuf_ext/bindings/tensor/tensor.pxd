from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t

from tfbuf_ext.core.base.counters cimport CopyReason
from tfbuf_ext.core.tensor.handle cimport Handle


cdef class Tensor:
    # Never NULL. It stays valid as long as the tensor lives, even if a snapshot replaces it.
    cdef Handle* handle
    cdef Handle* replaced_handle
    # Names the current value to tapes, or is 0. An in-place change gives a new one.
    cdef uint64_t identity
    # When the value was made or last written, by a clock that ticks at each such event.
    cdef uint64_t stamp
    cdef bint saved  # a tape's own reference, which is no live view
    cdef bint variable
    cdef bint overwritten  # since it got its identity, by a write that no tape recorded
    # Links in the storage's list of the tensors that tapes know. See sharing.pyx.
    cdef bint listed
    cdef PyObject* previous
    cdef PyObject* following
    # None, or how the value derives from what tapes on other threads record. See escapes.pyx.
    cdef tuple escapes
    # Links in the storage's list of all its tensors: the next one, and what points to this one.
    cdef void* next_view
    cdef void** view_link
    # The storage's owner, if the garbage collector must see it. See cycles.pyx.
    cdef PyObject* keeper
    cdef bint has_gc_header
    # For `x[key]` made while recording: a weak reference to `x`, and the key.
    cdef readonly object _origin
    # What a tracer knows of the value, or None. See tracing.pyx.
    cdef public object _symbol
    cdef object __weakref__


# The one way for a binding to call a compiled function that lies above it. Each entry is the
# function of that name in the modules that the comments give. ops/native_hooks.pyx fills the
# table when the package `bindings` is imported, and so before any tensor exists.
cdef struct NativeHooks:
    # tensor/cycles.pyx
    Tensor (*new_collectable)()
    void (*show_keeper)(Tensor tensor) noexcept
    # tensor/tracing.pyx, export_check.pyx and sharing.pxd
    object (*current_tracer)()
    int (*check_readable)(Tensor tensor) except -1
    int (*check_number)(Tensor tensor) except -1
    Handle* (*export)(Tensor tensor, bint writable) except NULL
    # exchange/ndarray.pyx, memory.pyx, dlpack.pyx and c_pointers.pyx
    object (*to_ndarray)(Tensor tensor, object copy)
    object (*to_ndarray_as)(Tensor tensor, object dtype, object copy)
    int (*export_tensor_buffer)(Tensor tensor, Py_buffer* view, int flags) except -1
    void (*release_buffer)(Py_buffer* view) noexcept
    object (*to_capsule)(
        Tensor tensor, object stream, object max_version, object dl_device, object copy
    )
    int (*check_device)(Tensor tensor, object device) except -1
    object (*tensor_to_c)(Tensor tensor, object copy, bint readonly)
    object (*tensor_to_handle)(Tensor tensor, bint readonly)
    # exchange/tracking.pyx. It is NULL except within `tfbuf.track_storages`.
    void (*note_holder)(Tensor tensor, bint is_export) noexcept
    # ops/views.pyx
    Tensor (*identity)(Tensor tensor)
    Tensor (*duplicate)(Tensor tensor)
    Tensor (*counted_copy)(Tensor tensor, CopyReason reason, str why)
    Tensor (*reshape_view)(Tensor tensor, object shape, object copy)
    Tensor (*permuted)(Tensor tensor, object axes)
    Tensor (*bitcast)(Tensor tensor, int dtype)
    # ops/indexing.pyx and shortcuts.pyx
    Tensor (*basic_index)(Tensor tensor, object key)
    Tensor (*try_gather)(Tensor x, object key)
    Tensor (*try_reduce)(
        str op_name, object x, object axis, object dtype, object keepdims, object out
    )
    # ops/operators.pyx
    object (*operator)(object function, object x, object y, object out)
    Tensor (*unary_operator)(object function, object x)
    object (*matmul_operator)(object x, object y)

cdef NativeHooks native_hooks

# Consumes `handle`, on failure too.
cdef Tensor wrap(Handle* handle)
cpdef uint64_t tick() noexcept


cdef inline void link_view(Tensor tensor) noexcept:
    tensor.view_link = &tensor.handle.storage.first_view
    tensor.next_view = tensor.view_link[0]
    tensor.view_link[0] = <void*>tensor
    if tensor.next_view != NULL:
        (<Tensor>tensor.next_view).view_link = &tensor.next_view


cdef inline void unlink_view(Tensor tensor) noexcept:
    tensor.view_link[0] = tensor.next_view
    if tensor.next_view != NULL:
        (<Tensor>tensor.next_view).view_link = tensor.view_link


cdef inline void enlist(Tensor tensor) noexcept:
    if tensor.listed:
        return
    tensor.listed = True
    tensor.previous = NULL
    tensor.following = <PyObject*>tensor.handle.storage.saved_views
    if tensor.following != NULL:
        (<Tensor>tensor.following).previous = <PyObject*>tensor
    tensor.handle.storage.saved_views = <void*>tensor


cdef inline void unlist(Tensor tensor) noexcept:
    if not tensor.listed:
        return
    tensor.listed = False
    if tensor.following != NULL:
        (<Tensor>tensor.following).previous = tensor.previous
    if tensor.previous != NULL:
        (<Tensor>tensor.previous).following = tensor.following
    else:
        tensor.handle.storage.saved_views = tensor.following


cdef inline bint is_readonly(Tensor tensor) noexcept:
    """A saved value shares a writable handle until a snapshot replaces that."""
    return tensor.handle.readonly or tensor.saved


cdef inline int note_sizes_read(Tensor tensor) except -1:
    """Keeps a trace from serving other sizes. An error counts as a read, since it can be caught."""
    if tensor._symbol is not None:
        tensor._symbol.note_sizes_read()
    return 0
