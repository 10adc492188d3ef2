from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.graph cimport Graph

# Bit n of a set of passes stands for pass n.
cdef enum Pass:
    DEAD_CODE
    CONSTANT_FOLDING
    SIMPLIFICATION
    COMMON_SUBEXPRESSIONS
    FUSION
    MEMORY_PLAN
    PASS_COUNT

cdef extern nogil:
    # The name that users know it by.
    const char* pass_name "tfbuf_pass_name"(int number) noexcept
    # Runs all but the `skipped` ones, each in time linear in the graph's size. The graphs that this
    # one calls are left as they are. After a failure the graph can only be released.
    int optimise "tfbuf_optimise"(Graph* graph, int skipped, TF_Status* status) noexcept
