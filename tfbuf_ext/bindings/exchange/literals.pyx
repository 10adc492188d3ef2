"""Tensors from Python's scalars and nested sequences."""

from libc.stdint cimport INT64_MAX, INT64_MIN, UINT64_MAX, int32_t
from libc.string cimport memcpy

cimport numpy as cnp

from tfbuf_ext.bindings.base.copies cimport allow_copy
from tfbuf_ext.bindings.base.dtypes cimport dtype_code, dtype_object, numpy_dtype
from tfbuf_ext.bindings.base.hooks cimport hooks
from tfbuf_ext.bindings.base.shapes cimport read_dims
from tfbuf_ext.bindings.base.status cimport checked
from tfbuf_ext.bindings.exchange.numpy_calls cimport run_numpy
from tfbuf_ext.bindings.tensor.tensor cimport wrap
from tfbuf_ext.core.base.counters cimport COPY_SOURCE, count_copy
from tfbuf_ext.core.base.float_mode cimport double_to_float
from tfbuf_ext.core.base.latest_failure cimport discard_failure
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport (
    MAX_RANK, TF_BFLOAT16, TF_BOOL, TF_COMPLEX128, TF_COMPLEX64, TF_DOUBLE, TF_FLOAT, TF_INT32,
    TF_INT64, TF_STRING
)
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_QUANTIZED, is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport Handle, allocate_handle, byte_size, release

import numpy as np

from tfbuf_ext.bindings.base.errors import BadType, BadValue, OutOfMemory, quoted

cnp.import_array()

cdef extern from "Python.h":
    long long PyLong_AsLongLongAndOverflow(object value, int* overflowed)

# What a nested sequence holds besides integers.
cdef enum:
    HAS_STRINGS = 1
    HAS_ARRAYS = 2
    HAS_COMPLEX = 4
    HAS_FLOATS = 8

cdef enum:
    MANY_ELEMENTS = 1 << 24
    SHORT_ROW = 64

cdef int64_t EXACT_INTEGERS = 2**53  # as doubles

cdef struct Contents:
    int kinds
    int height  # how deeply the sequences are nested
    double count  # of elements; an empty sequence counts as one, since it too must be visited


cdef bint is_literal(object obj) except -1:
    return isinstance(obj, (list, tuple, int, float, complex, str, bytes, range, cnp.generic))


cdef Contents leaf_contents(object obj) except *:
    if type(obj) is float:
        return Contents(HAS_FLOATS, 0, 1)
    if isinstance(obj, (int, cnp.integer)):
        return Contents(0, 0, 1)
    if isinstance(obj, (complex, cnp.complexfloating)):
        return Contents(HAS_COMPLEX, 0, 1)
    if isinstance(obj, (str, bytes)):
        return Contents(HAS_STRINGS, 0, 1)
    if isinstance(obj, (float, cnp.generic)):
        return Contents(0 if type(obj) is np.bool_ else HAS_FLOATS, 0, 1)
    if isinstance(obj, range):
        return Contents(0, 0, max(1, min((obj.stop - obj.start) // obj.step, INT64_MAX)))
    if isinstance(obj, (Tensor, cnp.ndarray)):
        return Contents(HAS_ARRAYS, 0, max(1, obj.size))
    return Contents(HAS_ARRAYS, 0, 1)


cdef Contents contents_of(object obj, int depth, dict seen) except *:
    """A row may be shared, as in `[row] * 1000`. `seen` has those that are dear to visit again."""
    if not isinstance(obj, (list, tuple)):
        return leaf_contents(obj)
    cdef Contents part, found = Contents(0, 1, 0)
    if seen and id(obj) in seen:
        _, found.kinds, found.height, found.count = seen[id(obj)]
    if depth + found.height > MAX_RANK:
        raise BadValue("the sequence is nested too deeply, or holds itself")
    if found.count:
        return found
    cdef Py_ssize_t floats = 0, integers = 0
    for item in obj:
        if type(item) is float:
            floats += 1
        elif type(item) is int:
            integers += 1
        else:
            part = contents_of(item, depth + 1, seen)
            found.kinds |= part.kinds
            found.height = max(found.height, part.height + 1)
            found.count += part.count
    if floats:
        found.kinds |= HAS_FLOATS
    found.count = max(found.count + floats + integers, 1.0)
    if found.count > SHORT_ROW:
        seen[id(obj)] = (obj, found.kinds, found.height, found.count)
    return found


cdef int check_room(double count, int dtype) except -1:
    """NumPy visits every element before it allocates, which could take hours."""
    cdef TF_Status status
    cdef int64_t length = <int64_t>min(count, 2.0 ** 62)
    init_status(&status)
    cdef int stand_in = TF_DOUBLE if dtype == 0 or not is_plain_dtype(dtype) else dtype
    cdef Handle* trial = allocate_handle(stand_in, &length, 1, &status)
    if trial == NULL:
        discard_failure(&status)
        raise OutOfMemory(f"asarray: there is no room for a sequence of {count:.3g} elements")
    release(trial)
    return 0


def numbers_to_array(obj, dtype, int kinds):
    array = np.array(obj, dtype=dtype)
    if dtype is not None:
        return array
    if kinds & (HAS_FLOATS | HAS_COMPLEX):
        if array.dtype == object:  # for an integer of more than 64 bits
            return np.array(obj, np.complex128 if kinds & HAS_COMPLEX else np.float64)
    elif array.size and array.dtype.kind in "fO":
        return exact_integers(obj)
    return array


cdef object exact_integers(object obj):
    """NumPy rounds them to float64 if it takes some for int64 and others for uint64."""
    objects = np.array(obj, dtype=object)
    values = [int(value) for value in objects.ravel()]
    lowest, highest = min(values), max(values)
    if lowest >= 0 and highest <= UINT64_MAX:
        return np.array(values, np.uint64).reshape(objects.shape)
    if lowest >= INT64_MIN and highest <= INT64_MAX:
        return np.array(values, np.int64).reshape(objects.shape)
    raise OverflowError(
        f"integers from {quoted(lowest)} to {quoted(highest)} do not fit in 64 bits; ask for a "
        "floating dtype"
    )


def as_objects(obj):
    # As objects, since NumPy's own string types would drop trailing NULs.
    return np.array(obj, dtype=object)


cdef Tensor from_numbers(object obj, int dtype, int kinds=0):
    if dtype == TF_BFLOAT16:
        # This way needs no ml_dtypes.
        return hooks.cast(from_numbers(obj, TF_DOUBLE), dtype_object(dtype))
    options = {"obj": obj, "dtype": None if dtype == 0 else numpy_dtype(dtype), "kinds": kinds}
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
    cdef Contents contents = contents_of(obj, 0, {})
    cdef int found = contents.kinds
    if contents.count > MANY_ELEMENTS:
        check_room(contents.count, dtype)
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
    return from_numbers(obj, dtype, found)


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
        if not -EXACT_INTEGERS <= wide_int <= EXACT_INTEGERS:
            return from_numbers(value, dtype)
        wide_float = <double>wide_int
    elif type(value) is float:
        wide_float = value
    else:
        return from_numbers(value, dtype)
    if dtype == TF_DOUBLE:
        return small_tensor(dtype, NULL, 0, &wide_float)
    if dtype == TF_FLOAT:
        narrow_float = double_to_float(wide_float)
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
