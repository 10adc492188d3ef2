from tfbuf_ext.core.ops.op cimport OpDef

cdef extern nogil:
    void register_fused_op "tfbuf_register_fused_op"() noexcept
    # An untyped op whose payload is a Recipe. The built-in ops must have been defined.
    const OpDef* fused_op "tfbuf_fused_op"() noexcept
