# The index of a checkpoint in TensorFlow's V2 format. Nothing changes once it is open, so any
# number of threads can share it. Every `status` here and in checkpoint_*.pxd must not be NULL.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from tfbuf_ext.core.base.arena cimport Arena
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.proto.wire cimport DELIMITED, Cursor

cdef enum:
    ENTRY_SLICE = DELIMITED + 8 * 7
    # This many data files stay open, and so outlive a save over them. Each read opens any other.
    HELD_SHARDS = 64

# A tensor, or one slice of one. Its shape is valid, but nothing else has been checked.
cdef struct Entry:
    Cursor name  # a NUL follows it
    Cursor message  # the BundleEntryProto
    const int64_t* shape
    int64_t count
    uint64_t shard
    uint64_t offset
    uint64_t size
    uint32_t crc
    int dtype
    int ndim
    size_t slice_count  # if not 0, other entries hold its elements

cdef struct Checkpoint "TF_CheckpointReader":
    Arena arena
    const char* index_path
    const char* prefix
    Entry* entries  # in order of name, which puts the slices first
    size_t entry_count
    Entry* tensors  # the rest of `entries`
    size_t tensor_count
    int shard_count
    bint big_endian
    int files[HELD_SHARDS]  # -1 if not open

cdef extern nogil:
    # The data files' names begin with `prefix`. A missing one fails only the reads that need it.
    Checkpoint* open_checkpoint "tfbuf_open_checkpoint"(
        const char* index_path, const char* prefix, TF_Status* status
    ) noexcept
    const Entry* find_entry "tfbuf_find_entry"(const Checkpoint* checkpoint, Cursor name) noexcept
    # The same, but it passes over slices, and records a failure.
    const Entry* find_tensor "tfbuf_find_tensor"(
        const Checkpoint* checkpoint, Cursor name, TF_Status* status
    ) noexcept
    # A descriptor to pass to leave_shard, or -1.
    int enter_shard "tfbuf_enter_shard"(
        const Checkpoint* checkpoint, uint64_t shard, TF_Status* status
    ) noexcept
    void leave_shard "tfbuf_leave_shard"(
        const Checkpoint* checkpoint, uint64_t shard, int file
    ) noexcept
    # Puts the file's and the tensor's names before a failure, and returns -1. The file is the one
    # that holds `stored`, or the index if that is NULL.
    int blame "tfbuf_blame"(
        const Checkpoint* checkpoint, const Entry* tensor, const Entry* stored, TF_Status* status
    ) noexcept

cdef extern nogil:
    void TF_DeleteCheckpointReader(Checkpoint* checkpoint) noexcept
