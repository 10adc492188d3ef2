# Writes a FunctionDef, a node at a time. Values are numbered as they are made. A name is made
# valid and distinct if it is not. Those that make values return the first, and all give -1 on
# failure.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.arena cimport Arena
from tfbuf_ext.core.base.names cimport Names
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.vector cimport Vector
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.proto.wire cimport Writer

cdef struct TracedValue:
    const char* name  # of its parameter or node
    const char* output  # or NULL for a parameter
    int index
    int dtype

# All zero is an empty one.
cdef struct Tracer:
    Writer signature
    Writer body
    Vector values  # TracedValue
    Vector stand_ins
    Names names
    Arena arena
    const char* last_effect  # the name of a node, or NULL
    int parameter_count
    int renamed
    bint is_stateful

cdef extern nogil:
    # `ndim`, and each of `dims`, may be -1 for unknown.
    int trace_parameter "tfbuf_trace_parameter"(
        Tracer* tracer, const char* name, int dtype, const int64_t* dims, int ndim,
        TF_Status* status
    ) noexcept
    # begin_call for a node, with valid values. If it succeeds, set attrs, and call trace_node and
    # end_call.
    int begin_node "tfbuf_begin_node"(
        Tracer* tracer, Call* call, const char* op, const int* inputs, int count, TF_Status* status
    ) noexcept
    # The nodes that have effects run in order, even if no result needs them.
    int trace_node "tfbuf_trace_node"(
        Tracer* tracer, const char* name, Call* call, const int* inputs, bint has_effects
    ) noexcept
    # Leaves the FunctionDef in tracer.body.bytes.
    int finish_trace "tfbuf_finish_trace"(
        Tracer* tracer, const char* name, const int* outputs, int count, TF_Status* status
    ) noexcept
    void clear_tracer "tfbuf_clear_tracer"(Tracer* tracer) noexcept
