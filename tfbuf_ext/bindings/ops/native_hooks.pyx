"""Fills `native_hooks`, the table through which `Tensor` reaches the modules above it."""

from cpython.object cimport PyTypeObject
from cpython.type cimport PyType_Modified

from tfbuf_ext.bindings.exchange.c_pointers cimport tensor_to_c, tensor_to_handle
from tfbuf_ext.bindings.exchange.dlpack cimport check_device, to_capsule
from tfbuf_ext.bindings.exchange.exchange_table cimport table_capsule
from tfbuf_ext.bindings.exchange.memory cimport export_tensor_buffer, release_buffer
from tfbuf_ext.bindings.exchange.ndarray cimport to_ndarray, to_ndarray_as
from tfbuf_ext.bindings.ops.indexing cimport basic_index
from tfbuf_ext.bindings.ops.operators cimport matmul_operator, operator, unary_operator
from tfbuf_ext.bindings.ops.shortcuts cimport try_gather, try_reduce
from tfbuf_ext.bindings.ops.views cimport (
    bitcast, counted_copy, duplicate, identity, permuted, reshape_view
)
from tfbuf_ext.bindings.tensor.cycles cimport new_collectable, show_keeper
from tfbuf_ext.bindings.tensor.export_check cimport check_number
from tfbuf_ext.bindings.tensor.sharing cimport export
from tfbuf_ext.bindings.tensor.tensor cimport NativeHooks, Tensor, native_hooks
from tfbuf_ext.bindings.tensor.tracing cimport check_readable, current_tracer

# A `cpdef` function has a hidden last argument in C, so the table needs a wrapper for each.


cdef object call_current_tracer():
    return current_tracer()


cdef int call_check_readable(Tensor tensor) except -1:
    return check_readable(tensor)


cdef Tensor call_duplicate(Tensor tensor):
    return duplicate(tensor)


cdef Tensor call_reshape_view(Tensor tensor, object shape, object copy):
    return reshape_view(tensor, shape, copy)


cdef Tensor call_permuted(Tensor tensor, object axes):
    return permuted(tensor, axes)


cdef Tensor call_try_reduce(
    str op_name, object x, object axis, object dtype, object keepdims, object out
):
    return try_reduce(op_name, x, axis, dtype, keepdims, out)


cdef NativeHooks* table = &native_hooks
table.new_collectable = new_collectable
table.show_keeper = show_keeper
table.current_tracer = call_current_tracer
table.check_readable = call_check_readable
table.check_number = check_number
table.export = export
table.to_ndarray = to_ndarray
table.to_ndarray_as = to_ndarray_as
table.export_tensor_buffer = export_tensor_buffer
table.release_buffer = release_buffer
table.to_capsule = to_capsule
table.check_device = check_device
table.tensor_to_c = tensor_to_c
table.tensor_to_handle = tensor_to_handle
table.identity = identity
table.duplicate = call_duplicate
table.counted_copy = counted_copy
table.reshape_view = call_reshape_view
table.permuted = call_permuted
table.bitcast = bitcast
table.basic_index = basic_index
table.try_gather = try_gather
table.try_reduce = call_try_reduce
table.operator = operator
table.unary_operator = unary_operator
table.matmul_operator = matmul_operator

# DLPack's consumers look for this on the type, which takes no new attribute from Python.
(<dict>(<PyTypeObject*>Tensor).tp_dict)["__dlpack_c_exchange_api__"] = table_capsule()
PyType_Modified(Tensor)
