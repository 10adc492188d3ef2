# A checkpoint may store a tensor as slices, each under a key of its own.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.arena cimport Arena
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.checkpoint.checkpoint cimport Checkpoint, Entry

cdef struct Slice:
    const Entry* stored
    const int64_t* starts  # on each axis

# All zero is an empty list. Clear the arena afterwards, after a failure too.
cdef struct Slices:
    Arena arena
    Slice* items
    size_t count

cdef extern nogil:
    # Finds the slices that have elements. Each lies within the tensor.
    int list_slices "tfbuf_list_slices"(
        const Checkpoint* checkpoint, const Entry* tensor, Slices* slices, TF_Status* status
    ) noexcept
    # For slices that have passed check_stored: each element must be set exactly once, and from
    # bytes of its own, which bounds the tensor by its files. Puts the slices in the files' order.
    int check_cover "tfbuf_check_cover"(
        const Entry* tensor, Slices* slices, TF_Status* status
    ) noexcept
