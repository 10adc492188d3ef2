"""The order of the passes."""

from tfbuf_ext.core.passes.common_subexpressions cimport merge_duplicates
from tfbuf_ext.core.passes.constant_folding cimport LARGEST_GROWTH, fold_constants
from tfbuf_ext.core.passes.dead_code cimport drop_unused_constants, remove_dead_code
from tfbuf_ext.core.passes.fusion cimport fuse
from tfbuf_ext.core.passes.simplification cimport simplify

cdef extern from *:
    """
    static const char* const PASS_NAMES[] = {
        "dead_code", "constant_folding", "simplification", "common_subexpressions", "fusion",
        "memory_plan"};
    """
    const char* PASS_NAMES[]


cdef const char* pass_name(int number) noexcept nogil:
    return PASS_NAMES[number]


cdef inline bint runs(Pass number, int skipped) noexcept nogil:
    return not (skipped >> number) & 1


cdef int optimise(Graph* graph, int skipped, TF_Status* status) noexcept nogil:
    if runs(DEAD_CODE, skipped) and remove_dead_code(graph, status) < 0:
        return -1
    if runs(CONSTANT_FOLDING, skipped) and fold_constants(graph, LARGEST_GROWTH, status) < 0:
        return -1
    if runs(SIMPLIFICATION, skipped):
        simplify(graph)
    if runs(COMMON_SUBEXPRESSIONS, skipped) and merge_duplicates(graph, status) < 0:
        return -1
    if runs(DEAD_CODE, skipped) and remove_dead_code(graph, status) < 0:
        return -1
    if runs(FUSION, skipped) and fuse(graph, status) < 0:
        return -1
    graph.frees_early = runs(MEMORY_PLAN, skipped)
    return drop_unused_constants(graph, status)
