"""Exchange with NumPy arrays."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from cpython.ref cimport Py_INCREF, PyObject
from libc.stdint cimport int64_t

from tfbuf_ext.copies cimport allow_copy, exchange_clone
from tfbuf_ext.core.counters cimport (
    COPY_BYTE_ORDER, COPY_DTYPE, COPY_REQUESTED, COPY_STRIDED, COPY_STRINGS, CopyReason, count_copy
)
from tfbuf_ext.core.dlpack cimport (
    DLManagedTensor, DLManagedTensorVersioned, legacy_origin, versioned_origin
)
from tfbuf_ext.core.dtype cimport DTYPES
from tfbuf_ext.core.handle cimport (
    Handle, Layout, allocate_handle, byte_size, check_on_host, host_layout, itemsize, retain,
    wrap_storage
)
from tfbuf_ext.core.status cimport TF_Status, init_status
from tfbuf_ext.core.types cimport TF_STRING
from tfbuf_ext.dtypes cimport code_of_numpy, numpy_dtype
from tfbuf_ext.owner cimport wrap_object
from tfbuf_ext.sharing cimport export
from tfbuf_ext.status cimport checked, raise_status
from tfbuf_ext.strings cimport strings_from_array, strings_to_array, text_bytes
from tfbuf_ext.tensor cimport wrap
from tfbuf_ext.tracing cimport check_readable

import sys

import numpy as np

from tfbuf_ext.errors import BadType, BadValue

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    enum:
        NPY_MAXDIMS
    object new_array "PyArray_NewFromDescr"(
        void* subtype, cnp.dtype stolen_dtype, int ndim, cnp.npy_intp* shape,
        cnp.npy_intp* strides, void* data, int flags, void* like
    )
    int set_base "PyArray_SetBaseObject"(cnp.ndarray array, object stolen_base) except -1

cdef extern from "Python.h":
    bint PyMemoryView_Check(PyObject* obj)
    int trailing_zeros "__builtin_ctz"(unsigned int value)

cdef extern from *:
    """
    static inline PyObject* exporter_of(PyObject* view) {
        /* A released view no longer holds its exporter, and only the attribute says so. */
        PyObject* exporter = PyObject_GetAttrString(view, "obj");
        if (exporter == NULL) PyErr_Clear();
        Py_XDECREF(exporter);
        return exporter;
    }
    """
    PyObject* exporter_of(PyObject* view)


cdef PyObject* memory_owner(cnp.ndarray array) noexcept:
    """The object at the end of the array's chain of views, borrowed."""
    cdef PyObject* owner = <PyObject*>array
    cdef PyObject* below
    while True:
        if cnp.PyArray_Check(<object>owner):
            if cnp.PyArray_CHKFLAGS(<cnp.ndarray>owner, cnp.NPY_ARRAY_OWNDATA):
                return owner
            below = cnp.PyArray_BASE(<cnp.ndarray>owner)
        elif PyMemoryView_Check(owner):
            below = exporter_of(owner)
        else:
            return owner
        if below == NULL:
            return owner
        owner = below


cdef Handle* our_export(object owner) noexcept:
    """The handle behind `owner`, borrowed, if the memory came from us."""
    if isinstance(owner, Tensor):
        return (<Tensor>owner).handle
    # np.from_dlpack keeps the struct that it took in a capsule with one of these names.
    if PyCapsule_IsValid(owner, "numpy_dltensor_versioned"):
        return versioned_origin(
            <DLManagedTensorVersioned*>PyCapsule_GetPointer(owner, "numpy_dltensor_versioned")
        )
    if PyCapsule_IsValid(owner, "numpy_dltensor"):
        return legacy_origin(<DLManagedTensor*>PyCapsule_GetPointer(owner, "numpy_dltensor"))
    return NULL


cdef inline bint warns_on_write(cnp.ndarray array) noexcept:
    """The top flag, as on results of np.broadcast_arrays. NumPy's buffers call these read-only."""
    return cnp.PyArray_FLAGS(array) < 0


cdef Tensor share(cnp.ndarray array, int dtype):
    """None if the strides are not whole elements."""
    cdef int64_t strides[NPY_MAXDIMS]
    cdef int size = DTYPES[dtype].size
    cdef int axis
    for axis in range(array.ndim):
        if array.strides[axis] & (size - 1) and array.shape[axis] > 1:
            if cnp.PyArray_SIZE(array) > 0:
                return None
        strides[axis] = array.strides[axis] >> trailing_zeros(size)
    cdef Layout layout = host_layout(dtype, <int64_t*>array.shape, strides, array.ndim, array.data)
    layout.readonly = not cnp.PyArray_ISWRITEABLE(array) or warns_on_write(array)

    cdef Handle* origin = NULL
    if cnp.PyArray_BASE(array) != NULL:
        origin = our_export(<object>memory_owner(array))
    if origin == NULL:
        return wrap(wrap_object(&layout, array))
    cdef TF_Status status
    init_status(&status)
    layout.readonly |= origin.readonly
    return wrap(checked(wrap_storage(&layout, origin.storage, &status), &status))


cdef Tensor copy_with_numpy(cnp.ndarray array, int dtype):
    cdef TF_Status status
    init_status(&status)
    cdef Tensor tensor = wrap(
        checked(allocate_handle(dtype, <int64_t*>array.shape, array.ndim, &status), &status)
    )
    np.copyto(lend(tensor), array, casting="equiv")
    return tensor


cdef int refuse_masked(object array) except -1:
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(array, masked.MaskedArray):
        raise BadType("a tensor cannot keep a masked array's mask: pass array.filled(value)")
    return 0


cdef Tensor import_strings(cnp.ndarray array, object copy):
    if array.dtype.kind not in "OSUT":
        raise BadType(f"unsupported dtype {array.dtype!r}")
    allow_copy("NumPy's strings are laid out differently from a tensor's", copy)
    cdef Tensor tensor = strings_from_array(array)
    count_copy(COPY_STRINGS, text_bytes(tensor.handle))
    return tensor


cdef Tensor from_ndarray(cnp.ndarray array, object copy):
    if not cnp.PyArray_CheckExact(array):
        refuse_masked(array)
    cdef int dtype = code_of_numpy(array.descr)
    if dtype == 0:
        return import_strings(array, copy)
    cdef Tensor tensor
    cdef CopyReason reason = COPY_BYTE_ORDER
    if cnp.PyArray_ISNOTSWAPPED(array):
        tensor = share(array, dtype)
        if tensor is not None and copy is True:
            return wrap(exchange_clone(tensor.handle, COPY_REQUESTED, "copy=True", copy))
        if tensor is not None:
            return tensor
        reason = COPY_STRIDED
        allow_copy(f"strides {(<object>array).strides} are not whole elements", copy)
    else:
        allow_copy(f"dtype {array.dtype.str} has a foreign byte order", copy)
    tensor = copy_with_numpy(array, dtype)
    count_copy(reason, byte_size(tensor.handle))
    return tensor


cdef Tensor adopt(object result):
    """A tensor for what NumPy has just computed for us, and nobody else holds."""
    cdef cnp.ndarray array = result if cnp.PyArray_CheckExact(result) else np.asarray(result)
    cdef int dtype = code_of_numpy(array.descr)
    if dtype == 0 and array.dtype.kind in "OSUT":
        return strings_from_array(array)
    if dtype == 0:
        raise BadType(f"unsupported dtype {array.dtype!r}")
    cdef Tensor tensor = share(array, dtype) if cnp.PyArray_ISNOTSWAPPED(array) else None
    if tensor is None:
        return copy_with_numpy(array, dtype)
    if cnp.PyArray_Check(<object>memory_owner(array)):
        tensor.handle.storage.exposed = False
    return tensor


cdef int check_fits_numpy(Handle* handle) except -1:
    cdef TF_Status status
    init_status(&status)
    if check_on_host(handle, &status) < 0:
        raise_status(&status)
    if handle.ndim > NPY_MAXDIMS:
        raise BadValue(f"rank {handle.ndim} is more than NumPy's limit of {<int>NPY_MAXDIMS}")
    return 0


cdef object view_of(Tensor tensor, cnp.dtype dtype):
    cdef Handle* handle = tensor.handle
    cdef cnp.npy_intp strides[NPY_MAXDIMS]
    cdef int axis
    for axis in range(handle.ndim):
        strides[axis] = handle.strides[axis] * itemsize(handle)
    # NumPy takes NULL data, which an empty tensor may have, as a request to allocate.
    cdef void* data = <void*>handle if handle.data == NULL else <void*>handle.data
    Py_INCREF(dtype)
    array = new_array(
        <void*>cnp.ndarray, dtype, handle.ndim, <cnp.npy_intp*>handle.shape, strides, data,
        0 if handle.readonly else cnp.NPY_ARRAY_WRITEABLE, NULL
    )
    # A snapshot can move a saved value to other memory, so that one cannot stand for these bytes.
    cdef Tensor base = wrap(retain(handle)) if tensor.saved else tensor
    Py_INCREF(base)
    set_base(<cnp.ndarray>array, base)
    return array


cpdef object lend(Tensor tensor):
    """The elements for our own brief use: neither an export nor a counted copy."""
    check_readable(tensor)
    check_fits_numpy(tensor.handle)
    if tensor.handle.dtype == TF_STRING:
        return strings_to_array(tensor.handle)
    return view_of(tensor, numpy_dtype(tensor.handle.dtype))


cdef object to_ndarray(Tensor tensor, object copy):
    check_readable(tensor)
    check_fits_numpy(tensor.handle)
    if tensor.handle.dtype == TF_STRING:
        allow_copy("NumPy holds a tensor's strings as Python objects", copy)
        array = strings_to_array(tensor.handle)
        count_copy(COPY_STRINGS, text_bytes(tensor.handle))
        return array
    cdef cnp.dtype dtype = numpy_dtype(tensor.handle.dtype)
    if copy is True:
        tensor = wrap(exchange_clone(tensor.handle, COPY_REQUESTED, "copy=True", copy))
    export(tensor, True)
    return view_of(tensor, dtype)


cdef object to_ndarray_as(Tensor tensor, object dtype, object copy):
    """For `__array__`, whose dtype may be any of NumPy's."""
    if dtype is None or np.dtype(dtype) == numpy_dtype(tensor.handle.dtype):
        return to_ndarray(tensor, copy)
    allow_copy(f"the data is {tensor.dtype}, and {np.dtype(dtype)} was asked for", copy)
    array = lend(tensor).astype(dtype)
    count_copy(COPY_DTYPE, array.nbytes)
    return array


def adopt_array(result):
    return adopt(result)
