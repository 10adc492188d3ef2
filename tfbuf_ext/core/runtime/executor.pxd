from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.runtime.program cimport Program
from tfbuf_ext.core.tensor.handle cimport Handle

# Called now and then during a run, on the thread that began it. To stop the run, it fails.
ctypedef int (*Poll)(TF_Status* status) noexcept nogil

cdef extern nogil:
    # Borrows the inputs. Fills `outputs` with a reference each, or on failure with NULL. Each
    # result is writable, and shares memory with nothing. For `context`, see Call. `poll` may be
    # NULL.
    int run_program "tfbuf_run_program"(
        const Program* program, Handle** inputs, int input_count, Handle** outputs,
        const void* context, Poll poll, TF_Status* status
    ) noexcept
    # Polls from within a long step. Only for the `call` that a program gives to a step's kernel.
    int poll_run "tfbuf_poll_run"(Call* call) noexcept
    # Puts "node 'NAME': " before the message of a failure. Returns -1.
    int blame_node "tfbuf_blame_node"(TF_Status* status, const char* name) noexcept
    # The same for another kind of thing. A message that is long already is left as it is.
    int blame "tfbuf_blame_named"(TF_Status* status, const char* kind, const char* name) noexcept
