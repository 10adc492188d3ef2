from libc.stdint cimport int32_t

from tfbuf_ext.core.base.hash_table cimport HashTable, Link
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.plugins.callbacks cimport Construction, KernelContext

ctypedef public void* (*Create)(Construction* context) noexcept nogil
ctypedef public void (*Compute)(void* kernel, KernelContext* context) noexcept nogil
ctypedef public void (*Destroy)(void* kernel) noexcept nogil

# The attr's name follows in the same block.
cdef struct Constraint:
    Constraint* next
    int dtype

# Once published, it never changes or dies. The op's name follows in the same block.
cdef struct KernelBuilder "TF_KernelBuilder":
    Link link  # in a table by the op's name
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
    # Each empties a table of staged kernels.
    void publish_kernels "tfbuf_publish_kernels"(HashTable* staged) noexcept
    void delete_kernels "tfbuf_delete_kernels"(HashTable* staged) noexcept
