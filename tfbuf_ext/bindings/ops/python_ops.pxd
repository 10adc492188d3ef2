from tfbuf_ext.bindings.ops.dispatch cimport Op
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport Call, OpDef

cdef Op op_of(const OpDef* definition)
cdef tuple inputs_of(const Call* call)
cdef int set_outputs(Call* call, tuple results) except -1
# An exception cannot pass through the core. This keeps it, and returns a failure in its place.
cdef int hold_exception(object error, TF_Status* status) noexcept
cdef void forget_exception() noexcept
# Raises the exception that was held, if the failure stands for one, and otherwise the failure.
cdef int raise_failure(TF_Status* status) except -1
