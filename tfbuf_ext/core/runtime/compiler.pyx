"""Turning a function into a program."""

from libc.stdlib cimport free

from tfbuf_ext.core.base.names cimport Names, add_name, clear_names, look_up_name, name_of
from tfbuf_ext.core.base.status cimport BAD_TYPE, BAD_VALUE, UNKNOWN_NAME, fail, new_zeroed
from tfbuf_ext.core.base.vector cimport Vector, append, clear_vector
from tfbuf_ext.core.eager.context_functions cimport function_kernel
from tfbuf_ext.core.graph.function cimport Function, Node, Reference, blame_function
from tfbuf_ext.core.graph.graph_ops cimport (
    CONST_DTYPE, CONST_VALUE, ENSURED_SHAPE, FIRST_CALLEE, GRAPH_CALL, GRAPH_CONST, GRAPH_IF,
    RESULT_DTYPES, find_node_op
)
from tfbuf_ext.core.ops.attr cimport ATTR_UNSET, AttrValue, same_attr
from tfbuf_ext.core.ops.op cimport ArgDef, Call, OpDef, arg_length, find_attr
from tfbuf_ext.core.ops.partial_shapes cimport ensure_shape
from tfbuf_ext.core.ops.runner cimport end_call
from tfbuf_ext.core.runtime.executed_ops cimport list_ops
from tfbuf_ext.core.runtime.executor cimport blame_node
from tfbuf_ext.core.runtime.function_table cimport find_entry, forget_calls, note_call
from tfbuf_ext.core.runtime.nested_steps cimport add_call_step, add_cond_step, fail_too_deep
from tfbuf_ext.core.runtime.program cimport (
    MAX_PROGRAM_DEPTH, MAX_VALUES, add_constant, add_input, add_op_step, begin_op_step,
    finish_program, int_count, new_program, prepare_step, release_program, require_shape, value_at,
    value_count
)
from tfbuf_ext.core.tensor.dtype cimport dtype_name

cdef enum:
    MAX_EDGES = 4 * MAX_VALUES  # a reference to a whole list stands for many

# The values that one output argument of one node stands for.
cdef struct Span:
    int first
    int count

# On the heap, since there is one for each level of nested calls.
cdef struct Compiler:
    Library* library
    Entry* entry
    const Function* function
    Program* program
    Vector spans  # Span
    Names outputs  # a node's number is the scope, and the index of a span is the result
    Vector gathered  # int: the inputs of the node in hand
    Call call  # of the node in hand
    int edges
    int depth
    TF_Status* status


cdef const OpDef* op_of(Compiler* compiler, const Node* node) noexcept nogil:
    cdef const Entry* entry = find_entry(compiler.library, node.op)
    if entry != NULL:
        return &entry.function.signature
    return find_node_op(node.op, compiler.status)


cdef int mark_needed(Compiler* compiler, char* needed) noexcept nogil:
    """As in TensorFlow, a node runs only if it is stateful or something that runs needs it."""
    cdef const Function* function = compiler.function
    cdef const Node* node
    cdef const OpDef* op
    cdef int place, number, index
    for place in range(function.node_count - 1, -1, -1):
        number = function.order[place]
        node = &function.nodes[number]
        op = op_of(compiler, node)
        if op == NULL:
            return blame_node(compiler.status, node.name)
        needed[number] |= node.is_needed or op.is_stateful
        for index in range(node.input_count if needed[number] else 0):
            if node.inputs[index].node >= 0:
                needed[node.inputs[index].node] = True
    return 0


cdef int gather(Compiler* compiler, const Reference* reference) noexcept nogil:
    cdef Span span = Span(reference.index, 1)  # the parameters are the first values
    cdef int found, value
    if reference.is_control:
        return 0
    if reference.node >= 0:
        found = look_up_name(&compiler.outputs, reference.output)
        if found >= 0:
            span = (<Span*>compiler.spans.data)[found]
        if found < 0 or reference.index >= span.count:
            return fail(compiler.status, BAD_VALUE, "there is no output '%.200s'", reference.text)
        if reference.index >= 0:
            span = Span(span.first + reference.index, 1)
    compiler.edges += span.count
    if compiler.edges > MAX_EDGES:
        return fail(compiler.status, BAD_VALUE, "the nodes have over %d inputs", <int>MAX_EDGES)
    for value in range(span.first, span.first + span.count):
        if append(&compiler.gathered, &value, sizeof(int), compiler.status) < 0:
            return -1
    return 0


cdef int set_attrs(Call* call, const Node* node) noexcept nogil:
    cdef int given, index
    for given in range(node.attr_count):
        index = find_attr(call.op, node.attrs[given].name)
        if index < 0:
            return fail(
                call.status, BAD_VALUE, "%s has no attr '%.200s'", call.op.name,
                node.attrs[given].name
            )
        call.attrs[index] = node.attrs[given].value
        if call.attrs[index].kind == ATTR_UNSET:  # an empty list, which is of every kind
            call.attrs[index].kind = call.op.attrs[index].kind
    return 0


cdef Program* callee_named(Compiler* compiler, const char* name) noexcept nogil:
    cdef Entry* entry = find_entry(compiler.library, name)
    if entry == NULL:
        fail(compiler.status, UNKNOWN_NAME, "no function named '%.200s' is registered", name)
        return NULL
    if note_call(compiler.entry, entry, compiler.status) < 0:
        return NULL
    return compile_entry(compiler.library, entry, compiler.depth + 1, compiler.status)


cdef int check_result_dtypes(Compiler* compiler, const AttrValue* dtypes, int first) noexcept nogil:
    cdef int count = value_count(compiler.program) - first
    cdef int index = 0
    while index < min(count, dtypes.count):
        if value_at(compiler.program, first + index).dtype != dtypes.ints[index]:
            break
        index += 1
    if index == count == dtypes.count:
        return 0
    return fail(compiler.status, BAD_TYPE, "Tout is not what the function gives, from %d on", index)


cdef int add_function_op(Compiler* compiler, const char* name, const Call* call) noexcept nogil:
    cdef const int* inputs = <int*>compiler.gathered.data
    cdef Program* callee = callee_named(compiler, call.attrs[<int>FIRST_CALLEE].text)
    cdef Program* other
    cdef int first = -1
    if callee != NULL and call.op.variant == GRAPH_CALL:
        first = add_call_step(compiler.program, name, callee, inputs, call.input_count, call.status)
    elif callee != NULL:
        other = callee_named(compiler, call.attrs[FIRST_CALLEE + 1].text)
        if other != NULL:
            first = add_cond_step(
                compiler.program, name, callee, other, inputs, call.input_count, call.status
            )
    if first < 0:
        return -1
    return check_result_dtypes(compiler, &call.attrs[<int>RESULT_DTYPES], first)


cdef int add_prepared(Compiler* compiler, const char* name, Call* call) noexcept nogil:
    cdef const int* inputs = <int*>compiler.gathered.data
    cdef const AttrValue* value = &call.attrs[<int>CONST_VALUE]
    cdef Program* callee
    if call.op.kernel == function_kernel:
        callee = callee_named(compiler, call.op.name)
        if callee == NULL:
            return -1
        return add_call_step(compiler.program, name, callee, inputs, call.input_count, call.status)
    if call.op.kernel != NULL:
        return add_op_step(compiler.program, name, call, inputs)
    if call.op.variant == GRAPH_IF or call.op.variant == GRAPH_CALL:
        return add_function_op(compiler, name, call)
    if call.op.variant != GRAPH_CONST:
        return 0
    if value.tensor.dtype != call.attrs[<int>CONST_DTYPE].integer:
        return fail(
            call.status, BAD_TYPE, "Const: the value is %s, but dtype is %s",
            dtype_name(value.tensor.dtype), dtype_name(call.attrs[<int>CONST_DTYPE].integer)
        )
    return add_constant(compiler.program, value.tensor, call.status)


cdef bint repeats_a_parameters_check(const Compiler* compiler, const Call* call) noexcept nogil:
    """An export checks each parameter with a node, since TensorFlow would not."""
    if call.op.kernel != ensure_shape:
        return False
    cdef int input = (<int*>compiler.gathered.data)[0]
    return input < compiler.function.signature.input_count and same_attr(
        &call.attrs[<int>ENSURED_SHAPE], &compiler.function.parameter_shapes[input]
    )


cdef int name_outputs(Compiler* compiler, int number, const Call* call, int first) noexcept nogil:
    cdef Span span = Span(first, 0)
    cdef int index
    for index in range(call.op.output_count):
        span = Span(span.first + span.count, arg_length(&call.op.outputs[index], call.attrs))
        if add_name(
            &compiler.outputs, name_of(call.op.outputs[index].name, number),
            compiler.spans.size // sizeof(Span), call.status
        ) < 0 or append(&compiler.spans, &span, sizeof(Span), call.status) < 0:
            return -1
    return 0


cdef int add_node(Compiler* compiler, int number) noexcept nogil:
    cdef const Node* node = &compiler.function.nodes[number]
    cdef int first = value_count(compiler.program)
    cdef Call* call = &compiler.call
    cdef int index
    compiler.gathered.size = 0
    for index in range(node.input_count):
        if gather(compiler, &node.inputs[index]) < 0:
            return -1
    cdef bint failed = (
        begin_op_step(
            compiler.program, call, op_of(compiler, node), <int*>compiler.gathered.data,
            int_count(&compiler.gathered), compiler.status
        ) < 0
        or set_attrs(call, node) < 0
        or prepare_step(call) < 0
    )
    if not failed and repeats_a_parameters_check(compiler, call):
        first = (<int*>compiler.gathered.data)[0]
    elif not failed:
        failed = add_prepared(compiler, node.name, call) < 0
    failed = failed or name_outputs(compiler, number, call, first) < 0
    end_call(call)
    return -1 if failed else 0


cdef int add_results(Compiler* compiler) noexcept nogil:
    cdef const OpDef* signature = &compiler.function.signature
    cdef int index, dtype
    compiler.gathered.size = 0
    for index in range(signature.output_count):
        if gather(compiler, &compiler.function.results[index]) < 0:
            return -1
        dtype = 0
        if int_count(&compiler.gathered) == index + 1:
            dtype = value_at(compiler.program, (<int*>compiler.gathered.data)[index]).dtype
        if dtype != signature.outputs[index].dtype:
            return fail(
                compiler.status, BAD_TYPE, "the result '%.200s' must be one tensor of %s",
                signature.outputs[index].name, dtype_name(signature.outputs[index].dtype)
            )
    return finish_program(
        compiler.program, <int*>compiler.gathered.data, signature.output_count, True,
        compiler.status
    )


cdef int add_parameters(Compiler* compiler) noexcept nogil:
    cdef const Function* function = compiler.function
    cdef const ArgDef* parameter
    cdef int index
    for index in range(function.signature.input_count):
        parameter = &function.signature.inputs[index]
        if add_input(compiler.program, parameter.dtype, compiler.status) < 0 or require_shape(
            compiler.program, parameter.name, &function.parameter_shapes[index], compiler.status
        ) < 0:
            return -1
    return 0


cdef int fill_program(Compiler* compiler, char* needed) noexcept nogil:
    cdef const Function* function = compiler.function
    cdef int index, number
    compiler.program.is_function = True
    if mark_needed(compiler, needed) < 0 or add_parameters(compiler) < 0:
        return -1
    for index in range(function.node_count):
        number = function.order[index]
        if needed[number] and add_node(compiler, number) < 0:
            return blame_node(compiler.status, function.nodes[number].name)
    if add_results(compiler) < 0:
        return -1
    return list_ops(&compiler.library.executed, compiler.program, compiler.status)


cdef Program* compile_entry(
    Library* library, Entry* entry, int depth, TF_Status* status
) noexcept nogil:
    if entry.program != NULL:
        return entry.program
    if entry.is_compiling:
        fail(status, BAD_VALUE, "a cycle: '%.200s' calls itself", entry.function.signature.name)
        return NULL
    if depth > MAX_PROGRAM_DEPTH:
        fail_too_deep(status)
        return NULL
    cdef size_t size = sizeof(Compiler) + entry.function.node_count
    cdef Compiler* compiler = <Compiler*>new_zeroed(size, status)
    if compiler == NULL:
        return NULL
    cdef char* needed = <char*>(compiler + 1)
    compiler.library = library
    compiler.entry = entry
    compiler.function = entry.function
    compiler.program = new_program(status)
    compiler.depth = depth
    compiler.status = status
    entry.is_compiling = True
    if compiler.program != NULL and fill_program(compiler, needed) == 0:
        entry.program = compiler.program
    else:
        release_program(compiler.program)
        forget_calls(entry)
        if depth > 0:
            blame_function(status, entry.function)
    entry.is_compiling = False
    clear_vector(&compiler.spans)
    clear_vector(&compiler.gathered)
    clear_names(&compiler.outputs)
    free(compiler)
    return entry.program
