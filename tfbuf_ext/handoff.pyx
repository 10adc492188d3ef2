"""The native half of `tfbuf.to`: what about a tensor may stop a consumer, and the capsule."""

from tfbuf_ext.core.dlpack cimport DLManagedTensor, TFBUF_HandleToDLPack
from tfbuf_ext.core.handle cimport HOST, Handle, Layout, itemsize, layout_of, new_view, release
from tfbuf_ext.core.status cimport TF_Status, init_status
from tfbuf_ext.core.strides cimport ALIGNMENT, is_aligned
from tfbuf_ext.dlpack cimport legacy_capsule, order_stream
from tfbuf_ext.provenance cimport is_immutable
from tfbuf_ext.round_trips cimport remember_export
from tfbuf_ext.sharing cimport export, is_readonly
from tfbuf_ext.status cimport checked, raise_status
from tfbuf_ext.tensor cimport Tensor

cdef enum:
    IS_PERMUTED = 1  # compact in some other order of the axes
    IS_SCATTERED = 2  # with gaps or repeats
    IS_REVERSED = 4  # with a negative stride
    IS_UNALIGNED = 8  # not on 64 bytes
    IS_MISALIGNED = 16  # not even on the element size
    IS_READ_ONLY = 32
    IS_IMMUTABLE = 64  # read-only, and from JAX or TensorFlow
    IS_ON_DEVICE = 128

PERMUTED = IS_PERMUTED
SCATTERED = IS_SCATTERED
REVERSED = IS_REVERSED
UNALIGNED = IS_UNALIGNED
MISALIGNED = IS_MISALIGNED
READ_ONLY = IS_READ_ONLY
IMMUTABLE = IS_IMMUTABLE
ON_DEVICE = IS_ON_DEVICE


cdef int stride_trait(const Handle* handle) noexcept:
    """For a handle that is not compact."""
    cdef int axis
    for axis in range(handle.ndim):
        if handle.shape[axis] > 1 and handle.strides[axis] < 0:
            return IS_REVERSED
    # Dense memory has an axis of stride 1, another that strides over that one, and so on.
    cdef long long covered = 1
    while covered < handle.count:
        for axis in range(handle.ndim):
            if handle.shape[axis] > 1 and handle.strides[axis] == covered:
                covered *= handle.shape[axis]
                break
        else:
            return IS_SCATTERED
    return IS_PERMUTED


cpdef int traits_of(Tensor tensor) noexcept:
    """At most one trait of strides, one of alignment and one of access, and the device."""
    cdef const Handle* handle = tensor.handle
    cdef int traits = 0 if handle.device.kind == HOST else IS_ON_DEVICE
    if handle.count == 0:
        return traits
    if not handle.compact:
        traits |= stride_trait(handle)
    if not is_aligned(handle.data, ALIGNMENT):
        traits |= IS_UNALIGNED if <size_t>handle.data % itemsize(handle) == 0 else IS_MISALIGNED
    if is_readonly(tensor):
        traits |= IS_IMMUTABLE if is_immutable(handle.storage) else IS_READ_ONLY
    return traits


def signature_of(found):
    """One number for all that a consumer cares about: traits, dtype and rank. -1 for no tensor."""
    if not isinstance(found, Tensor):
        return -1
    cdef const Handle* handle = (<Tensor>found).handle
    return traits_of(<Tensor>found) | handle.dtype << 8 | handle.ndim << 16


def capsule_for(Tensor tensor not None, stream=None):
    """An unversioned capsule, for a consumer that the caller knows can take this tensor.

    It drops the read-only flag, and has no odd values in the places that are never followed.
    """
    cdef TF_Status status
    cdef int axis
    init_status(&status)
    order_stream(tensor, stream)
    cdef Handle* handle = export(tensor, True)
    cdef Layout layout = layout_of(handle)
    layout.readonly = False
    if handle.compact:
        layout.strides = NULL
    if handle.count == 0:
        layout.data = NULL
    cdef Handle* view = checked(new_view(&layout, handle.storage, &status), &status)
    for axis in range(0 if view.compact else view.ndim):
        if view.shape[axis] == 1:
            view.strides[axis] = 1
    cdef DLManagedTensor* managed = TFBUF_HandleToDLPack(view, &status)
    release(view)
    if managed == NULL:
        raise_status(&status)
    remember_export(managed)
    return legacy_capsule(managed)
