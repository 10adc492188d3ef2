from tfbuf_ext.core.ops.op cimport Call

# Where the attrs of Const, If and PartitionedCall lie.
cdef enum:
    CONST_VALUE = 0
    CONST_DTYPE = 1
    RESULT_DTYPES = 0
    FIRST_CALLEE = 1

cdef extern nogil:
    # Refuses a Const whose two attrs disagree.
    int check_constant "tfbuf_check_constant"(const Call* call) noexcept
    void register_graph_ops "tfbuf_register_graph_ops"() noexcept
