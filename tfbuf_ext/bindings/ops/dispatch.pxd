from tfbuf_ext.bindings.exchange.numpy_calls cimport Lending
from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.core.ops.op cimport OpDef
from tfbuf_ext.core.tensor.handle cimport Handle


cdef class Op:
    cdef readonly str name
    cdef const OpDef* definition
    cdef const OpDef* native  # the same, or NULL if `forward` computes the op
    cdef readonly object forward
    cdef readonly bint runs_numpy
    cdef Lending lending
    cdef readonly object shapes
    cdef readonly object sized_by
    cdef public object gradient
    cdef public object export_rule

    cdef Handle* run_simple(self, Handle** inputs, int count, Handle* destination) except NULL
    cdef tuple run_native(self, tuple inputs, dict attrs, Handle* destination)
    cdef tuple run(self, tuple inputs, dict attrs, Handle* destination)
    cdef Tensor apply_simple(self, Tensor x, Tensor y)
    cdef object apply(self, tuple inputs, dict attrs)


cpdef Op get_op(str name)
cpdef Tensor as_destination(object out)
