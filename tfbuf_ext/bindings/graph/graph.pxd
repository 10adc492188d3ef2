from tfbuf_ext.core.base.lists cimport IntList
from tfbuf_ext.core.graph.graph cimport Graph as CoreGraph
from tfbuf_ext.core.ops.op cimport Call


cdef class Graph:
    cdef CoreGraph* core
    # The attrs of its Python ops, which its nodes borrow. Graphs that are made from it share this.
    cdef list payloads


# Consumes `core`.
cdef Graph wrap_graph(CoreGraph* core, list payloads)
# It borrows from an object that this appends to `memory`.
cdef IntList int_list(object items, list memory) except *
# Those that a caller would give: neither inferred from the inputs nor left at their defaults.
cdef dict given_attrs(const Call* call)
