from libc.stdint cimport uint64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.staging cimport PluginOp, Stage

cdef struct FileId:
    uint64_t device
    uint64_t inode

cdef enum Progress:
    LOAD_CONSTRUCTING  # its constructors have run or are running, so it cannot be loaded afresh
    LOAD_INITIALISING  # only its TF_InitKernel has registered anything
    LOAD_FINISHED

# The record of one load, which lasts for as long as the plugin is in memory.
cdef struct Library "TF_Library":
    Library* next
    void* handle
    PluginOp* ops  # those that it published, the latest first
    FileId file
    Progress progress
    bint is_abandoned  # by a fork, which left the thread that was loading it behind
    Stage stage

cdef extern nogil:
    Library* TF_LoadLibrary(const char* path, TF_Status* status) noexcept
