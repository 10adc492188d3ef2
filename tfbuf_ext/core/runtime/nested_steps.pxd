from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.runtime.program cimport Program

# Steps that run finished programs, which they retain. Both return the first output, or -1.
cdef extern nogil:
    int add_call_step "tfbuf_add_call_step"(
        Program* program, const char* name, Program* callee, const int* inputs, int count,
        TF_Status* status
    ) noexcept
    # The first input is the predicate, and the rest go to the branch.
    int add_cond_step "tfbuf_add_cond_step"(
        Program* program, const char* name, Program* if_true, Program* if_false, const int* inputs,
        int count, TF_Status* status
    ) noexcept

cdef extern nogil:
    int fail_too_deep "tfbuf_fail_too_deep"(TF_Status* status) noexcept
