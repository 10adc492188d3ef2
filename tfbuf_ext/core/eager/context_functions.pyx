"""Registering functions with a context, and running them by name."""

from tfbuf_ext.core.base.status cimport TF_Status, check_given, clear_status, prefix_failure
from tfbuf_ext.core.base.types cimport TF_Buffer
from tfbuf_ext.core.eager.context cimport Context
from tfbuf_ext.core.graph.function cimport read_function, release_function
from tfbuf_ext.core.graph.function_def cimport Function
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.proto.wire cimport Writer, move_to_buffer, new_writer
from tfbuf_ext.core.runtime.function_table cimport (
    add_function, has_function, plan_of, remove_function, write_executed_ops
)
from tfbuf_ext.core.runtime.plan cimport Plan, release_plan
from tfbuf_ext.core.runtime.run cimport RunOptions, run_plan


cdef int call_function(Context* context, Call* call) noexcept nogil:
    cdef RunOptions options = RunOptions(&context.kernels, NULL, NULL, NULL)
    cdef Plan* plan = plan_of(&context.functions, <Function*>call.op.state, call.status)
    cdef int outcome = -1
    if plan != NULL:
        outcome = run_plan(plan, call.inputs, call.input_count, call.outputs, &options, call.status)
    release_plan(plan)
    return 0 if outcome == 0 else prefix_failure(call.status, call.op.name)


cdef inline int check_context(const Context* context, TF_Status* status) noexcept nogil:
    clear_status(status)
    return check_given(context, "the context", status)


cdef public void TFE_ContextAddFunction(
    Context* context, Function* function, TF_Status* status
) noexcept nogil:
    if check_context(context, status) == 0 and check_given(function, "the function", status) == 0:
        add_function(&context.functions, function, status)


cdef public void TFE_ContextAddFunctionDef(
    Context* context, const char* serialised, size_t length, TF_Status* status
) noexcept nogil:
    if check_context(context, status) < 0:
        return
    cdef Function* function = read_function(serialised, length, status)
    if function != NULL:
        add_function(&context.functions, function, status)
        release_function(function)


cdef public void TFE_ContextRemoveFunction(
    Context* context, const char* name, TF_Status* status
) noexcept nogil:
    if check_context(context, status) == 0 and check_given(name, "the name", status) == 0:
        remove_function(&context.functions, name, status)


cdef public unsigned char TFE_ContextHasFunction(Context* context, const char* name) noexcept nogil:
    if check_context(context, NULL) < 0 or check_given(name, "the name", NULL) < 0:
        return False
    return has_function(&context.functions, name)


cdef public void TFE_GetExecutedOpNames(
    Context* context, TF_Buffer* target, TF_Status* status
) noexcept nogil:
    cdef Writer writer = new_writer(status)
    if check_context(context, status) == 0:
        write_executed_ops(&context.functions, &writer)
        move_to_buffer(&writer, target)
