from tfbuf_ext.core.graph.graph cimport Graph
from tfbuf_ext.core.proto.wire cimport Writer

cdef extern nogil:
    # Writes the graph as a FunctionDef of its name. The names of its inputs and nodes are made
    # valid and distinct if they are not. Its nodes must have specs, and name their callees in
    # attrs.
    int write_function "tfbuf_write_function"(const Graph* graph, Writer* writer) noexcept
