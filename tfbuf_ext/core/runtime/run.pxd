from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport Call, Poll
from tfbuf_ext.core.runtime.plan cimport Plan
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    SIZES_CHANGED = -2  # a failure, like -1: see Node.has_fixed_sizes

# Any of these may be NULL.
cdef struct RunOptions:
    void* kernel_cache  # see Call
    Poll poll
    # Stands in for the kernel of each op that has OP_FROM_USER.
    int (*run_users_op)(void* owner, Call* call) noexcept nogil
    void* owner

cdef extern nogil:
    # Borrows the inputs. Fills `outputs` with a reference each, or on failure with NULL. Each
    # result is writable, and shares memory with nothing. Returns 0, -1 or SIZES_CHANGED.
    int run_plan "tfbuf_run_plan"(
        const Plan* plan, Handle** inputs, int input_count, Handle** outputs,
        const RunOptions* options, TF_Status* status
    ) noexcept
