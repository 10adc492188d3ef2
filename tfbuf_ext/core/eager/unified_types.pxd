from libc.stdint cimport int64_t, uint64_t

from tfbuf_ext.core.eager.context cimport Context
from tfbuf_ext.core.graph.graph cimport Graph

# Its ops and symbols hold references, so that using one late is an error and not a crash.
cdef struct Execution "TF_ExecutionContext":
    int64_t references
    Context* eager  # or NULL when tracing
    Graph* graph  # when tracing, until it is finalised or deleted
    bint is_deleted

# An eager abstract tensor is a Handle, which begins with a tag too.
cdef struct Symbol "TF_AbstractTensor":
    uint64_t tag
    Execution* execution
    int value
