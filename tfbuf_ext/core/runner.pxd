# The one way to run an op:
#
#     begin_call(&call, op, inputs, count, status)
#     call.attrs[index] = value    # any that are neither inferred nor left at their defaults
#     if run_call(&call) == 0:
#         result = take_output(&call, 0)
#     end_call(&call)

from tfbuf_ext.core.attr cimport ATTR_UNSET
from tfbuf_ext.core.handle cimport Handle
from tfbuf_ext.core.op cimport Call, OpDef
from tfbuf_ext.core.status cimport TF_Status

cdef extern nogil:
    # The first half of run_call, for a caller that needs the attrs or output_count beforehand. It
    # infers attrs, fills in defaults, and checks them and the inputs. It reads no data.
    int prepare_call "tfbuf_prepare_call"(Call* call) noexcept
    # Outputs may be strided or read-only views, or the inputs themselves.
    int run_call "tfbuf_run_call"(Call* call) noexcept
    # Releases the outputs that were not taken. Needed after failure too.
    void end_call "tfbuf_end_call"(Call* call) noexcept
    # All of the above for an op with one output, and inferred and default attrs. Returns one
    # reference, or NULL. For `destination`, which may be NULL, see Call.
    Handle* apply_op "tfbuf_apply_op"(
        const OpDef* op, Handle** inputs, int count, Handle* destination, TF_Status* status
    ) noexcept


cdef inline void begin_call(
    Call* call, const OpDef* op, Handle** inputs, int count, TF_Status* status
) noexcept nogil:
    cdef int index
    call.op = op
    call.inputs = inputs
    call.input_count = count
    call.output_count = 0
    call.outputs = call.inline_outputs
    call.status = status
    call.may_reuse_inputs = False
    call.destination = NULL
    call.context = NULL
    call.is_prepared = False
    call.inferred_types = NULL
    for index in range(op.attr_count):
        call.attrs[index].kind = ATTR_UNSET


cdef inline Handle* take_output(Call* call, int index) noexcept nogil:
    cdef Handle* output = call.outputs[index]
    call.outputs[index] = NULL
    return output
