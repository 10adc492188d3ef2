# The elements of one entry in a data file. In each call `stored` is `tensor` or a slice of it.

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.checkpoint.checkpoint cimport Checkpoint, Entry
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern nogil:
    # Whether the entry's size suits its dtype and shape, and its file is long enough.
    int check_stored "tfbuf_check_stored"(
        const Checkpoint* checkpoint, const Entry* tensor, const Entry* stored, TF_Status* status
    ) noexcept
    # Reads and verifies an entry that has passed that check. Strings in `target` must be valid.
    int read_stored "tfbuf_read_stored"(
        const Checkpoint* checkpoint, const Entry* tensor, const Entry* stored, char* target,
        TF_Status* status
    ) noexcept

    # Whether the file has the elements just as memory would.
    bint is_mappable "tfbuf_is_mappable"(const Checkpoint* checkpoint, const Entry* tensor) noexcept
    # The whole data file of a mappable tensor, as read-only bytes.
    Handle* map_shard "tfbuf_map_shard"(
        const Checkpoint* checkpoint, const Entry* tensor, TF_Status* status
    ) noexcept
    # A verified view of the tensor in that mapping.
    Handle* view_mapped "tfbuf_view_mapped"(
        const Checkpoint* checkpoint, const Entry* tensor, const Handle* shard, TF_Status* status
    ) noexcept
