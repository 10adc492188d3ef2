"""`asarray`: the choice of import route."""

cimport numpy as cnp

from tfbuf_ext.copies cimport allow_copy, copy_flag
from tfbuf_ext.core.counters cimport COPY_DTYPE, COPY_REQUESTED, count_copy
from tfbuf_ext.core.handle cimport byte_size
from tfbuf_ext.dlpack cimport check_device
from tfbuf_ext.dtypes cimport dtype_code, dtype_object
from tfbuf_ext.hooks cimport hooks
from tfbuf_ext.literals cimport from_literal, is_literal
from tfbuf_ext.ndarray cimport from_ndarray
from tfbuf_ext.views cimport counted_copy

cnp.import_array()


cdef Tensor convert(object obj, int dtype, object copy):
    """`dtype` is 0 to keep the source's."""
    cdef Tensor tensor
    # Whatever the route, copy=True must come to exactly one copy.
    route_copy = None if copy is True and dtype != 0 else copy
    if cnp.PyArray_Check(obj):
        tensor = from_ndarray(<cnp.ndarray>obj, route_copy)
    elif isinstance(obj, Tensor):
        tensor = counted_copy(obj, COPY_REQUESTED, "copy=True") if route_copy is True else obj
    elif is_literal(obj):
        return from_literal(obj, dtype, copy)
    else:
        tensor = hooks.import_foreign(obj, route_copy)
    if dtype == 0:
        return tensor
    if dtype == tensor.handle.dtype:
        return counted_copy(tensor, COPY_REQUESTED, "copy=True") if copy is True else tensor
    allow_copy(f"the data is {tensor.dtype}, and {dtype_object(dtype)} was asked for", copy)
    tensor = hooks.cast(tensor, dtype_object(dtype))
    count_copy(COPY_DTYPE, byte_size(tensor.handle))
    return tensor


cpdef Tensor as_tensor(object obj):
    """`asarray` with no options, for the operands of ops."""
    return <Tensor>obj if isinstance(obj, Tensor) else convert(obj, 0, None)


def asarray(obj, /, *, dtype=None, device=None, copy=None):
    """Returns `obj` as a tensor, sharing its memory whenever that is possible.

    It takes the arrays of any framework, buffers, nested lists and scalars. A copy that cannot be
    avoided is counted in `stats()`; `copy=False` raises `errors.CopyError` instead, and
    `copy=True` always copies.
    """
    if dtype is None and device is None and copy is None:
        return from_ndarray(<cnp.ndarray>obj, None) if cnp.PyArray_Check(obj) else as_tensor(obj)
    cdef Tensor tensor = convert(obj, 0 if dtype is None else dtype_code(dtype), copy_flag(copy))
    check_device(tensor, device)
    return tensor
