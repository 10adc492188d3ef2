# The ops that only a function's nodes may have. The compiler knows them, so most have no kernel.

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport OpDef

# An op's variant. Those of the registry have a kernel instead.
cdef enum GraphOp:
    GRAPH_CONST
    GRAPH_NO_OP
    GRAPH_IF
    GRAPH_CALL
    GRAPH_ENSURE_SHAPE

# Where their attrs lie.
cdef enum:
    CONST_VALUE = 0
    CONST_DTYPE = 1
    ENSURED_SHAPE = 0
    RESULT_DTYPES = 0
    FIRST_CALLEE = 1

cdef extern nogil:
    # One of these, or else find_op.
    const OpDef* find_node_op "tfbuf_find_node_op"(const char* name, TF_Status* status) noexcept
