"""The hot path of reductions, with no frame. `tfbuf/ops/reductions.py` has the general one."""

from libc.stdint cimport int64_t

from tfbuf_ext.core.handle cimport Handle
from tfbuf_ext.core.types cimport MAX_RANK, TF_DOUBLE, TF_FLOAT
from tfbuf_ext.dispatch cimport Op, get_op, notify, recorder_count
from tfbuf_ext.literals cimport vector_of
from tfbuf_ext.tensor cimport wrap


cpdef Tensor try_reduce(
    str op_name, object x, object axis, object dtype, object keepdims, object out
):
    """None unless this is a float32 or float64 tensor, over all axes or one, with no options."""
    if not isinstance(x, Tensor) or dtype is not None or keepdims is not False or out is not None:
        return None
    cdef Handle* source = (<Tensor>x).handle
    if source.dtype != TF_FLOAT and source.dtype != TF_DOUBLE:
        return None
    cdef int64_t chosen[MAX_RANK]
    cdef int count = 1
    cdef int index
    if axis is None:
        count = source.ndim
        for index in range(count):
            chosen[index] = index
    elif type(axis) is int and -source.ndim <= axis < source.ndim:
        chosen[0] = axis
    else:
        return None
    cdef Op op = get_op(op_name)
    cdef Tensor axes = vector_of(chosen, count)
    cdef Handle* inputs[2]
    inputs[0] = source
    inputs[1] = axes.handle
    cdef Tensor result = wrap(op.run_simple(inputs, 2, NULL))
    if recorder_count or (<Tensor>x)._symbol is not None:
        notify(op, (x, axes), None, (result,))
    return result
