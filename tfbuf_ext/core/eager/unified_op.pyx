"""TF_AbstractOp, which runs or is traced as its context says."""

from libc.stdlib cimport free
from libc.string cimport strlen

from tfbuf_ext.core.base.arena cimport Arena, arena_array, arena_copy, clear_arena
from tfbuf_ext.core.base.builtins cimport atomic_add
from tfbuf_ext.core.base.status cimport BAD_VALUE, TF_Status, check_given, fail, new_zeroed
from tfbuf_ext.core.base.types cimport TF_FAILED_PRECONDITION, TF_OK, TF_DataType
from tfbuf_ext.core.eager.context cimport Context
from tfbuf_ext.core.eager.eager_op cimport EagerOp, drop_inputs
from tfbuf_ext.core.eager.output_list cimport (
    OutputList, TF_OutputListNumOutputs, TF_OutputListSetNumOutputs, tensors_of
)
from tfbuf_ext.core.eager.unified cimport (
    TF_AbstractTensorGetEagerTensor, TF_DeleteAbstractTensor, check_execution, check_tracing,
    new_symbol, release_execution, values_of
)
from tfbuf_ext.core.eager.unified_types cimport Execution, Symbol
from tfbuf_ext.core.graph.building cimport add_node, begin_node
from tfbuf_ext.core.kernels.catalog cimport find_op
from tfbuf_ext.core.ops.attr cimport ATTR_TYPE, integer_attr
from tfbuf_ext.core.ops.op cimport Call, OpDef, find_attr
from tfbuf_ext.core.ops.runner cimport end_call
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern from "tfbuf/c_api.h" nogil:
    EagerOp* TFE_NewOp(Context* context, const char* name, TF_Status* status) noexcept
    void TFE_DeleteOp(EagerOp* op) noexcept
    void TFE_OpAddInput(EagerOp* op, Handle* input, TF_Status* status) noexcept
    void TFE_OpSetAttrType(EagerOp* op, const char* name, TF_DataType value) noexcept
    void TFE_Execute(EagerOp* op, Handle** outputs, int* room, TF_Status* status) noexcept

cdef struct AbstractOp "TF_AbstractOp":
    Execution* execution
    EagerOp* eager
    const OpDef* traced
    const char* name
    int* dtypes  # for each attr of a traced op: the type that it is set to, or 0
    Arena arena


cdef public AbstractOp* TF_NewAbstractOp(Execution* execution) noexcept nogil:
    if check_execution(execution, NULL) < 0:
        return NULL
    cdef AbstractOp* op = <AbstractOp*>new_zeroed(sizeof(AbstractOp), NULL)
    if op != NULL:
        op.execution = execution
        atomic_add(&execution.references, 1)
    return op


cdef public void TF_DeleteAbstractOp(AbstractOp* op) noexcept nogil:
    if op != NULL:
        TFE_DeleteOp(op.eager)
        clear_arena(&op.arena)
        release_execution(op.execution)
        free(op)


cdef int check_op(const AbstractOp* op, TF_Status* status) noexcept nogil:
    return -1 if check_given(op, "the op", status) < 0 else check_execution(op.execution, status)


cdef int check_typed(const AbstractOp* op, TF_Status* status) noexcept nogil:
    if check_op(op, status) < 0:
        return -1
    if op.eager == NULL and op.traced == NULL:
        return fail(status, TF_FAILED_PRECONDITION, "call TF_AbstractOpSetOpType first")
    return 0


cdef void set_traced_op(AbstractOp* op, const char* name, TF_Status* status) noexcept nogil:
    cdef const OpDef* definition = find_op(name, status)
    if definition != NULL:
        op.dtypes = <int*>arena_array(&op.arena, definition.attr_count, sizeof(int), status)
    if op.dtypes != NULL:
        op.traced = definition


cdef public void TF_AbstractOpSetOpType(
    AbstractOp* op, const char* name, TF_Status* status
) noexcept nogil:
    if check_op(op, status) < 0 or check_given(name, "the op's type", status) < 0:
        return
    if op.execution.eager != NULL:
        TFE_DeleteOp(op.eager)
        op.eager = TFE_NewOp(op.execution.eager, name, status)
    elif op.traced != NULL:
        fail(status, TF_FAILED_PRECONDITION, "the op's type is %s already", op.traced.name)
    else:
        set_traced_op(op, name, status)


cdef public void TF_AbstractOpSetOpName(
    AbstractOp* op, const char* name, TF_Status* status
) noexcept nogil:
    if check_op(op, status) < 0 or check_tracing(op.execution, status) < 0:
        return
    if check_typed(op, status) < 0 or check_given(name, "the name", status) < 0:
        return
    if op.name != NULL:
        fail(status, TF_FAILED_PRECONDITION, "the op is named '%s' already", op.name)
    else:
        op.name = arena_copy(&op.arena, name, strlen(name), status)


cdef public void TF_AbstractOpSetAttrType(
    AbstractOp* op, const char* name, TF_DataType value, TF_Status* status
) noexcept nogil:
    if check_typed(op, status) < 0 or check_given(name, "the attr's name", status) < 0:
        return
    if op.eager != NULL:
        TFE_OpSetAttrType(op.eager, name, value)
        return
    cdef int index = find_attr(op.traced, name)
    if index < 0:
        fail(status, BAD_VALUE, "%s has no attr '%s'", op.traced.name, name)
    else:
        op.dtypes[index] = value


cdef int trace_call(
    AbstractOp* op, Call* call, const int* values, OutputList* outputs
) noexcept nogil:
    cdef int index, made
    for index in range(call.op.attr_count):
        if op.dtypes[index] != 0:
            call.attrs[index] = integer_attr(ATTR_TYPE, op.dtypes[index])
    cdef const char* name = op.name
    if name == NULL:
        name = call.op.name
    cdef int first = add_node(op.execution.graph, name, call, values, False)
    if first < 0:
        return -1
    if TF_OutputListNumOutputs(outputs) < call.output_count:
        TF_OutputListSetNumOutputs(outputs, call.output_count, call.status)
        if TF_OutputListNumOutputs(outputs) < call.output_count:
            return -1
    cdef Symbol** symbols = tensors_of(outputs)
    for made in range(call.output_count):
        symbols[made] = new_symbol(op.execution, first + made, call.status)
        if symbols[made] == NULL:
            for index in range(made):
                TF_DeleteAbstractTensor(symbols[index])
                symbols[index] = NULL
            return -1
    return 0


cdef void run_eagerly(
    AbstractOp* op, int count, Symbol* const* inputs, OutputList* outputs, TF_Status* status
) noexcept nogil:
    cdef int room = TF_OutputListNumOutputs(outputs)
    cdef Handle* handle
    cdef int index
    for index in range(count):
        handle = TF_AbstractTensorGetEagerTensor(inputs[index], status)
        if handle != NULL:
            TFE_OpAddInput(op.eager, handle, status)
        if status.code != TF_OK:
            break
    else:
        TFE_Execute(op.eager, <Handle**>tensors_of(outputs), &room, status)
    drop_inputs(op.eager)  # or those of a refused call would join the next one's


cdef public void TF_ExecuteOperation(
    AbstractOp* op, int count, Symbol* const* inputs, OutputList* outputs, TF_Status* status
) noexcept nogil:
    cdef Call call
    if check_given(status, "the status", NULL) < 0 or check_typed(op, status) < 0:
        return
    if check_given(outputs, "the output list", status) < 0:
        return
    if count < 0 or (count > 0 and inputs == NULL):
        fail(status, BAD_VALUE, "no list of %d inputs was given", count)
        return
    if op.eager != NULL:
        run_eagerly(op, count, inputs, outputs, status)
        return
    cdef int* values = values_of(op.execution, inputs, count, status)
    if values == NULL:
        return
    if begin_node(op.execution.graph, &call, op.traced, values, count, status) == 0:
        trace_call(op, &call, values, outputs)
    end_call(&call)
    free(values)
