"""What about a tensor may stop a consumer, and what to give one whose arrays never change."""

from tfbuf_ext.bindings.base.copies cimport exchange_clone
from tfbuf_ext.bindings.exchange.provenance cimport is_immutable
from tfbuf_ext.bindings.tensor.freezing cimport is_frozen
from tfbuf_ext.bindings.tensor.tensor cimport is_readonly, wrap
from tfbuf_ext.bindings.tensor.tracing cimport check_readable
from tfbuf_ext.core.base.counters cimport COPY_READ_ONLY
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.dtype cimport is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport Handle, itemsize
from tfbuf_ext.core.tensor.strides cimport ALIGNMENT, is_aligned

from tfbuf_ext.bindings.base.errors import CopyError

cdef enum:
    IS_PERMUTED = 1  # compact in some other order of the axes
    IS_SCATTERED = 2  # with gaps or repeats
    IS_REVERSED = 4  # with a negative stride
    IS_UNALIGNED = 8  # not on 64 bytes
    IS_MISALIGNED = 16  # not even on the element size
    IS_READ_ONLY = 32
    IS_IMMUTABLE = 64  # read-only, and from JAX or TensorFlow
    IS_ON_DEVICE = 128
    IS_FROZEN = 256  # shared with an array that must never change
    IS_CHANGING = 512  # a variable's, or written while it was frozen before

PERMUTED = IS_PERMUTED
SCATTERED = IS_SCATTERED
REVERSED = IS_REVERSED
UNALIGNED = IS_UNALIGNED
MISALIGNED = IS_MISALIGNED
READ_ONLY = IS_READ_ONLY
IMMUTABLE = IS_IMMUTABLE
ON_DEVICE = IS_ON_DEVICE
FROZEN = IS_FROZEN
CHANGING = IS_CHANGING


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
    """At most one trait of strides, one of alignment and one of access, and any of the rest."""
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
    elif is_frozen(handle):
        traits |= IS_FROZEN
    if handle.storage.changing:
        traits |= IS_CHANGING
    return traits


cdef bint has_negative_stride(Tensor tensor) noexcept:
    return traits_of(tensor) & IS_REVERSED != 0


def signature_of(found):
    """One number for all that a consumer cares about: traits, dtype and rank. -1 for no tensor."""
    if not isinstance(found, Tensor):
        return -1
    cdef const Handle* handle = (<Tensor>found).handle
    return traits_of(<Tensor>found) | handle.dtype << 10 | handle.ndim << 18


cdef Tensor for_immutable_consumer(Tensor tensor, bint asks_to_share, object copy):
    """What to give JAX or TensorFlow when they ask by themselves. None if it needs no care.

    A framework can hold what it has converted for longer than its result lives. So unless it asks
    to share, it gets a copy of memory that could not be moved out of its way.
    """
    cdef int traits = traits_of(tensor)
    cdef bint is_exposed = tensor.handle.storage.exposed
    if tensor.handle.count == 0 or traits & IS_ON_DEVICE or not is_plain_dtype(tensor.handle.dtype):
        return None
    # Neither shares what is not dense and aligned, but JAX may put off a conversion's copy.
    if asks_to_share and traits & (IS_SCATTERED | IS_REVERSED | IS_UNALIGNED | IS_MISALIGNED):
        return None
    if is_readonly(tensor) and (is_exposed or asks_to_share):
        return None
    if traits & IS_CHANGING or (is_exposed and not asks_to_share):
        check_readable(tensor)
        try:
            return wrap(exchange_clone(tensor.handle, COPY_READ_ONLY, "it may be written", copy))
        except CopyError:
            pass
    return tensor
