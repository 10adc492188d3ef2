from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport OpDef

cdef extern nogil:
    # Each of the three holds specs in TensorFlow's language, separated by ";". Returns an owned
    # definition that has no kernel yet, or NULL.
    OpDef* parse_op "tfbuf_parse_op"(
        const char* name, const char* inputs, const char* outputs, const char* attrs,
        TF_Status* status
    ) noexcept
    # The same for an op with OP_UNTYPED, which has no specs.
    OpDef* new_untyped_op "tfbuf_new_untyped_op"(const char* name, TF_Status* status) noexcept
    # For one that was never registered.
    void free_op "tfbuf_free_op"(OpDef* op) noexcept
