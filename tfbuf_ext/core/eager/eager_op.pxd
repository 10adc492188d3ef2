from tfbuf_ext.core.base.status cimport TF_Status, check_given, clear_status
from tfbuf_ext.core.eager.context cimport Context
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.op cimport INLINE_ATTRS, OpDef
from tfbuf_ext.core.tensor.handle cimport Handle, release

cdef enum:
    INLINE_INPUTS = 8

cdef struct EagerOp "TFE_Op":
    const OpDef* definition  # from find_definition
    Context* context
    AttrValue* attrs  # owned
    char* device  # or NULL
    Handle** inputs  # owned
    int input_count
    int input_room
    int next_arg  # of the definition; -1 once a list is being added one tensor at a time
    TF_Status deferred  # from a setter that had no status
    Handle* inline_inputs[INLINE_INPUTS]
    AttrValue inline_attrs[INLINE_ATTRS]


cdef inline void drop_inputs(EagerOp* op) noexcept nogil:
    cdef Handle** inputs = op.inputs
    cdef int count = op.input_count
    cdef int index
    op.input_count = 0
    op.next_arg = 0
    for index in range(count):
        release(inputs[index])


cdef inline int check_op(const EagerOp* op, TF_Status* status) noexcept nogil:
    clear_status(status)
    return check_given(op, "the op", status)
