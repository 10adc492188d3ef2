"""Adding to a graph of the core from Python. graph_builder.pyi documents the methods."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize

from tfbuf_ext.bindings.base.copies cimport plain_clone
from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.exchange.strings cimport strings_to_array
from tfbuf_ext.bindings.graph.graph cimport Graph, int_list
from tfbuf_ext.bindings.graph.signatures cimport signature, type_key
from tfbuf_ext.bindings.graph.value_types cimport dtype_of, partial_shape_of
from tfbuf_ext.bindings.ops.attrs cimport set_attrs
from tfbuf_ext.bindings.ops.dispatch cimport Op
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.bindings.tensor.tracing cimport check_readable
from tfbuf_ext.core.base.lists cimport IntList
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.types cimport TF_STRING
from tfbuf_ext.core.graph.building cimport add_calling_node, add_node, add_untyped_node, begin_node
from tfbuf_ext.core.graph.graph cimport (
    Graph as CoreGraph, add_constant, add_input, check_values, fix_sizes, new_graph, set_outputs,
    set_shape
)
from tfbuf_ext.core.ops.call cimport add_node_name_to_error
from tfbuf_ext.core.ops.flags cimport OP_CONSTANT, OP_FROM_USER
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.ops.runner cimport end_call
from tfbuf_ext.core.tensor.handle cimport HOST, byte_size

from tfbuf_ext.bindings.base.errors import BadType, BadValue

cdef enum:
    LARGEST_COMPARED = 256  # constants of more elements are not compared with each other

cdef dict NO_ATTRS = {}


cdef Tensor unseen_copy(Tensor tensor):
    return wrap(plain_clone(tensor.handle))


cpdef tuple contents(Tensor tensor):
    cdef bint is_plain = tensor.handle.compact and tensor.handle.device.kind == HOST
    cdef Tensor compact = tensor if is_plain else unseen_copy(tensor)
    if tensor.handle.dtype == TF_STRING:
        return type_key(tensor), tuple(strings_to_array(compact.handle).flat)
    return type_key(tensor), PyBytes_FromStringAndSize(
        compact.handle.data, byte_size(compact.handle)
    )


cdef object frozen_attr(object attr):
    if type(attr) in (list, tuple):
        return tuple([frozen_attr(item) for item in attr])
    if isinstance(attr, Tensor):
        check_readable(attr)
        return unseen_copy(attr)
    return attr.copy() if hasattr(attr, "__array_interface__") else attr


cdef dict frozen_attrs(dict attrs):
    return {name: frozen_attr(attr) for name, attr in attrs.items()}


cdef object attrs_key(dict attrs):
    """None if they cannot be compared."""
    cdef list arrays = []
    try:
        key = signature((), attrs, arrays, [], False)
    except BadType:
        return None
    return None if arrays else key


@cython.final
@cython.no_gc_clear
cdef class GraphBuilder(Graph):
    cdef TF_Status status
    cdef dict known_attrs
    cdef dict known_constants

    def __cinit__(self, str name not None):
        self.payloads = []
        self.known_attrs = {}
        self.known_constants = {}
        self.core = new_graph(name.encode(errors="replace"), &self.status)
        if self.core == NULL:
            raise_status(&self.status)

    def __init__(self, name):
        pass

    cdef int checked(self, int outcome) except -1:
        if outcome < 0:
            raise_status(&self.status)
        return outcome

    def add_input(self, typed, str name not None="input"):
        memory = []
        return self.checked(add_input(
            self.core, name.encode(), dtype_of(typed), partial_shape_of(typed, memory), &self.status
        ))

    def add_constant(self, Tensor tensor not None):
        return self.checked(add_constant(self.core, tensor.handle, &self.status))

    def add_frozen(self, Tensor tensor not None):
        if tensor.handle.count > LARGEST_COMPARED:
            return self.add_constant(unseen_copy(tensor))
        key = contents(tensor)
        value = self.known_constants.get(key)
        if value is None:
            value = self.known_constants[key] = self.add_constant(unseen_copy(tensor))
        return value

    cdef dict payload_for(self, dict attrs):
        """Equal attrs become one object, by which the passes tell that they are equal."""
        if not attrs:
            return NO_ATTRS
        key = attrs_key(attrs)
        payload = self.known_attrs.get(key)
        if payload is None:
            payload = frozen_attrs(attrs)
            self.payloads.append(payload)
            if key is not None:
                self.known_attrs[key] = payload
        return payload

    cdef int add_python_op(self, Op op, IntList inputs, dict attrs, tuple results) except -1:
        memory = []
        cdef IntList dtypes = int_list([dtype_of(result) for result in results], memory)
        cdef dict payload = self.payload_for(attrs)
        return self.checked(add_untyped_node(
            self.core, op.definition, <void*>payload, inputs.items, inputs.count, dtypes.items,
            dtypes.count, &self.status
        ))

    cdef int add_native_op(
        self, Op op, IntList inputs, dict attrs, bint has_effects, str name
    ) except -1:
        cdef bytes encoded = None if name is None else name.encode()
        cdef const char* text = NULL
        cdef Call call
        if encoded is not None:
            text = encoded
        if attrs and op.native.flags & (OP_FROM_USER | OP_CONSTANT):  # which may hold tensors
            attrs = frozen_attrs(attrs)
        memory = []
        cdef int first = begin_node(
            self.core, &call, op.native, inputs.items, inputs.count, &self.status
        )
        try:
            if first == 0:
                set_attrs(&call, attrs, memory)
                first = add_node(self.core, text, &call, inputs.items, has_effects)
            if first < 0 and text != NULL:
                add_node_name_to_error(&self.status, text)
            return self.checked(first)
        finally:
            end_call(&call)

    def add_op(
        self, Op op not None, inputs, dict attrs=None, results=(), bint has_effects=False,
        str name=None
    ):
        cdef tuple typed = tuple(results)
        cdef int first, index
        memory = []
        if op.native == NULL:
            first = self.add_python_op(op, int_list(inputs, memory), attrs, typed)
        else:
            first = self.add_native_op(op, int_list(inputs, memory), attrs, has_effects, name)
        cdef int end = self.core.values.count
        if len(typed) not in (0, end - first):
            raise BadValue(f"{op.name} has {end - first} results, not {len(typed)}")
        for index in range(len(typed)):
            self.checked(set_shape(
                self.core, first + index, partial_shape_of(typed[index], memory), &self.status
            ))
        return tuple(range(first, end))

    def add_cond(self, inputs, Graph if_true not None, Graph if_false not None):
        cdef CoreGraph* branches[2]
        branches[0], branches[1] = if_true.core, if_false.core
        if self in (if_true, if_false):
            raise BadValue("a graph cannot be its own branch")
        memory = []
        cdef IntList values = int_list(inputs, memory)
        for payloads in (if_true.payloads, if_false.payloads):
            if payloads is not self.payloads:
                self.payloads.append(payloads)
        name = f"Cond_{self.core.added_count}".encode()
        cdef int first = self.checked(add_calling_node(
            self.core, name, branches, 2, values.items, values.count,
            if_true.has_effects or if_false.has_effects, &self.status
        ))
        return tuple(range(first, self.core.values.count))

    def set_shape(self, int value, typed):
        memory = []
        self.checked(check_values(self.core, &value, 1, &self.status))
        self.checked(set_shape(self.core, value, partial_shape_of(typed, memory), &self.status))

    def fix_sizes(self, int position):
        if not 0 <= position < self.core.nodes.count:
            raise BadValue(f"the graph has no node at {position}")
        fix_sizes(self.core, self.core.nodes.items[position])

    def set_outputs(self, values, /):
        memory = []
        cdef IntList outputs = int_list(values, memory)
        self.checked(set_outputs(self.core, outputs.items, outputs.count, &self.status))
