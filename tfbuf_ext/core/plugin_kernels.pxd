from tfbuf_ext.core.op cimport Call
from tfbuf_ext.core.status cimport TF_Status

# What a plugin's callbacks see of a Call. Each collects the first failure that they report.
cdef struct Construction "TF_OpKernelConstruction":
    const Call* call
    TF_Status* failure

cdef struct KernelContext "TF_OpKernelContext":
    Call* call
    TF_Status* failure

cdef extern nogil:
    # The kernel of every op that a plugin defines. The op's state is its shape function, or NULL.
    int run_plugin "tfbuf_run_plugin"(Call* call) noexcept
    # Deletes the kernels that were created for a context.
    void forget_kernels "tfbuf_forget_kernels"(const void* context) noexcept
