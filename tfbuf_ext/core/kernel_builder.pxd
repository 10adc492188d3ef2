from libc.stdint cimport int32_t

from tfbuf_ext.core.op cimport Call
from tfbuf_ext.core.plugin_kernels cimport Construction, KernelContext

ctypedef public void* (*Create)(Construction* context) noexcept nogil
ctypedef public void (*Compute)(void* kernel, KernelContext* context) noexcept nogil
ctypedef public void (*Destroy)(void* kernel) noexcept nogil

# The attr's name follows in the same block.
cdef struct Constraint:
    Constraint* next
    int dtype

# Once registered, it never changes or dies. The op's name follows in the same block.
cdef struct KernelBuilder "TF_KernelBuilder":
    KernelBuilder* next
    Create create
    Compute compute
    Destroy destroy
    Constraint* constraints
    int32_t priority
    bint is_for_host
    bint has_label

cdef extern nogil:
    # The one registered kernel that serves the call, or NULL with its status set.
    const KernelBuilder* choose_kernel "tfbuf_choose_kernel"(const Call* call) noexcept
