"""String tensors, to and from NumPy arrays of Python objects."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t

from tfbuf_ext.bindings.base.shapes cimport dims_tuple
from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.tensor.tensor cimport wrap
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport TF_STRING, TF_TString
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.handle cimport allocate_handle
from tfbuf_ext.core.tensor.string_elements cimport string_at
from tfbuf_ext.core.tensor.tstring cimport TF_StringGetDataPointer, TF_StringGetSize, assign_string

import numpy as np

from tfbuf_ext.bindings.base.errors import BadIndex, BadType, BadValue, quoted

cnp.import_array()


cdef bytes encoded(object element):
    if isinstance(element, bytes):
        return bytes(element)
    if not isinstance(element, str):
        raise BadType(
            f"a string tensor holds bytes or str, not {type(element).__name__} ({quoted(element)})"
        )
    try:
        return element.encode("utf-8")
    except UnicodeEncodeError as error:
        raise BadValue(f"{quoted(element)} cannot be encoded as UTF-8: {error.reason}") from None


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
    cdef int64_t index
    for index in range(handle.count):
        array[index] = as_bytes(string_at(handle, index))
    return array.reshape(dims_tuple(handle.shape, handle.ndim, 1))


cdef inline bytes as_bytes(const TF_TString* string):
    return PyBytes_FromStringAndSize(TF_StringGetDataPointer(string), TF_StringGetSize(string))


cdef TF_TString* checked_string(Handle* handle, int64_t position) except NULL:
    if handle.dtype != TF_STRING or handle.device.kind != HOST:
        raise BadType("needs a tensor of strings in host memory")
    if not 0 <= position < handle.count:
        raise BadIndex(f"there is no string {position} among {handle.count}")
    return <TF_TString*>string_at(handle, position)


def read_strings(Tensor tensor not None, list positions not None):
    """The elements at these row-major positions, as bytes."""
    return [as_bytes(checked_string(tensor.handle, position)) for position in positions]


def write_strings(Tensor tensor not None, list positions not None, list texts not None):
    """Assigns them in order. The caller must have called `begin_write`."""
    cdef TF_Status status
    cdef bytes text
    init_status(&status)
    for position, text in zip(positions, texts):
        if assign_string(checked_string(tensor.handle, position), text, len(text), &status) < 0:
            raise_status(&status)


cdef size_t text_bytes(Handle* handle) noexcept:
    cdef size_t total = 0
    cdef int64_t index
    for index in range(handle.count):
        total += TF_StringGetSize(string_at(handle, index))
    return total
