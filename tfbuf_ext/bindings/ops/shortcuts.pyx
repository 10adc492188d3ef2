"""The commonest small cases of functions that are written in Python, with no further frame.

Each returns None for any other case, errors included, and the function then takes its long way.
"""

from libc.stdint cimport INT32_MAX, INT32_MIN, int64_t
from libc.string cimport memcpy, memset

from tfbuf_ext.bindings.base.dtypes cimport DType
from tfbuf_ext.bindings.base.status cimport checked
from tfbuf_ext.bindings.exchange.literals cimport scalar_tensor, vector_of
from tfbuf_ext.bindings.exchange.numpy_calls cimport PICKS_FROM_FIRST, run_numpy
from tfbuf_ext.bindings.ops.dispatch cimport Op, get_op
from tfbuf_ext.bindings.ops.interception cimport TAPE, interceptor
from tfbuf_ext.bindings.ops.views cimport unshared
from tfbuf_ext.bindings.tensor.tensor cimport wrap
from tfbuf_ext.core.base.observer cimport finish_op, start_op
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_BOOL, TF_DOUBLE, TF_FLOAT, TF_INT32, TF_INT64
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.dtype cimport is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport Handle, allocate_handle, byte_size, itemsize
from tfbuf_ext.core.tensor.strides cimport is_aligned

from operator import getitem

from numpy import ndarray

cdef enum:
    SMALL_RANK = 8
    SMALL_COUNT = 4096


cdef int read_small_shape(object shape, int64_t* dims) noexcept:
    """The rank, or -1."""
    cdef tuple sizes = <tuple>shape if type(shape) is tuple else (shape,)
    cdef int64_t count = 1
    cdef int axis
    if len(sizes) > SMALL_RANK:
        return -1
    for axis in range(len(sizes)):
        size = sizes[axis]
        if type(size) is not int or not 0 < size <= SMALL_COUNT:
            return -1
        dims[axis] = size
        count *= dims[axis]
        if count > SMALL_COUNT:
            return -1
    return len(sizes)


cdef void replicate(const Handle* element, Handle* target) noexcept:
    cdef size_t done = itemsize(target)
    cdef size_t total = byte_size(target)
    memcpy(target.data, element.data, done)
    while done < total:
        memcpy(target.data + done, target.data, min(done, total - done))
        done *= 2


def try_fill(shape, value, dtype, device):
    """For a Python number. With no `dtype` the result is float64. Tapes need not see a constant."""
    cdef int64_t dims[SMALL_RANK]
    cdef int ndim = read_small_shape(shape, dims)
    if ndim < 0 or interceptor(None, None) > TAPE or type(value) not in (int, float):
        return None
    if not (dtype is None or type(dtype) is DType):
        return None
    if not (device is None or (type(device) is str and device == "cpu")):
        return None
    cdef int code = TF_DOUBLE if dtype is None else (<DType>dtype).code
    if not is_plain_dtype(code):
        return None
    cdef Tensor element = None if type(value) is int and value == 0 else scalar_tensor(value, code)
    cdef int64_t started = start_op()
    cdef TF_Status status
    init_status(&status)
    cdef Handle* result = checked(allocate_handle(code, dims, ndim, &status), &status)
    if element is None:
        memset(result.data, 0, byte_size(result))
    else:
        replicate(element.handle, result)
    finish_op("Fill", started)
    return wrap(result)


cdef inline bint is_short_integer(object value) noexcept:
    return type(value) is int and INT32_MIN <= value <= INT32_MAX


def try_arange(start, stop, step):
    """For rising integers, as int64."""
    if not (is_short_integer(start) and is_short_integer(stop) and is_short_integer(step)):
        return None
    cdef int64_t first = start, end = stop, stride = step
    if stride <= 0 or not 0 < end - first <= SMALL_COUNT * stride:
        return None
    if interceptor(None, None) > TAPE:
        return None
    cdef int64_t count = (end - first + stride - 1) // stride
    cdef int64_t started = start_op()
    cdef TF_Status status
    init_status(&status)
    cdef Handle* result = checked(allocate_handle(TF_INT64, &count, 1, &status), &status)
    cdef int64_t index
    for index in range(count):
        (<int64_t*>result.data)[index] = first + index * stride
    finish_op("Range", started)
    return wrap(result)


cdef Tensor try_gather(Tensor x, object key):
    """For `x[key]` with one mask or array of signed positions, while nothing intercepts."""
    if type(key) is not Tensor or interceptor(x, <Tensor>key):
        return None
    cdef Tensor chosen = <Tensor>key
    if chosen.handle.ndim == 0 or chosen.handle.dtype not in (TF_BOOL, TF_INT32, TF_INT64):
        return None
    if chosen.handle.count > INT32_MAX:
        return None
    return unshared(pick("TfbufNumpyGather", getitem, (x, chosen), None))


cdef bint is_plain_source(object x, Tensor other_input, object axis) except -1:
    """Whether nothing intercepts, and NumPy's `take` and `repeat` can read `x` as it lies."""
    if type(x) is not Tensor or interceptor(<Tensor>x, other_input):
        return False
    cdef Handle* source = (<Tensor>x).handle
    if not (axis is None or (type(axis) is int and -source.ndim <= axis < source.ndim)):
        return False
    return (
        source.compact and 0 < source.count <= INT32_MAX and is_plain_dtype(source.dtype)
        and is_aligned(source.data, itemsize(source))
    )


def try_take(x, indices, axis):
    """For a compact tensor, and one of signed positions."""
    if type(indices) is not Tensor or not is_plain_source(x, indices, axis):
        return None
    cdef Handle* chosen = (<Tensor>indices).handle
    if chosen.dtype not in (TF_INT32, TF_INT64):
        return None
    if chosen.ndim == 0 or not 0 < chosen.count <= INT32_MAX:
        return None
    return pick("TfbufNumpyTake", ndarray.take, (x, indices), {"axis": axis})


cdef bint are_small_counts(Tensor counts) noexcept:
    cdef Handle* handle = counts.handle
    cdef int64_t index
    if handle.dtype != TF_INT64 or handle.ndim != 1:
        return False
    if handle.device.kind != HOST or not handle.compact or not is_aligned(handle.data, 8):
        return False
    for index in range(handle.count):
        if not 0 <= (<int64_t*>handle.data)[index] <= INT32_MAX:
            return False
    return handle.count > 1


def try_repeat(x, repeats, axis):
    """For a compact tensor, and counts that are too small for their total to overflow."""
    if not is_plain_source(x, repeats if type(repeats) is Tensor else None, axis):
        return None
    if is_short_integer(repeats) and repeats > 0:
        attrs = {"repeats": repeats, "axis": axis}
        return pick("TfbufNumpyRepeat", ndarray.repeat, (x,), attrs)
    if type(repeats) is Tensor and are_small_counts(repeats):
        return pick("TfbufNumpyRepeat", ndarray.repeat, (x, repeats), {"axis": axis})
    return None


def try_concat(arrays, axis):
    """For two or more tensors of one dtype."""
    if type(arrays) not in (list, tuple) or len(arrays) < 2 or type(axis) is not int:
        return None
    cdef tuple tensors = tuple(arrays)
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            return None
        if (<Tensor>tensor).handle.dtype != (<Tensor>tensors[0]).handle.dtype:
            return None
    if not 0 <= axis < (<Tensor>tensors[0]).handle.ndim:
        return None
    cdef Op op = get_op("ConcatV2")
    return unshared(op.apply(tensors + (scalar_tensor(axis, TF_INT64),), None))


cpdef Tensor try_reduce(
    str op_name, object x, object axis, object dtype, object keepdims, object out
):
    """For a float32 or float64 tensor, over all axes or one, with no options."""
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
    return get_op(op_name).apply_simple(<Tensor>x, vector_of(chosen, count))


cdef inline Tensor pick(str name, object function, tuple inputs, dict attrs):
    return run_numpy(name, function, inputs, attrs, PICKS_FROM_FIRST)[0]
