from libc.stdint cimport uint64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.checkpoint.checkpoint cimport Checkpoint, Entry
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern nogil:
    # One reference to new memory, or NULL. All sizes are checked before it is allocated.
    Handle* read_checkpoint_tensor "tfbuf_read_checkpoint_tensor"(
        const Checkpoint* checkpoint, const Entry* tensor, TF_Status* status
    ) noexcept
    # What the index says that it takes in the data files, over all of its slices.
    uint64_t stored_bytes "tfbuf_stored_bytes"(
        const Checkpoint* checkpoint, const Entry* tensor
    ) noexcept
