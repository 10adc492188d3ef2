"""The unified API: one set of calls that either runs ops or traces them into a function."""

from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset, strcmp, strlen

from tfbuf_ext.core.arena cimport Arena, arena_copy, clear_arena
from tfbuf_ext.core.attr cimport ATTR_TYPE, integer_attr
from tfbuf_ext.core.builtins cimport atomic_add, drop_reference
from tfbuf_ext.core.context cimport Context
from tfbuf_ext.core.eager_op cimport EagerOp, drop_inputs
from tfbuf_ext.core.function cimport Function, read_function, release_function
from tfbuf_ext.core.graph_ops cimport find_node_op
from tfbuf_ext.core.handle cimport HANDLE_TAG, Handle, check_handle, release
from tfbuf_ext.core.library cimport add_function
from tfbuf_ext.core.op cimport MAX_ATTRS, Call, OpDef, find_attr
from tfbuf_ext.core.runner cimport end_call
from tfbuf_ext.core.status cimport (
    BAD_INDEX, BAD_VALUE, TF_Status, check_given, clear_status, fail, new_zeroed
)
from tfbuf_ext.core.tracer cimport (
    Tracer, begin_node, clear_tracer, finish_trace, trace_node, trace_parameter
)
from tfbuf_ext.core.types cimport TF_FAILED_PRECONDITION, TF_OK, TF_UNIMPLEMENTED, TF_DataType
from tfbuf_ext.core.vector cimport Vector, append, clear_vector, extend

cdef extern from "tfbuf/c_api.h" nogil:
    ctypedef struct TFE_ContextOptions:
        pass
    ctypedef struct TF_AbstractFunction:
        pass
    ctypedef struct TF_Shape:
        int num_dims
        int64_t* dim_sizes

    Context* TFE_NewContext(const TFE_ContextOptions* options, TF_Status* status) noexcept
    void TFE_DeleteContext(Context* context) noexcept
    EagerOp* TFE_NewOp(Context* context, const char* name, TF_Status* status) noexcept
    void TFE_DeleteOp(EagerOp* op) noexcept
    void TFE_OpAddInput(EagerOp* op, Handle* input, TF_Status* status) noexcept
    void TFE_OpSetAttrType(EagerOp* op, const char* name, TF_DataType value) noexcept
    void TFE_Execute(EagerOp* op, Handle** outputs, int* room, TF_Status* status) noexcept

# Its ops and symbols hold references, so that using one late is an error and not a crash.
cdef struct Execution "TF_ExecutionContext":
    int64_t references
    Context* eager  # or NULL when tracing
    Tracer tracer
    const char* name
    bint is_deleted

# An eager abstract tensor is a Handle, which begins with a tag too.
cdef struct Symbol "TF_AbstractTensor":
    uint64_t tag
    Execution* execution
    int value

cdef enum:
    SYMBOL_TAG = 0x53594D42

cdef struct AbstractOp "TF_AbstractOp":
    Execution* execution
    EagerOp* eager
    const OpDef* traced
    const char* name
    int dtypes[MAX_ATTRS]  # the type attrs of a traced op, or 0
    Arena arena

cdef struct OutputList "TF_OutputList":
    Vector tensors  # Symbol*, borrowed


cdef Execution* new_execution(TF_Status* status) noexcept nogil:
    cdef Execution* execution = <Execution*>new_zeroed(sizeof(Execution), status)
    if execution != NULL:
        execution.references = 1
    return execution


cdef void release_execution(Execution* execution) noexcept nogil:
    if drop_reference(&execution.references):
        TFE_DeleteContext(execution.eager)
        free(execution)


cdef int check_execution(const Execution* execution, TF_Status* status) noexcept nogil:
    clear_status(status)
    if check_given(execution, "the execution context", status) < 0:
        return -1
    if execution.is_deleted:
        return fail(status, TF_FAILED_PRECONDITION, "the context has been finalised or deleted")
    return 0


cdef int check_tracing(const Execution* execution, TF_Status* status) noexcept nogil:
    if check_execution(execution, status) < 0:
        return -1
    if execution.eager != NULL:
        return fail(status, BAD_VALUE, "this needs a context from TF_CreateFunction")
    return 0


cdef public void TF_SetTracingImplementation(const char* name, TF_Status* status) noexcept nogil:
    clear_status(status)
    if check_given(name, "the name", status) == 0 and strcmp(name, "graphdef") != 0:
        fail(status, BAD_VALUE, "the only tracing implementation is 'graphdef', not '%s'", name)


cdef public Execution* TF_CreateFunction(const char* name, TF_Status* status) noexcept nogil:
    clear_status(status)
    if check_given(name, "the name", status) < 0:
        return NULL
    cdef Execution* execution = new_execution(status)
    if execution != NULL:
        execution.name = arena_copy(&execution.tracer.arena, name, strlen(name), status)
        if execution.name != NULL:
            return execution
        release_execution(execution)
    return NULL


cdef public Execution* TF_NewEagerExecutionContext(
    TFE_ContextOptions* options, TF_Status* status
) noexcept nogil:
    cdef Context* context = TFE_NewContext(options, status)
    cdef Execution* execution = NULL if context == NULL else new_execution(status)
    if execution == NULL:
        TFE_DeleteContext(context)
    else:
        execution.eager = context
    return execution


cdef public void TF_DeleteExecutionContext(Execution* execution) noexcept nogil:
    if execution != NULL:
        execution.is_deleted = True
        clear_tracer(&execution.tracer)
        release_execution(execution)


cdef public Context* TF_ExecutionContextGetTFEContext(
    Execution* execution, TF_Status* status
) noexcept nogil:
    if check_execution(execution, status) < 0:
        return NULL
    if execution.eager == NULL:
        fail(status, BAD_VALUE, "a context that traces has no TFE_Context")
    return execution.eager


cdef Symbol* new_symbol(Execution* execution, int value, TF_Status* status) noexcept nogil:
    cdef Symbol* symbol = NULL if value < 0 else <Symbol*>new_zeroed(sizeof(Symbol), status)
    if symbol != NULL:
        symbol[0] = Symbol(SYMBOL_TAG, execution, value)
        atomic_add(&execution.references, 1)
    return symbol


cdef public Symbol* TF_AddFunctionParameter(
    Execution* execution, TF_DataType dtype, TF_Shape shape, TF_Status* status
) noexcept nogil:
    if check_tracing(execution, status) < 0:
        return NULL
    cdef int value = trace_parameter(
        &execution.tracer, "input", dtype, shape.dim_sizes, shape.num_dims, status
    )
    return new_symbol(execution, value, status)


cdef public Symbol* TF_CreateAbstractTensorFromEagerTensor(
    Handle* handle, TF_Status* status
) noexcept nogil:
    clear_status(status)
    return NULL if check_handle(handle, status) < 0 else <Symbol*>handle


cdef public Handle* TF_AbstractTensorGetEagerTensor(
    Symbol* tensor, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if tensor != NULL and tensor.tag == SYMBOL_TAG:
        fail(status, BAD_VALUE, "the tensor is traced, and has no value")
        return NULL
    return NULL if check_handle(<Handle*>tensor, status) < 0 else <Handle*>tensor


cdef public void TF_DeleteAbstractTensor(Symbol* tensor) noexcept nogil:
    if tensor != NULL and tensor.tag == HANDLE_TAG:
        release(<Handle*>tensor)
    elif tensor != NULL and tensor.tag == SYMBOL_TAG:
        tensor.tag = 0
        release_execution(tensor.execution)
        free(tensor)


cdef public OutputList* TF_NewOutputList() noexcept nogil:
    return <OutputList*>new_zeroed(sizeof(OutputList), NULL)


cdef public void TF_DeleteOutputList(OutputList* outputs) noexcept nogil:
    if outputs != NULL:
        clear_vector(&outputs.tensors)
        free(outputs)


cdef inline Symbol** tensors_of(const OutputList* outputs) noexcept nogil:
    return <Symbol**>outputs.tensors.data


cdef public void TF_OutputListSetNumOutputs(
    OutputList* outputs, int count, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_given(outputs, "the output list", status) < 0:
        return
    if count < 0:
        fail(status, BAD_VALUE, "a list cannot have %d outputs", count)
        return
    outputs.tensors.size = 0
    if extend(&outputs.tensors, count * sizeof(Symbol*), status) != NULL:
        memset(outputs.tensors.data, 0, outputs.tensors.size)


cdef public int TF_OutputListNumOutputs(OutputList* outputs) noexcept nogil:
    if check_given(outputs, "the output list", NULL) < 0:
        return -1
    return outputs.tensors.size // sizeof(Symbol*)


cdef public Symbol* TF_OutputListGet(OutputList* outputs, int index) noexcept nogil:
    cdef int count = TF_OutputListNumOutputs(outputs)
    if 0 <= index < count:
        return tensors_of(outputs)[index]
    if count >= 0:
        fail(NULL, BAD_INDEX, "no output %d in a list of %d", index, count)
    return NULL


cdef public void TF_OutputListPushBack(
    OutputList* outputs, Symbol* tensor, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_given(outputs, "the output list", status) == 0:
        append(&outputs.tensors, &tensor, sizeof(Symbol*), status)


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
        op.traced = find_node_op(name, status)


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


cdef int* values_of(
    const Execution* execution, Symbol* const* symbols, int count, TF_Status* status
) noexcept nogil:
    """For free() to release."""
    cdef int* values = <int*>new_zeroed(count * sizeof(int), status)
    cdef const Symbol* symbol
    cdef int index
    for index in range(0 if values == NULL else count):
        symbol = symbols[index]
        if symbol == NULL or symbol.tag != SYMBOL_TAG or symbol.execution != execution:
            fail(
                status,
                BAD_VALUE if symbol == NULL or symbol.tag == SYMBOL_TAG else TF_UNIMPLEMENTED,
                "tensor %d was not traced in this function, which cannot capture it", index
            )
            free(values)
            return NULL
        values[index] = symbol.value
    return values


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
    cdef int first = trace_node(&op.execution.tracer, name, call, values)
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
    if begin_node(&op.execution.tracer, &call, op.traced.name, values, count, status) == 0:
        trace_call(op, &call, values, outputs)
        end_call(&call)
    free(values)


cdef public TF_AbstractFunction* TF_FinalizeFunction(
    Execution* execution, OutputList* outputs, TF_Status* status
) noexcept nogil:
    if check_tracing(execution, status) < 0:
        return NULL
    cdef Tracer* tracer = &execution.tracer
    cdef Function* function = NULL
    cdef int* values = NULL
    cdef int count = TF_OutputListNumOutputs(outputs)
    if check_given(outputs, "the output list", status) == 0:
        values = values_of(execution, tensors_of(outputs), count, status)
    if values != NULL and finish_trace(tracer, execution.name, values, count, status) == 0:
        function = read_function(tracer.body.bytes.data, tracer.body.bytes.size, status)
    free(values)
    TF_DeleteExecutionContext(execution)
    return <TF_AbstractFunction*>function


cdef public void TF_DeleteAbstractFunction(TF_AbstractFunction* function) noexcept nogil:
    release_function(<Function*>function)


cdef public void TF_ExecutionContextRegisterFunction(
    Execution* execution, TF_AbstractFunction* function, TF_Status* status
) noexcept nogil:
    if check_execution(execution, status) < 0 or check_given(function, "the function", status) < 0:
        return
    if execution.eager == NULL:
        fail(status, TF_UNIMPLEMENTED, "only an eager context can register functions")
    else:
        add_function(&execution.eager.library, <Function*>function, status)
