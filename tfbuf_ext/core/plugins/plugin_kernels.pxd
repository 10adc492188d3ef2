from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.kernel_cache cimport KernelCache
from tfbuf_ext.core.ops.op cimport Call

# What a plugin's callbacks see of a Call. Each collects the first failure that they report.
cdef struct Construction "TF_OpKernelConstruction":
    const Call* call
    TF_Status* failure

# An argument of the op, and the flat index of its first tensor.
cdef struct ArgPlace:
    int arg
    int first

cdef struct KernelContext "TF_OpKernelContext":
    Call* call
    TF_Status* failure
    # The arguments last asked about. Searches start there, so that a loop over all is linear.
    ArgPlace input
    ArgPlace output
    bint was_refused_an_output

cdef extern nogil:
    # The kernel of every op that a plugin defines. The op's state is its shape function, or NULL.
    int run_plugin "tfbuf_run_plugin"(Call* call) noexcept
    # The same for a program's step. An output that the kernel did not set stays NULL. Unless
    # `node_kernels` is NULL, a stateful op has a kernel there for each `path` to its node.
    int run_plugin_step "tfbuf_run_plugin_step"(
        Call* call, KernelCache* node_kernels, const int64_t* path, int path_length
    ) noexcept
    int fail_missing_output "tfbuf_fail_missing_output"(TF_Status* status, int index) noexcept
