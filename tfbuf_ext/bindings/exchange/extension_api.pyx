"""The functions behind `tfbuf/python.h`."""

from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport PyObject

from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.exchange.c_pointers cimport handle_for_c
from tfbuf_ext.bindings.exchange.convert cimport convert
from tfbuf_ext.bindings.exchange.dlpack cimport order_stream
from tfbuf_ext.bindings.tensor.export_check cimport check_export
from tfbuf_ext.bindings.tensor.freezing cimport thaw
from tfbuf_ext.bindings.tensor.sharing cimport export
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, is_readonly, wrap
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.tensor.handle cimport Handle, check_handle, retain
from tfbuf_ext.core.tensor.tensor cimport TF_DeleteTensor, TF_Tensor, check_tensor, tensor_over
from tfbuf_ext.core.tensor.views cimport readonly_view

from tfbuf_ext.bindings.base.errors import BadBuffer, BadValue

cdef extern from "tfbuf/python.h":
    enum:
        TFBUF_READ, TFBUF_READ_NO_COPY, TFBUF_WRITE

    ctypedef struct TFBUF_PythonTable:
        size_t size
        TF_Tensor* (*tensor_from_python)(PyObject* array, int access) except NULL
        Handle* (*handle_from_python)(PyObject* array, int access) except NULL
        object (*tensor_to_python)(TF_Tensor* tensor)
        object (*handle_to_python)(Handle* handle)


cdef Tensor borrow(PyObject* array, int access):
    if array == NULL:
        raise BadValue("the array is NULL")
    if access not in (TFBUF_READ, TFBUF_READ_NO_COPY, TFBUF_WRITE):
        raise BadValue(f"{access} is not a TFBUF_Access")
    cdef Tensor tensor = convert(<object>array, 0, None if access == TFBUF_READ else False)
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
    cdef TF_Status status
    init_status(&status)
    cdef Tensor tensor = borrow(array, access)
    order_stream(tensor, None)
    cdef Handle* handle = export(tensor, access == TFBUF_WRITE)
    if access == TFBUF_WRITE:
        return retain(handle)
    return checked(readonly_view(handle, &status), &status)


cdef object handle_to_python(Handle* handle):
    cdef TF_Status status
    init_status(&status)
    if check_handle(handle, &status) < 0:
        raise_status(&status)
    handle.storage.exposed = True  # C may have kept a way to the bytes
    return wrap(handle)


cdef object tensor_to_python(TF_Tensor* tensor):
    cdef TF_Status status
    init_status(&status)
    if check_tensor(tensor, &status) < 0:
        raise_status(&status)
    cdef Handle* handle = retain(tensor.view)
    TF_DeleteTensor(tensor)
    return handle_to_python(handle)


cdef TFBUF_PythonTable table
table.size = sizeof(TFBUF_PythonTable)
table.tensor_from_python = tensor_from_python
table.handle_from_python = handle_from_python
table.tensor_to_python = tensor_to_python
table.handle_to_python = handle_to_python

capsule = PyCapsule_New(&table, "tfbuf._C_API", NULL)
