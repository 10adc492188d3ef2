"""Reading a graph of the core from Python. graph.pyi documents the methods."""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport INT64_MAX

from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.graph.value_types cimport type_object
from tfbuf_ext.bindings.ops.attrs cimport attr_to_python
from tfbuf_ext.bindings.ops.python_ops cimport forget_exception, op_of, raise_failure
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.vector cimport clear_vector
from tfbuf_ext.core.graph.building cimport (
    check_argument, check_argument_count, check_argument_shape
)
from tfbuf_ext.core.graph.function_writer cimport write_function
from tfbuf_ext.core.graph.graph cimport (
    Node as CoreNode, Value, check_values, make_constant, release_graph, retain_graph, value_at
)
from tfbuf_ext.core.graph.pruning cimport Subgraph, pruned_copy, whole_of
from tfbuf_ext.core.ops.attr cimport ATTR_INT, same_attr
from tfbuf_ext.core.ops.flags cimport OP_FROM_USER, OP_IN_PYTHON
from tfbuf_ext.core.ops.op cimport AttrDef
from tfbuf_ext.core.passes.constant_folding cimport fold_constants
from tfbuf_ext.core.passes.dead_code cimport drop_unused_constants, remove_dead_code
from tfbuf_ext.core.proto.wire cimport Writer, new_writer
from tfbuf_ext.core.tensor.handle cimport check_on_host, retain

from collections import namedtuple

from tfbuf_ext.bindings.base.errors import BadIndex, BadType

Node = namedtuple("Node", "position name op inputs outputs attrs has_effects members branches")


cdef IntList int_list(object items, list memory) except *:
    cdef tuple given = tuple(items)
    block = bytearray(len(given) * sizeof(int) + 1)
    memory.append(block)
    cdef IntList ints = IntList(<int*>PyByteArray_AS_STRING(block), len(given), 0)
    cdef int index
    for index in range(ints.count):
        ints.items[index] = given[index]
    return ints


cdef tuple int_tuple(const int* items, int count):
    return tuple([items[index] for index in range(count)])


cdef dict given_attrs(const Call* call):
    cdef const AttrDef* attr
    cdef int index
    if call.op.flags & OP_IN_PYTHON:
        return <dict>call.state
    attrs = {}
    for index in range(call.op.attr_count):
        attr = &call.op.attrs[index]
        if attr.inferred:
            # A user's op may have several lists of inputs, which only their lengths tell apart.
            if not (call.op.flags & OP_FROM_USER and (attr.kind == ATTR_INT or attr.is_list)):
                continue
        elif same_attr(&attr.default, &call.attrs[index]):
            continue
        attrs[attr.name.decode()] = attr_to_python(&call.attrs[index])
    return attrs


cdef object node_object(Graph graph, const CoreNode* node):
    cdef Call call
    call.op = node.op
    call.attrs = node.attrs
    call.state = node.payload
    cdef bint is_plain = node.member_count == 0 and node.callee_count == 0
    return Node(
        node.number,
        "" if node.name == NULL else node.name.decode(errors="replace"),
        None if node.member_count > 0 else op_of(node.op),
        int_tuple(node.inputs, node.input_count),
        int_tuple(node.outputs, node.output_count),
        given_attrs(&call) if is_plain else {},
        node.has_effects,
        tuple([node_object(graph, node.members[index]) for index in range(node.member_count)]),
        tuple([
            wrap_graph(retain_graph(node.callees[index]), graph.payloads)
            for index in range(node.callee_count)
        ]),
    )


cdef Graph wrap_graph(CoreGraph* core, list payloads):
    cdef Graph graph
    try:
        graph = Graph.__new__(Graph)
    except MemoryError:
        release_graph(core)
        raise
    graph.core = core
    graph.payloads = payloads
    return graph


cdef Graph copy_of(Graph graph, const Subgraph* part):
    cdef TF_Status status
    init_status(&status)
    cdef CoreGraph* copy = pruned_copy(graph.core, part, &status)
    if copy == NULL:
        raise_status(&status)
    return wrap_graph(copy, graph.payloads)


cdef const Value* checked_value(Graph graph, int value) except NULL:
    cdef TF_Status status
    init_status(&status)
    if check_values(graph.core, &value, 1, &status) < 0:
        raise_status(&status)
    return value_at(graph.core, value)


@cython.no_gc_clear
cdef class Graph:
    def __init__(self):
        raise BadType("use GraphBuilder")

    def __dealloc__(self):
        release_graph(self.core)

    @property
    def inputs(self):
        return int_tuple(self.core.inputs.items, self.core.inputs.count)

    @property
    def outputs(self):
        return int_tuple(self.core.outputs.items, self.core.outputs.count)

    @property
    def node_count(self):
        return self.core.nodes.count

    @property
    def has_effects(self):
        cdef int position
        for position in range(self.core.nodes.count):
            if self.core.nodes.items[position].has_effects:
                return True
        return False

    @property
    def has_fixed_sizes(self):
        return self.core.has_fixed_sizes

    def node(self, int position):
        if not 0 <= position < self.core.nodes.count:
            raise BadIndex(f"the graph has no node at {position}")
        return node_object(self, self.core.nodes.items[position])

    def nodes(self, int first=0):
        return map(self.node, range(first, self.core.nodes.count))

    def maker(self, int value):
        cdef const CoreNode* node = checked_value(self, value).maker
        return None if node == NULL else node_object(self, node)

    def type_of(self, int value):
        cdef const Value* found = checked_value(self, value)
        return type_object(found.dtype, found.shape)

    def constant_of(self, int value):
        cdef const Value* found = checked_value(self, value)
        return None if found.constant == NULL else wrap(retain(found.constant))

    def constants(self):
        return {
            value: self.constant_of(value)
            for value in range(self.core.values.count)
            if value_at(self.core, value).constant != NULL
        }

    def check_arguments(self, arguments, /):
        cdef tuple given = tuple(arguments)
        cdef TF_Status status
        cdef Tensor argument
        cdef int index
        init_status(&status)
        if check_argument_count(self.core, len(given), &status) < 0:
            raise_status(&status)
        for index in range(len(given)):
            argument = <Tensor?>given[index]
            if check_argument(self.core, index, argument.handle.dtype, &status) < 0:
                raise_status(&status)
            if check_argument_shape(self.core, index, argument.handle, &status) < 0:
                raise_status(&status)

    def part(self, feeds, fetches, int first_node):
        memory = []
        cdef Subgraph part = Subgraph(
            int_list(feeds, memory), int_list(fetches, memory), first_node
        )
        return copy_of(self, &part)

    def pruned(self, last_inputs=(), bint folds=False):
        cdef Subgraph whole = whole_of(self.core)
        cdef Graph copy = copy_of(self, &whole)
        cdef CoreGraph* core = copy.core
        cdef TF_Status status
        cdef Tensor tensor
        init_status(&status)
        for tensor in reversed(last_inputs):
            if core.inputs.count == 0:
                raise BadIndex("the graph has fewer inputs than that")
            if check_argument(core, core.inputs.count - 1, tensor.handle.dtype, &status) < 0:
                raise_status(&status)
            if check_on_host(tensor.handle, &status) < 0:
                raise_status(&status)
            core.inputs.count -= 1
            make_constant(core, core.inputs.items[core.inputs.count], tensor.handle)
        if remove_dead_code(core, &status) < 0:
            raise_status(&status)
        if folds and fold_constants(core, INT64_MAX, &status) < 0:
            raise_failure(&status)
        forget_exception()  # of a node that was left unfolded
        if drop_unused_constants(core, &status) < 0:
            raise_status(&status)
        return copy

    def function_def(self):
        cdef TF_Status status
        init_status(&status)
        cdef Writer writer = new_writer(&status)
        try:
            if write_function(self.core, &writer) < 0:
                raise_status(&status)
            return PyBytes_FromStringAndSize(writer.bytes.data, writer.bytes.size)
        finally:
            clear_vector(&writer.bytes)
