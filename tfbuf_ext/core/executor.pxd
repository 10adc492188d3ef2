from tfbuf_ext.core.handle cimport Handle
from tfbuf_ext.core.program cimport Program
from tfbuf_ext.core.status cimport TF_Status

cdef extern nogil:
    # Borrows the inputs. Fills `outputs` with a reference each, or on failure with NULL. Each
    # result is writable, and shares memory with nothing. For `context`, see Call.
    int run_program "tfbuf_run_program"(
        const Program* program, Handle** inputs, int input_count, Handle** outputs,
        const void* context, TF_Status* status
    ) noexcept
    # Puts "node 'NAME': " before the message of a failure. Returns -1.
    int blame_node "tfbuf_blame_node"(TF_Status* status, const char* name) noexcept
    int fail_too_deep "tfbuf_fail_too_deep"(TF_Status* status) noexcept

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
