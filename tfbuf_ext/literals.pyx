"""Tensors from Python's scalars and nested sequences."""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

cimport numpy as cnp

from tfbuf_ext.copies cimport allow_copy
from tfbuf_ext.core.counters cimport COPY_SOURCE, count_copy
from tfbuf_ext.core.dtype cimport DTYPES, KIND_QUANTIZED
from tfbuf_ext.core.handle cimport Handle, allocate_handle, byte_size
from tfbuf_ext.core.status cimport TF_Status, init_status
from tfbuf_ext.core.types cimport (
    MAX_RANK, TF_BFLOAT16, TF_BOOL, TF_COMPLEX64, TF_COMPLEX128, TF_DOUBLE, TF_FLOAT, TF_INT32,
    TF_INT64, TF_STRING
)
from tfbuf_ext.dtypes cimport dtype_code, dtype_object, numpy_dtype
from tfbuf_ext.hooks cimport hooks
from tfbuf_ext.numpy_ops cimport run_numpy
from tfbuf_ext.shapes cimport read_dims
from tfbuf_ext.status cimport checked
from tfbuf_ext.tensor cimport wrap

import numpy as np

from tfbuf_ext.errors import BadType, BadValue

cnp.import_array()

cdef extern from "Python.h":
    long long PyLong_AsLongLongAndOverflow(object value, int* overflowed)

# What a nested sequence holds besides real numbers.
cdef enum:
    HAS_STRINGS = 1
    HAS_ARRAYS = 2
    HAS_COMPLEX = 4


cdef bint is_literal(object obj) except -1:
    return isinstance(obj, (list, tuple, int, float, complex, str, bytes, range, cnp.generic))


cdef int contents_of(object obj, int depth) except -1:
    cdef int found = 0
    if isinstance(obj, (int, float, range)):
        return 0
    if isinstance(obj, (complex, cnp.complexfloating)):
        return HAS_COMPLEX
    if isinstance(obj, (str, bytes)):
        return HAS_STRINGS
    if isinstance(obj, cnp.generic):
        return 0
    if not isinstance(obj, (list, tuple)):
        return HAS_ARRAYS
    if depth > MAX_RANK:
        raise BadValue("the sequence is nested too deeply, or holds itself")
    for item in obj:
        found |= contents_of(item, depth + 1)
    return found


def numbers_to_array(obj, dtype):
    array = np.array(obj, dtype=dtype)
    if array.dtype == object:
        raise OverflowError("an integer does not fit in 64 bits; ask for a floating dtype")
    return array


def as_objects(obj):
    # As objects, since NumPy's own string types would drop trailing NULs.
    return np.array(obj, dtype=object)


cdef Tensor from_numbers(object obj, int dtype):
    if dtype == TF_BFLOAT16:
        # This way needs no ml_dtypes.
        return hooks.cast(from_numbers(obj, TF_DOUBLE), dtype_object(dtype))
    options = {"obj": obj, "dtype": None if dtype == 0 else numpy_dtype(dtype)}
    cdef Tensor tensor = run_numpy("asarray", numbers_to_array, (), options)[0]
    if DTYPES[dtype].kind == KIND_QUANTIZED:  # which NumPy has made as plain integers
        tensor.handle.dtype = dtype
    return tensor


cdef Tensor from_literal(object obj, int dtype, object copy):
    """Values that Python holds one by one are no exchange, so only arrays among them count."""
    cdef Tensor tensor
    cdef int overflowed = 0
    if copy is False:
        allow_copy(f"a {type(obj).__name__} has no block of elements to share", copy)
    cdef int found = contents_of(obj, 0)
    if found & HAS_COMPLEX and dtype not in (0, TF_BOOL, TF_COMPLEX64, TF_COMPLEX128):
        raise BadType(f"cannot convert complex numbers to {dtype_object(dtype)}: take real() first")
    if found & HAS_ARRAYS:
        allow_copy("the arrays in a sequence must be stacked into one block", copy)
        tensor = hooks.stack_nested(obj, None if dtype == 0 else dtype_object(dtype))
        count_copy(COPY_SOURCE, byte_size(tensor.handle))
        return tensor
    if found & HAS_STRINGS or dtype == TF_STRING:
        if dtype != 0 and dtype != TF_STRING:
            raise BadType(
                f"strings cannot be read as {dtype_object(dtype)}; for raw bytes, use from_buffer"
            )
        return run_numpy("asarray", as_objects, (), {"obj": obj})[0]
    if dtype == 0 and type(obj) is float:
        dtype = TF_DOUBLE
    elif dtype == 0 and type(obj) is bool:
        dtype = TF_BOOL
    elif dtype == 0 and type(obj) is int:
        PyLong_AsLongLongAndOverflow(obj, &overflowed)
        dtype = 0 if overflowed else TF_INT64
    if dtype != 0 and type(obj) in (bool, int, float):
        return scalar_tensor(obj, dtype)
    return from_numbers(obj, dtype)


cdef inline Tensor small_tensor(int dtype, const int64_t* shape, int ndim, const void* values):
    cdef TF_Status status
    init_status(&status)
    cdef Handle* handle = checked(allocate_handle(dtype, shape, ndim, &status), &status)
    memcpy(handle.data, values, byte_size(handle))
    return wrap(handle)


cdef Tensor scalar_tensor(object value, int dtype):
    """For a Python number. One that the dtype cannot hold raises OverflowError."""
    cdef double wide_float
    cdef float narrow_float
    cdef int64_t wide_int
    cdef int32_t narrow_int
    cdef int overflowed = 0
    cdef char flag
    if type(value) is int or type(value) is bool:
        wide_int = PyLong_AsLongLongAndOverflow(value, &overflowed)
        narrow_int = <int32_t>wide_int
        if overflowed:
            return from_numbers(value, dtype)
        if dtype == TF_INT64:
            return small_tensor(dtype, NULL, 0, &wide_int)
        if dtype == TF_INT32 and narrow_int == wide_int:
            return small_tensor(dtype, NULL, 0, &narrow_int)
        if dtype == TF_BOOL:
            flag = wide_int != 0
            return small_tensor(dtype, NULL, 0, &flag)
        wide_float = <double>wide_int
    elif type(value) is float:
        wide_float = value
    else:
        return from_numbers(value, dtype)
    if dtype == TF_DOUBLE:
        return small_tensor(dtype, NULL, 0, &wide_float)
    if dtype == TF_FLOAT:
        narrow_float = <float>wide_float
        return small_tensor(dtype, NULL, 0, &narrow_float)
    return from_numbers(value, dtype)


cdef Tensor vector_of(const int64_t* values, int count):
    cdef int64_t length = count
    return small_tensor(TF_INT64, &length, 1, values)


def int_vector(values):
    """A shape or a list of axes, as the int64 input that TensorFlow's ops take."""
    cdef int64_t dims[MAX_RANK]
    return vector_of(dims, read_dims(values, dims, "axes or shape"))


def scalar(value, dtype):
    return scalar_tensor(value, dtype_code(dtype))


def allocate(shape, dtype):
    """Aligned memory: uninitialised numbers, or empty strings."""
    cdef int64_t dims[MAX_RANK]
    cdef TF_Status status
    init_status(&status)
    cdef int ndim = read_dims(shape, dims, "shape")
    return wrap(checked(allocate_handle(dtype_code(dtype), dims, ndim, &status), &status))
