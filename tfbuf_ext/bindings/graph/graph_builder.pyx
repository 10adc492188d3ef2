"""A graph's nodes, and the lists that a tracer adds them to.

Python's collector walks all the containers that it knows each time they have grown by a quarter,
and those of a long graph fit no cache. So a node is hidden from it, and equal types, attrs and
small constants are kept once.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize

from tfbuf_ext.bindings.base.copies cimport plain_clone
from tfbuf_ext.bindings.exchange.strings cimport strings_to_array
from tfbuf_ext.bindings.graph.signatures cimport signature, type_key
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.bindings.tensor.tracing cimport check_readable
from tfbuf_ext.core.base.types cimport TF_STRING
from tfbuf_ext.core.tensor.handle cimport HOST, byte_size

from collections import namedtuple

from tfbuf_ext.bindings.base.errors import BadType

# Constants of more elements are not compared with each other.
LARGEST_COMPARED = 256
cdef dict NO_ATTRS = {}


class Type(namedtuple("Type", "dtype shape")):
    __slots__ = ()

    def __str__(self):
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"


# Nothing in a graph points back at its user.
@cython.final
@cython.no_gc
cdef class Node:
    cdef readonly object number
    cdef readonly str op
    cdef readonly tuple inputs
    cdef readonly tuple outputs
    cdef readonly dict attrs
    cdef readonly bint has_effects
    # The nodes that a fused one runs. Not an attr, as the collector would see a dict for each.
    cdef readonly tuple body

    def __cinit__(
        self, number, str op, tuple inputs, tuple outputs, dict attrs, bint has_effects,
        tuple body=()
    ):
        self.number = number
        self.op = op
        self.inputs = inputs
        self.outputs = outputs
        self.attrs = attrs or NO_ATTRS
        self.has_effects = has_effects
        self.body = body

    @property
    def name(self):
        return f"{self.op}_{self.number}"

    def reading(self, tuple inputs):
        return Node(
            self.number, self.op, inputs, self.outputs, self.attrs, self.has_effects, self.body
        )

    def with_attrs(self, dict attrs):
        return Node(
            self.number, self.op, self.inputs, self.outputs, attrs, self.has_effects, self.body
        )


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


cdef object attrs_key(dict attrs):
    """None if they cannot be compared."""
    cdef list arrays = []
    try:
        key = signature((), attrs, arrays, [], False)
    except BadType:
        return None
    return None if arrays else key


cdef class GraphBuilder:
    cdef readonly list types
    cdef readonly dict constants
    cdef readonly list nodes
    cdef dict known_types
    cdef dict known_attrs
    cdef dict known_constants

    def __cinit__(self):
        self.types = []
        self.constants = {}
        self.nodes = []
        self.known_types = {}
        self.known_attrs = {}
        self.known_constants = {}

    cpdef object type_of(self, Tensor tensor):
        cdef bytes key = type_key(<Tensor?>tensor)
        kind = self.known_types.get(key)
        if kind is None:
            kind = self.known_types[key] = Type(tensor.dtype, tensor.shape)
        return kind

    cpdef object new_value(self, kind):
        self.types.append(kind)
        return len(self.types) - 1

    cpdef object constant(self, Tensor tensor):
        value = self.new_value(self.type_of(tensor))
        self.constants[value] = tensor
        return value

    def frozen(self, Tensor tensor not None):
        if tensor.handle.count > LARGEST_COMPARED:
            return self.constant(unseen_copy(tensor))
        key = contents(tensor)
        value = self.known_constants.get(key)
        if value is None:
            value = self.known_constants[key] = self.constant(unseen_copy(tensor))
        return value

    cpdef Node add_node(self, str op, tuple inputs, kinds, dict attrs=None, bint has_effects=False):
        outputs = tuple([self.new_value(kind) for kind in kinds])
        cdef Node node = Node(len(self.nodes), op, inputs, outputs, attrs, has_effects)
        self.nodes.append(node)
        return node

    def add_op(self, str op, tuple inputs, dict attrs, tuple examples, bint has_effects):
        if attrs:
            key = attrs_key(attrs)
            kept = self.known_attrs.get(key)
            if kept is None:
                kept = {name: frozen_attr(attr) for name, attr in attrs.items()}
                if key is not None:
                    self.known_attrs[key] = kept
            attrs = kept
        kinds = [self.type_of(example) for example in examples]
        return self.add_node(op, inputs, kinds, attrs, has_effects)
