"""Rewrites that change no element: not a NaN, an infinity, or the sign of a zero.

So `x * 0`, `x - x` and `x / x` stay, and so does `x + 0.0`, which turns -0.0 into 0.0.
"""

from libc.stdint cimport int64_t

from tfbuf_ext.core.graph.graph cimport (
    Node, Value, finish_edits, input_of, is_pure, output_of, remove_node, replace_value,
    update_inputs, value_at
)
from tfbuf_ext.core.ops.call cimport int_at
from tfbuf_ext.core.ops.flags cimport (
    OP_CONVERTS, OP_ELEMENTWISE, OP_IGNORES_MINUS_ZERO, OP_IGNORES_ONE, OP_IGNORES_ZERO,
    OP_INVOLUTION, OP_KEEPS_ORDER, OP_PASSES_THROUGH, OP_PERMUTES, OP_RESHAPES, OP_SELECTS
)
from tfbuf_ext.core.ops.shape_function cimport (
    PartialShape, count_of, is_fully_known, same_knowledge, surely_broadcasts_to
)
from tfbuf_ext.core.passes.patterns cimport (
    MINUS_ZERO, ONE, SAME_OP, ZERO, Match, Pattern, Patterns, constant_that, made_by, matches,
    named, number
)
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    X = 0  # the name of the value that a rule keeps
    IDENTITY_COUNT = 9

cdef struct Rules:
    Patterns pool
    # A value that matches one of these is X, provided that the two have the same type.
    const Pattern* identities[IDENTITY_COUNT]
    const Pattern* reshaped_twice


cdef bint counts_up(const Handle* axes) noexcept nogil:
    cdef int64_t index
    if axes.ndim != 1:
        return False
    for index in range(axes.count):
        if int_at(axes, index * axes.strides[0]) != index:
            return False
    return True


cdef void make_rules(Rules* rules) noexcept nogil:
    cdef Patterns* pool = &rules.pool
    pool.count = 0
    cdef const Pattern* x = named(pool, X)
    cdef const Pattern* one = number(pool, ONE)
    cdef const Pattern* zero = number(pool, ZERO)
    cdef const Pattern** identities = rules.identities
    identities[0] = made_by(pool, OP_KEEPS_ORDER | OP_CONVERTS, x, NULL, NULL)
    identities[1] = made_by(pool, OP_PERMUTES, x, constant_that(pool, counts_up), NULL)
    identities[2] = made_by(pool, OP_INVOLUTION, made_by(pool, SAME_OP, x, NULL, NULL), NULL, NULL)
    identities[3] = made_by(pool, OP_IGNORES_ONE, x, one, NULL)
    identities[4] = made_by(pool, OP_IGNORES_ZERO, x, zero, NULL)
    identities[5] = made_by(pool, OP_IGNORES_MINUS_ZERO, x, number(pool, MINUS_ZERO), NULL)
    identities[6] = made_by(pool, OP_SELECTS, NULL, x, x)
    identities[7] = made_by(pool, OP_SELECTS, one, x, NULL)
    identities[8] = made_by(pool, OP_SELECTS, zero, NULL, x)
    rules.reshaped_twice = made_by(
        pool, OP_RESHAPES, made_by(pool, OP_RESHAPES, x, NULL, NULL), NULL, NULL
    )


cdef bint has_type_of(const Graph* graph, const Node* node, int other) noexcept nogil:
    """Whether the node's result has the other value's dtype and shape at every run."""
    cdef const Value* result = output_of(graph, node, 0)
    cdef const Value* kept = value_at(graph, other)
    cdef int index
    if result.dtype != kept.dtype:
        return False
    if is_fully_known(result.shape) and same_knowledge(result.shape, kept.shape):
        return all_inputs_are_known(graph, node)
    if not node.op.flags & OP_ELEMENTWISE:
        return False
    if node.input_count == 1:
        return True
    for index in range(node.input_count):
        if node.inputs[index] == other:
            continue
        if not surely_broadcasts_to(input_of(graph, node, index).shape, kept.shape):
            return False
    return True


cdef bint all_inputs_are_known(const Graph* graph, const Node* node) noexcept nogil:
    """If not, the node may still have to refuse one when it runs."""
    cdef int index
    for index in range(node.input_count):
        if not is_fully_known(input_of(graph, node, index).shape):
            return False
    return True


cdef void bypass_if_idle(Graph* graph, Node* node) noexcept nogil:
    """For an op that passes its inputs through. It is idle unless it tells more of their shapes."""
    cdef PartialShape result
    cdef int index
    for index in range(node.output_count):
        result = output_of(graph, node, index).shape
        if not same_knowledge(result, input_of(graph, node, index).shape):
            return
    for index in range(node.output_count):
        replace_value(graph, node.outputs[index], node.inputs[index])
    remove_node(node)


cdef void skip_first_reshape(const Graph* graph, const Rules* rules, Node* node) noexcept nogil:
    cdef int64_t count = count_of(output_of(graph, node, 0).shape)
    cdef Match match
    if count > 0 and matches(graph, rules.reshaped_twice, node.outputs[0], &match):
        if count_of(value_at(graph, match.values[<int>X]).shape) == count:
            node.inputs[0] = match.values[<int>X]


cdef void apply_identities(Graph* graph, const Rules* rules, Node* node) noexcept nogil:
    cdef Match match
    cdef int rule
    for rule in range(IDENTITY_COUNT):
        if not matches(graph, rules.identities[rule], node.outputs[0], &match):
            continue
        if has_type_of(graph, node, match.values[<int>X]):
            replace_value(graph, node.outputs[0], match.values[<int>X])
            remove_node(node)
            return


cdef void simplify(Graph* graph) noexcept nogil:
    cdef Rules rules
    cdef Node* node
    cdef int position
    make_rules(&rules)
    for position in range(graph.nodes.count):
        node = graph.nodes.items[position]
        update_inputs(graph, node)
        if node.op.flags & OP_PASSES_THROUGH:
            bypass_if_idle(graph, node)
        elif is_pure(node) and node.output_count == 1:
            skip_first_reshape(graph, &rules, node)
            apply_identities(graph, &rules, node)
    finish_edits(graph)
