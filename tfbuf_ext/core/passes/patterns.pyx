"""Matching patterns."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from tfbuf_ext.core.graph.graph cimport Node, value_at
from tfbuf_ext.core.kernels.array.filling cimport bits_of_one
from tfbuf_ext.core.ops.flags cimport OP_COMMUTATIVE
from tfbuf_ext.core.ops.op cimport OpDef
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_BOOL, KIND_FLOAT, KIND_INT, KIND_UINT
from tfbuf_ext.core.tensor.handle cimport itemsize

cdef enum:
    UNBOUND = -1


cdef bint is_uniform(const Handle* tensor) noexcept nogil:
    cdef int axis
    for axis in range(tensor.ndim):
        if tensor.shape[axis] != 1 and tensor.strides[axis] != 0:
            return False
    return tensor.count > 0


cdef bint is_number(const Handle* constant, int element) noexcept nogil:
    """A complex one will not do: a product with 1 makes NaN of an infinity's other part."""
    cdef int kind = DTYPES[constant.dtype].kind
    cdef uint64_t bits = 0
    if kind not in (KIND_BOOL, KIND_INT, KIND_UINT, KIND_FLOAT) or not is_uniform(constant):
        return False
    memcpy(&bits, constant.data, itemsize(constant))
    if element == ONE:
        return bits == bits_of_one(constant.dtype)
    if element == MINUS_ZERO and kind == KIND_FLOAT:
        return bits == <uint64_t>1 << (8 * itemsize(constant) - 1)
    return bits == 0


cdef bint operands_match(
    const Graph* graph, const Pattern* pattern, const Node* node, bint swapped, Match* match
) noexcept nogil:
    cdef int index, input
    for index in range(MAX_OPERANDS):
        if pattern.operands[index] == NULL:
            continue
        input = 1 - index if swapped and index < 2 else index
        if input >= node.input_count:
            return False
        if not match_value(graph, pattern.operands[index], node.inputs[input], node.op, match):
            return False
    return True


cdef bint match_maker(
    const Graph* graph, const Pattern* pattern, const Node* node, const OpDef* around, Match* match
) noexcept nogil:
    if node == NULL or node.output_count != 1:
        return False
    if pattern.detail == SAME_OP:
        if node.op != around:
            return False
    elif not node.op.flags & pattern.detail:
        return False
    cdef Match before = match[0]
    if operands_match(graph, pattern, node, False, match):
        return True
    match[0] = before
    return node.op.flags & OP_COMMUTATIVE and operands_match(graph, pattern, node, True, match)


cdef bint match_value(
    const Graph* graph, const Pattern* pattern, int value, const OpDef* around, Match* match
) noexcept nogil:
    cdef const Handle* constant = value_at(graph, value).constant
    if pattern.kind == MADE_BY:
        return match_maker(graph, pattern, value_at(graph, value).maker, around, match)
    if pattern.kind == NAMED:
        if match.values[pattern.detail] == UNBOUND:
            match.values[pattern.detail] = value
        return match.values[pattern.detail] == value
    if constant == NULL:
        return False
    return is_number(constant, pattern.detail) if pattern.kind == NUMBER else pattern.test(constant)


cdef bint matches(
    const Graph* graph, const Pattern* pattern, int value, Match* match
) noexcept nogil:
    cdef int name
    for name in range(MAX_NAMES):
        match.values[name] = UNBOUND
    return match_value(graph, pattern, value, NULL, match)
