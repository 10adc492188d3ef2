"""The functions behind `tfbuf/python.h`, and behind the casters of `tfbuf/python.hpp`."""

from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

cimport numpy as cnp

from tfbuf_ext.bindings.base.dtypes cimport code_of_numpy
from tfbuf_ext.bindings.base.owner cimport release_object
from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.exchange.c_pointers cimport handle_for_c
from tfbuf_ext.bindings.exchange.convert cimport convert
from tfbuf_ext.bindings.exchange.dlpack cimport order_stream
from tfbuf_ext.bindings.exchange.literals cimport is_literal
from tfbuf_ext.bindings.exchange.ndarray cimport to_ndarray
from tfbuf_ext.bindings.tensor.export_check cimport check_export
from tfbuf_ext.bindings.tensor.freezing cimport live_freezes, thaw
from tfbuf_ext.bindings.tensor.sharing cimport export
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, is_readonly, wrap
from tfbuf_ext.bindings.tensor.tracing cimport tracer_count
from tfbuf_ext.core.base.latest_failure cimport take_latest_failure
from tfbuf_ext.core.base.status cimport BAD_VALUE, TF_Status, fail, init_status
from tfbuf_ext.core.base.types cimport TFBUF_Deallocator
from tfbuf_ext.core.tensor.dtype cimport DTYPES
from tfbuf_ext.core.tensor.handle cimport Handle, check_handle, retain
from tfbuf_ext.core.tensor.tensor cimport TF_DeleteTensor, TF_Tensor, check_tensor, tensor_over
from tfbuf_ext.core.tensor.views cimport readonly_view

from tfbuf_ext.bindings.base.errors import BadBuffer, BadType, BadValue, NotAnArray

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    bint is_plain_array "PyArray_CheckExact"(PyObject* obj)
    int trailing_zeros "__builtin_ctz"(unsigned int value)

cdef extern from "tfbuf/python.h":
    enum:
        TFBUF_READ, TFBUF_READ_NO_COPY, TFBUF_WRITE

    ctypedef struct TFBUF_PythonTable:
        size_t size
        TF_Tensor* (*tensor_from_python)(PyObject* array, int access) except NULL
        Handle* (*handle_from_python)(PyObject* array, int access) except NULL
        object (*tensor_to_python)(TF_Tensor* tensor)
        object (*handle_to_python)(Handle* handle)
        object (*handle_to_numpy)(Handle* handle)
        void* (*plain_array_data)(PyObject*, int, int, int, int64_t*, int64_t*) noexcept
        Handle* (*handle_from_argument)(PyObject* array, int access) except? NULL
        int (*refuse_argument)(const char* message) except -1
        TFBUF_Deallocator release_object


cdef Tensor borrow(PyObject* array, int access):
    if array == NULL:
        raise BadValue("the array is NULL")
    if access not in (TFBUF_READ, TFBUF_READ_NO_COPY, TFBUF_WRITE):
        raise BadValue(f"{access} is not a TFBUF_Access")
    cdef Tensor tensor = convert(<object>array, 0, None if access == TFBUF_READ else False)
    return for_extension(tensor, access)


cdef Tensor for_extension(Tensor tensor, int access):
    if access == TFBUF_WRITE and is_readonly(tensor):
        raise BadBuffer("the array is read-only, and the extension writes to it")
    check_export(tensor, "a C extension")
    if access == TFBUF_WRITE:
        thaw(tensor)
    return tensor


cdef TF_Tensor* tensor_from_python(PyObject* array, int access) except NULL:
    cdef TF_Status status
    init_status(&status)
    copy = None if access == TFBUF_READ else False
    cdef TF_Tensor* tensor = tensor_over(
        handle_for_c(borrow(array, access), copy, access != TFBUF_WRITE), &status
    )
    if tensor == NULL:
        raise_status(&status)
    return tensor


cdef Handle* handle_from_python(PyObject* array, int access) except NULL:
    return exported_handle(borrow(array, access), access)


cdef Handle* exported_handle(Tensor tensor, int access) except NULL:
    cdef TF_Status status
    init_status(&status)
    order_stream(tensor, None)
    cdef Handle* handle = export(tensor, access == TFBUF_WRITE)
    if access == TFBUF_WRITE:
        return retain(handle)
    return checked(readonly_view(handle, &status), &status)


cdef void* plain_array_data(
    PyObject* obj, int access, int dtype, int ndim, int64_t* shape, int64_t* strides
) noexcept:
    """The data of a NumPy array of this dtype and rank, if a reference is enough to keep it valid.

    Fills `shape` and `strides`. All the pointers are borrowed. For anything else it returns NULL,
    with no exception, and `handle_from_argument` must decide.
    """
    if not is_plain_array(obj) or tracer_count:
        return NULL
    cdef PyObject* base = cnp.PyArray_BASE(<cnp.ndarray>obj)
    if base != NULL and not (is_plain_array(base) and cnp.PyArray_BASE(<cnp.ndarray>base) == NULL):
        return NULL
    cdef int flags = cnp.PyArray_FLAGS(<cnp.ndarray>obj)
    # The top flag marks an array that warns when it is written, which counts as read-only.
    if access == TFBUF_WRITE and (live_freezes or flags < 0 or not flags & cnp.NPY_ARRAY_WRITEABLE):
        return NULL
    if (
        cnp.PyArray_NDIM(<cnp.ndarray>obj) != ndim
        or cnp.PyArray_TYPE(<cnp.ndarray>obj) > cnp.NPY_FLOAT16  # not one of NumPy's own
        or not cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>obj)
        or code_of_numpy(<cnp.dtype>cnp.PyArray_DESCR(<cnp.ndarray>obj)) != dtype
    ):
        return NULL
    cdef int size = DTYPES[dtype].size
    cdef int64_t byte_stride
    cdef int axis
    for axis in range(ndim):
        byte_stride = cnp.PyArray_STRIDES(<cnp.ndarray>obj)[axis]
        if byte_stride & (size - 1):
            return NULL
        shape[axis] = cnp.PyArray_DIMS(<cnp.ndarray>obj)[axis]
        strides[axis] = byte_stride >> trailing_zeros(size)
    return cnp.PyArray_DATA(<cnp.ndarray>obj)


cdef Handle* handle_from_argument(PyObject* array, int access) except? NULL:
    """An owned handle over the borrowed array, or NULL with no exception if it is not an array.

    Read-only memory is given as it is even for writing, so that the caster can say what it wanted.
    """
    cdef Tensor tensor
    if array == <PyObject*>None or is_literal(<object>array):
        return NULL
    try:
        tensor = convert(<object>array, 0, False)
    except NotAnArray:
        return NULL
    if is_readonly(tensor):
        access = TFBUF_READ_NO_COPY
    return exported_handle(for_extension(tensor, access), access)


cdef int refuse_argument(const char* message) except -1:
    raise BadType(message.decode())


cdef int refuse_null(const char* what) except -1:
    """Raises the failure that made a call return NULL."""
    cdef TF_Status status
    init_status(&status)
    cdef const char* reason
    cdef int fault = take_latest_failure(&reason)
    if fault == 0:
        fail(&status, BAD_VALUE, "the %s is NULL", what)
    else:
        # A copy, since `fail` overwrites the record before it has finished with a long message.
        text = <bytes>reason
        fail(&status, fault, "the %s is NULL, after this failure: %s", what, <const char*>text)
    return raise_status(&status)


cdef object handle_to_python(Handle* handle):
    cdef TF_Status status
    init_status(&status)
    if handle == NULL:
        refuse_null("tensor handle")
    if check_handle(handle, &status) < 0:
        raise_status(&status)
    handle.storage.exposed = True  # C may have kept a way to the bytes
    return wrap(handle)


cdef object tensor_to_python(TF_Tensor* tensor):
    cdef TF_Status status
    init_status(&status)
    if tensor == NULL:
        refuse_null("tensor")
    if check_tensor(tensor, &status) < 0:
        raise_status(&status)
    cdef Handle* handle = retain(tensor.view)
    TF_DeleteTensor(tensor)
    return handle_to_python(handle)


cdef object handle_to_numpy(Handle* handle):
    return to_ndarray(<Tensor>handle_to_python(handle), None)


cdef TFBUF_PythonTable table
table.size = sizeof(TFBUF_PythonTable)
table.tensor_from_python = tensor_from_python
table.handle_from_python = handle_from_python
table.tensor_to_python = tensor_to_python
table.handle_to_python = handle_to_python
table.handle_to_numpy = handle_to_numpy
table.plain_array_data = plain_array_data
table.handle_from_argument = handle_from_argument
table.refuse_argument = refuse_argument
table.release_object = release_object

capsule = PyCapsule_New(&table, "tfbuf._C_API", NULL)
