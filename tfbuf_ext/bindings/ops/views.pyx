"""Views and plain copies. They skip the registry, but recorders see them as the matching op."""

from libc.stdint cimport int64_t

from tfbuf_ext.bindings.base.copies cimport allow_copy, copy_flag, plain_clone
from tfbuf_ext.bindings.base.dtypes cimport dtype_object
from tfbuf_ext.bindings.base.shapes cimport read_dims
from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.exchange.literals cimport vector_of
from tfbuf_ext.bindings.ops.dispatch cimport get_op
from tfbuf_ext.bindings.ops.interception cimport interceptor, notify
from tfbuf_ext.bindings.tensor.tensor cimport note_sizes_read, wrap
from tfbuf_ext.core.base.counters cimport COPY_REQUESTED, COPY_STRIDED, count_copy
from tfbuf_ext.core.base.observer cimport finish_op, start_op
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.tensor.handle cimport Handle, byte_size
from tfbuf_ext.core.tensor.views cimport (
    bitcast_view, broadcast_view, check_bitcast, reshaped_strides, resolve_shape, restride,
    transpose_view
)


cdef Tensor identity(Tensor tensor):
    """A new tensor over the same memory, which a tape can follow."""
    return get_op("Identity").apply((tensor,), None)


cdef inline Tensor reported_copy(Tensor source, Tensor copy):
    if interceptor(source, None):
        notify(get_op("TfbufCopy"), (source,), None, (copy,))
    return copy


cpdef Tensor duplicate(Tensor tensor):
    """A compact, writable copy that is the work of an op, and so is not counted."""
    cdef int64_t started = start_op()
    cdef Tensor result = wrap(plain_clone(tensor.handle))
    finish_op("TfbufCopy", started)
    return reported_copy(tensor, result)


cdef Tensor counted_copy(Tensor tensor, CopyReason reason, str why):
    allow_copy(why, None)
    cdef Tensor result = reported_copy(tensor, wrap(plain_clone(tensor.handle)))
    count_copy(reason, byte_size(result.handle))
    return result


cpdef Tensor unshared(Tensor tensor):
    """For the result of an op that may have returned a view where new memory is promised."""
    cdef Handle* handle = tensor.handle
    if handle.compact and not handle.readonly and not handle.storage.exposed:
        if handle.storage.live_views == 1 and not (tensor.saved or tensor.variable):
            return tensor
    return duplicate(tensor)


cdef Tensor reported(
    Handle* view, str op_name, Tensor source, const int64_t* argument, int length
):
    cdef Tensor result = wrap(view)
    if interceptor(source, None):
        notify(get_op(op_name), (source, vector_of(argument, length)), None, (result,))
    return result


cdef Tensor reshape(Tensor tensor, object shape, object copy, bint counted):
    cdef int64_t dims[MAX_RANK]
    cdef int64_t strides[MAX_RANK]
    cdef TF_Status status
    init_status(&status)
    cdef int ndim = read_dims(shape, dims, "reshape")
    note_sizes_read(tensor)
    if resolve_shape(tensor.handle, dims, ndim, &status) < 0:
        raise_status(&status)
    if copy is True:
        tensor = counted_copy(tensor, COPY_REQUESTED, "copy=True")
    if not reshaped_strides(tensor.handle, dims, ndim, strides):
        if counted:
            why = f"shape {tensor.shape} with strides {tensor.strides} has no view of shape {shape}"
            allow_copy(why, copy)
            tensor = counted_copy(tensor, COPY_STRIDED, why)
        else:
            tensor = duplicate(tensor)
        reshaped_strides(tensor.handle, dims, ndim, strides)
    cdef Handle* view = checked(restride(tensor.handle, dims, strides, ndim, &status), &status)
    return reported(view, "Reshape", tensor, dims, ndim)


cpdef Tensor reshape_view(Tensor tensor, object shape, object copy):
    """The user asked for a view, so a copy is counted."""
    return reshape(tensor, shape, copy_flag(copy), True)


def reshaped(Tensor tensor not None, shape):
    """For use inside ops and gradient rules, where a copy is not counted."""
    return reshape(tensor, shape, None, False)


cpdef Tensor permuted(Tensor tensor, object axes):
    cdef int64_t order[MAX_RANK]
    cdef TF_Status status
    cdef int axis
    init_status(&status)
    cdef int count = read_dims(axes, order, "axes")
    cdef Handle* view = checked(transpose_view(tensor.handle, order, count, &status), &status)
    for axis in range(count):
        order[axis] = (order[axis] + count) % count
    return reported(view, "Transpose", tensor, order, count)


def broadcast(Tensor tensor not None, shape):
    cdef int64_t dims[MAX_RANK]
    cdef TF_Status status
    init_status(&status)
    cdef int ndim = read_dims(shape, dims, "broadcast_to")
    note_sizes_read(tensor)
    cdef Handle* view = checked(broadcast_view(tensor.handle, dims, ndim, &status), &status)
    return reported(view, "BroadcastTo", tensor, dims, ndim)


cdef Tensor bitcast(Tensor tensor, int dtype):
    cdef TF_Status status
    init_status(&status)
    note_sizes_read(tensor)
    cdef int needs_copy = check_bitcast(tensor.handle, dtype, &status)
    if needs_copy < 0:
        raise_status(&status)
    if needs_copy:
        why = f"strides {tensor.strides} do not hold whole {dtype_object(dtype)} elements"
        tensor = counted_copy(tensor, COPY_STRIDED, why)
    cdef Tensor result = wrap(checked(bitcast_view(tensor.handle, dtype, &status), &status))
    if interceptor(tensor, None):
        notify(get_op("Bitcast"), (tensor,), {"type": dtype_object(dtype)}, (result,))
    return result
