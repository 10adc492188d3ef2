"""Turning a function into a program."""

from libc.stdlib cimport free
from libc.string cimport memset

from tfbuf_ext.core.attr cimport ATTR_UNSET, AttrValue
from tfbuf_ext.core.context_functions cimport function_kernel
from tfbuf_ext.core.dtype cimport dtype_name
from tfbuf_ext.core.executor cimport add_call_step, add_cond_step, blame_node, fail_too_deep
from tfbuf_ext.core.function cimport Function, Node, Reference, blame_function
from tfbuf_ext.core.graph_ops cimport (
    CONST_DTYPE, CONST_VALUE, FIRST_CALLEE, GRAPH_CALL, GRAPH_CONST, GRAPH_IF, RESULT_DTYPES,
    find_node_op
)
from tfbuf_ext.core.library cimport find_entry
from tfbuf_ext.core.names cimport Names, add_name, clear_names, look_up_name, name_of
from tfbuf_ext.core.op cimport Call, OpDef, arg_length, find_attr
from tfbuf_ext.core.program cimport (
    MAX_PROGRAM_DEPTH, MAX_VALUES, add_constant, add_input, add_op_step, begin_op_step,
    finish_program, int_count, new_program, prepare_step, release_program, value_at, value_count
)
from tfbuf_ext.core.runner cimport end_call
from tfbuf_ext.core.status cimport BAD_TYPE, BAD_VALUE, UNKNOWN_NAME, fail, new_zeroed
from tfbuf_ext.core.vector cimport Vector, append, clear_vector

cdef enum:
    MAX_EDGES = 4 * MAX_VALUES  # a reference to a whole list stands for many

# The values that one output argument of one node stands for.
cdef struct Span:
    int first
    int count

cdef struct Compiler:
    Library* library
    const Function* function
    Program* program
    Vector spans  # Span
    Names outputs  # a node's number is the scope, and the index of a span is the result
    Vector gathered  # int: the inputs of the node in hand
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
            return fail(compiler.status, BAD_VALUE, "there is no output '%s'", reference.text)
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
                call.status, BAD_VALUE, "%s has no attr '%s'", call.op.name, node.attrs[given].name
            )
        call.attrs[index] = node.attrs[given].value
        if call.attrs[index].kind == ATTR_UNSET:  # an empty list, which is of every kind
            call.attrs[index].kind = call.op.attrs[index].kind
    return 0


cdef Program* callee_named(Compiler* compiler, const char* name) noexcept nogil:
    cdef Entry* entry = find_entry(compiler.library, name)
    if entry == NULL:
        fail(compiler.status, UNKNOWN_NAME, "no function named '%s' is registered", name)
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
    cdef int index
    cdef Call call
    compiler.gathered.size = 0
    for index in range(node.input_count):
        if gather(compiler, &node.inputs[index]) < 0:
            return -1
    cdef bint failed = (
        begin_op_step(
            compiler.program, &call, op_of(compiler, node), <int*>compiler.gathered.data,
            int_count(&compiler.gathered), compiler.status
        ) < 0
        or set_attrs(&call, node) < 0
        or prepare_step(&call) < 0
        or add_prepared(compiler, node.name, &call) < 0
        or name_outputs(compiler, number, &call, first) < 0
    )
    end_call(&call)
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
                compiler.status, BAD_TYPE, "the result '%s' must be one tensor of %s",
                signature.outputs[index].name, dtype_name(signature.outputs[index].dtype)
            )
    return finish_program(
        compiler.program, <int*>compiler.gathered.data, signature.output_count, True,
        compiler.status
    )


cdef int fill_program(Compiler* compiler, char* needed) noexcept nogil:
    cdef const Function* function = compiler.function
    cdef int index, number
    if mark_needed(compiler, needed) < 0:
        return -1
    for index in range(function.signature.input_count):
        if add_input(compiler.program, function.signature.inputs[index].dtype, compiler.status) < 0:
            return -1
    for index in range(function.node_count):
        number = function.order[index]
        if needed[number] and add_node(compiler, number) < 0:
            return blame_node(compiler.status, function.nodes[number].name)
    return add_results(compiler)


cdef Program* compile_entry(
    Library* library, Entry* entry, int depth, TF_Status* status
) noexcept nogil:
    if entry.program != NULL:
        return entry.program
    if entry.is_compiling:
        fail(status, BAD_VALUE, "a cycle: '%s' calls itself", entry.function.signature.name)
        return NULL
    if depth > MAX_PROGRAM_DEPTH:
        fail_too_deep(status)
        return NULL
    cdef Compiler compiler
    memset(&compiler, 0, sizeof(Compiler))
    compiler.library = library
    compiler.function = entry.function
    compiler.program = new_program(status)
    compiler.depth = depth
    compiler.status = status
    cdef char* needed = <char*>new_zeroed(entry.function.node_count, status)
    entry.is_compiling = True
    if compiler.program != NULL and needed != NULL and fill_program(&compiler, needed) == 0:
        entry.program = compiler.program
    else:
        release_program(compiler.program)
        if depth > 0:
            blame_function(status, entry.function)
    entry.is_compiling = False
    free(needed)
    clear_vector(&compiler.spans)
    clear_vector(&compiler.gathered)
    clear_names(&compiler.outputs)
    return entry.program
