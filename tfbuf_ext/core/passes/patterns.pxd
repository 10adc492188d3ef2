# The pattern matcher that the passes share. A pattern describes a value by how it is made:
#
#     made_by(&pool, OP_IGNORES_ONE, named(&pool, 0), number(&pool, ONE), NULL)
#
# matches `x * 1` and `1 * x`, and leaves `x` in match.values[0].

from tfbuf_ext.core.graph.graph cimport Graph
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    MAX_OPERANDS = 3
    MAX_NAMES = 4
    POOL_SIZE = 64
    SAME_OP = -1  # in place of flags: the op of the pattern around this one

cdef enum Number:
    ONE  # or true
    ZERO  # or false
    MINUS_ZERO  # which for an integer is zero

cdef enum PatternKind:
    NAMED
    NUMBER
    CONSTANT
    MADE_BY

ctypedef bint (*ConstantTest)(const Handle* constant) noexcept nogil

cdef struct Pattern:
    PatternKind kind
    int detail  # the name, the Number, or the flags of which the op must have one
    ConstantTest test
    const Pattern* operands[MAX_OPERANDS]  # for the node's first inputs; NULL matches any

# Where patterns live. It must start with a count of 0, and have room for all that are made.
cdef struct Patterns:
    Pattern items[POOL_SIZE]
    int count

cdef struct Match:
    int values[MAX_NAMES]

cdef extern nogil:
    # The operands of a commutative op are tried in both orders.
    bint matches "tfbuf_matches"(
        const Graph* graph, const Pattern* pattern, int value, Match* match
    ) noexcept
    # Whether one element in memory stands for all.
    bint is_uniform "tfbuf_is_uniform"(const Handle* tensor) noexcept


cdef inline Pattern* new_pattern(Patterns* pool, PatternKind kind, int detail) noexcept nogil:
    cdef Pattern* pattern = &pool.items[pool.count]
    pool.count += 1
    pattern.kind = kind
    pattern.detail = detail
    return pattern


cdef inline const Pattern* named(Patterns* pool, int name) noexcept nogil:
    """Any value. Wherever a name is used again, the value must be the same."""
    return new_pattern(pool, NAMED, name)


cdef inline const Pattern* number(Patterns* pool, Number element) noexcept nogil:
    """A real constant whose elements are all exactly this."""
    return new_pattern(pool, NUMBER, element)


cdef inline const Pattern* constant_that(Patterns* pool, ConstantTest test) noexcept nogil:
    cdef Pattern* pattern = new_pattern(pool, CONSTANT, 0)
    pattern.test = test
    return pattern


cdef inline const Pattern* made_by(
    Patterns* pool, int flags, const Pattern* first, const Pattern* second, const Pattern* third
) noexcept nogil:
    """The only output of a node."""
    cdef Pattern* pattern = new_pattern(pool, MADE_BY, flags)
    pattern.operands[0] = first
    pattern.operands[1] = second
    pattern.operands[2] = third
    return pattern
