# The ops of a context's functions, for TFE_GetExecutedOpNames. All zero is an empty list.

from tfbuf_ext.core.base.names cimport Names
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.vector cimport Vector
from tfbuf_ext.core.graph.graph cimport Graph
from tfbuf_ext.core.proto.wire cimport Writer

cdef struct ExecutedOps:
    Names places  # in `ops`
    Vector ops

cdef extern nogil:
    # Makes a place for each op of a new graph, so that mark_executed_ops cannot fail.
    int list_ops "tfbuf_list_ops"(
        ExecutedOps* executed, const Graph* graph, TF_Status* status
    ) noexcept
    # For a graph that has been listed, and has run to its end.
    void mark_executed_ops "tfbuf_mark_executed_ops"(
        ExecutedOps* executed, const Graph* graph
    ) noexcept
    # The names of the marked ones, with commas between.
    void write_marked_ops "tfbuf_write_marked_ops"(
        const ExecutedOps* executed, Writer* writer
    ) noexcept
    void clear_executed_ops "tfbuf_clear_executed_ops"(ExecutedOps* executed) noexcept
