from tfbuf_ext.core.attr cimport AttrValue
from tfbuf_ext.core.context cimport Context
from tfbuf_ext.core.handle cimport Handle
from tfbuf_ext.core.op cimport MAX_ATTRS, OpDef
from tfbuf_ext.core.status cimport TF_Status

cdef enum:
    INLINE_INPUTS = 8

cdef struct EagerOp "TFE_Op":
    const OpDef* definition
    Context* context
    char* device  # or NULL
    Handle** inputs  # owned
    int input_count
    int input_room
    int next_arg  # of the definition; -1 once a list is being added one tensor at a time
    TF_Status deferred  # from a setter that had no status
    Handle* inline_inputs[INLINE_INPUTS]
    AttrValue attrs[MAX_ATTRS]  # owned
