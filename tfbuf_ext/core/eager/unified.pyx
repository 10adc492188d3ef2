"""The contexts of the unified API, which run or trace, and their tensors and functions."""

from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport strcmp

from tfbuf_ext.core.base.builtins cimport atomic_add, drop_reference
from tfbuf_ext.core.base.status cimport (
    BAD_VALUE, TF_Status, check_given, clear_status, fail, new_zeroed
)
from tfbuf_ext.core.base.types cimport TF_FAILED_PRECONDITION, TF_UNIMPLEMENTED, TF_DataType
from tfbuf_ext.core.base.vector cimport clear_vector
from tfbuf_ext.core.eager.context cimport Context
from tfbuf_ext.core.eager.output_list cimport OutputList, TF_OutputListNumOutputs, tensors_of
from tfbuf_ext.core.graph.function cimport read_function, release_function
from tfbuf_ext.core.graph.function_def cimport Function
from tfbuf_ext.core.graph.function_writer cimport write_function
from tfbuf_ext.core.graph.graph cimport add_input, new_graph, release_graph, set_outputs
from tfbuf_ext.core.ops.shape_function cimport PartialShape
from tfbuf_ext.core.proto.wire cimport Writer, new_writer
from tfbuf_ext.core.runtime.function_table cimport add_function
from tfbuf_ext.core.tensor.handle cimport HANDLE_TAG, Handle, check_handle, release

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

cdef enum:
    SYMBOL_TAG = 0x53594D42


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
        execution.graph = new_graph(name, status)
        if execution.graph != NULL:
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
        release_graph(execution.graph)
        execution.graph = NULL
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
    cdef int value = add_input(
        execution.graph, "input", dtype, PartialShape(shape.num_dims, shape.dim_sizes), status
    )
    return new_symbol(execution, value, status)


cdef public Symbol* TF_CreateAbstractTensorFromEagerTensor(
    Handle* handle, TF_Status* status
) noexcept nogil:
    clear_status(status)
    return NULL if check_handle(handle, status) < 0 else <Symbol*>handle


cdef Handle* TF_AbstractTensorGetEagerTensor(Symbol* tensor, TF_Status* status) noexcept nogil:
    clear_status(status)
    if tensor != NULL and tensor.tag == SYMBOL_TAG:
        fail(status, BAD_VALUE, "the tensor is traced, and has no value")
        return NULL
    return NULL if check_handle(<Handle*>tensor, status) < 0 else <Handle*>tensor


cdef void TF_DeleteAbstractTensor(Symbol* tensor) noexcept nogil:
    if tensor != NULL and tensor.tag == HANDLE_TAG:
        release(<Handle*>tensor)
    elif tensor != NULL and tensor.tag == SYMBOL_TAG:
        tensor.tag = 0
        release_execution(tensor.execution)
        free(tensor)


cdef int* values_of(
    const Execution* execution, Symbol* const* symbols, int count, TF_Status* status
) noexcept nogil:
    cdef int* values = <int*>new_zeroed(count * sizeof(int), status)
    cdef const Symbol* symbol
    cdef int index
    if values != NULL:
        for index in range(count):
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


cdef public TF_AbstractFunction* TF_FinalizeFunction(
    Execution* execution, OutputList* outputs, TF_Status* status
) noexcept nogil:
    if check_tracing(execution, status) < 0:
        return NULL
    cdef Writer writer = new_writer(status)
    cdef Function* function = NULL
    cdef int* values = NULL
    cdef int count = TF_OutputListNumOutputs(outputs)
    if check_given(outputs, "the output list", status) == 0:
        values = values_of(execution, tensors_of(outputs), count, status)
    if values != NULL and set_outputs(execution.graph, values, count, status) == 0:
        if write_function(execution.graph, &writer) == 0:
            function = read_function(writer.bytes.data, writer.bytes.size, status)
    clear_vector(&writer.bytes)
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
        add_function(&execution.eager.functions, <Function*>function, status)
