from tfbuf_ext.core.op cimport OpDef
from tfbuf_ext.core.status cimport TF_Status

cdef struct PluginOp:
    PluginOp* next
    const OpDef* op

# The record of one load. A plugin is never unloaded, so neither is this freed.
cdef struct Library "TF_Library":
    Library* next
    void* handle
    PluginOp* ops  # the latest first
    int registrations  # of ops and of kernels
    TF_Status failure

cdef extern nogil:
    # Ends each of a plugin's registrations. It moves `outcome` to the plugin's `status`, and also
    # tells the load that is under way, since a constructor has no way to pass a failure on.
    void note_registration "tfbuf_note_registration"(
        const OpDef* op, TF_Status* outcome, TF_Status* status
    ) noexcept

    Library* TF_LoadLibrary(const char* path, TF_Status* status) noexcept
