# The way into the registry. Each of these first defines the built-in ops, if that is still to do.

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport OpDef

cdef extern nogil:
    # Adds an op from op_spec.pxd whose kernel is set. While this thread loads a plugin, the op is
    # only staged. Consumes the op, on failure too.
    int register_op "tfbuf_register_op"(OpDef* op, TF_Status* status) noexcept
    # A name that no op has gives NULL with no failure. Returns 0 or -1.
    int look_for_op "tfbuf_look_for_op"(
        const char* name, const OpDef** op, TF_Status* status
    ) noexcept
    # For a name that a user gave. NULL with UNKNOWN_NAME if there is no such op, or it is untyped.
    const OpDef* find_op "tfbuf_find_op"(const char* name, TF_Status* status) noexcept
    # Enumerates in order of registration: NULL gives the first, and the last gives NULL.
    const OpDef* next_op "tfbuf_next_op"(const OpDef* op) noexcept
