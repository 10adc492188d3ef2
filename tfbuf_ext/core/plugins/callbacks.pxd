# What a plugin's callbacks see of a Call. Each context collects the first failure that they report.

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport Call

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
