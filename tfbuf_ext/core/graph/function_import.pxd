from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.function_def cimport Function
from tfbuf_ext.core.graph.graph cimport Graph

# How an import finds the functions that its nodes name. Both return what they find borrowed.
cdef struct Callees:
    void* owner
    # NULL if there is none.
    const Function* (*function_named)(void* owner, const char* name) noexcept nogil
    # NULL with the status set.
    Graph* (*graph_named)(void* owner, const char* name, TF_Status* status) noexcept nogil

cdef extern nogil:
    # Looks the function's ops up, and checks its nodes against them. Returns one reference, or
    # NULL.
    Graph* import_function "tfbuf_import_function"(
        const Function* function, Callees callees, TF_Status* status
    ) noexcept
