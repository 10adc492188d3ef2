"""String tensors, to and from NumPy arrays of Python objects."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t

from tfbuf_ext.core.handle cimport allocate_handle
from tfbuf_ext.core.status cimport TF_Status, init_status
from tfbuf_ext.core.string_elements cimport string_at
from tfbuf_ext.core.tstring cimport TF_StringGetDataPointer, TF_StringGetSize, assign_string
from tfbuf_ext.core.types cimport TF_STRING, TF_TString
from tfbuf_ext.shapes cimport dims_tuple
from tfbuf_ext.status cimport checked, raise_status
from tfbuf_ext.tensor cimport wrap

import numpy as np

from tfbuf_ext.errors import BadType, BadValue

cnp.import_array()


cdef bytes encoded(object element):
    if isinstance(element, bytes):
        return bytes(element)
    if not isinstance(element, str):
        raise BadType(
            f"a string tensor holds bytes or str, not {type(element).__name__} ({element!r:.40})"
        )
    try:
        return element.encode("utf-8")
    except UnicodeEncodeError as error:
        raise BadValue(f"{element!r:.40} cannot be encoded as UTF-8: {error.reason}") from None


cdef Tensor strings_from_array(cnp.ndarray array):
    cdef TF_Status status
    init_status(&status)
    cdef Tensor tensor = wrap(
        checked(allocate_handle(TF_STRING, <int64_t*>array.shape, array.ndim, &status), &status)
    )
    cdef TF_TString* strings = <TF_TString*>tensor.handle.data
    cdef list elements = np.asarray(array).reshape(-1).tolist()
    cdef bytes text
    cdef int64_t index
    for index in range(tensor.handle.count):
        text = encoded(elements[index])
        if assign_string(strings + index, text, len(text), &status) < 0:
            raise_status(&status)
    return tensor


cdef cnp.ndarray strings_to_array(Handle* handle):
    array = np.empty(handle.count, dtype=object)
    cdef const TF_TString* string
    cdef int64_t index
    for index in range(handle.count):
        string = string_at(handle, index)
        array[index] = PyBytes_FromStringAndSize(
            TF_StringGetDataPointer(string), TF_StringGetSize(string)
        )
    return array.reshape(dims_tuple(handle.shape, handle.ndim, 1))


cdef size_t text_bytes(Handle* handle) noexcept:
    cdef size_t total = 0
    cdef int64_t index
    for index in range(handle.count):
        total += TF_StringGetSize(string_at(handle, index))
    return total
