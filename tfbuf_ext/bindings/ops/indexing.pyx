"""Basic indexing: integers, slices, None and the ellipsis.

As in NumPy, an integer for every axis gives a copy of that element, and any other key a view.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.slice cimport PySlice_AdjustIndices, PySlice_Unpack
from cpython.weakref cimport PyWeakref_NewRef
from libc.stdint cimport int64_t
from libc.string cimport memcpy

cimport numpy as cnp

from tfbuf_ext.bindings.base.copies cimport plain_clone
from tfbuf_ext.bindings.base.status cimport checked
from tfbuf_ext.bindings.ops.dispatch cimport get_op
from tfbuf_ext.bindings.ops.interception cimport interceptor, notify
from tfbuf_ext.bindings.tensor.elements cimport as_element
from tfbuf_ext.bindings.tensor.tensor cimport note_sizes_read, wrap
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.dtype cimport is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport (
    Handle, Layout, allocate_handle, itemsize, layout_of, new_view
)

from tfbuf_ext.bindings.base.errors import BadIndex, BadType, BadValue, quoted

cnp.import_array()

cdef enum:
    SHORT_RANK = 8


cdef bint is_position(object entry) except -1:
    if type(entry) is int:
        return True
    if isinstance(entry, (bool, Tensor)) or cnp.PyArray_Check(entry):
        return False
    # Another framework's 0-d array may have __index__ and yet be a mask.
    return isinstance(entry, cnp.integer) or (PyIndex_Check(entry) and not hasattr(entry, "ndim"))


cdef int count_indexed_axes(tuple entries) except -2:
    """-1 if an entry is an array or a mask."""
    cdef int count = 0
    cdef int ellipses = 0
    for entry in entries:
        if type(entry) is slice or is_position(entry):
            count += 1
        elif entry is Ellipsis:
            ellipses += 1
        elif entry is not None:
            return -1
    if ellipses > 1:
        raise BadIndex("an index can have only one ellipsis")
    return count


cdef int64_t read_position(Tensor tensor, object entry, int axis) except -1:
    position = entry if type(entry) is int else entry.__index__()
    cdef int64_t size = tensor.handle.shape[axis]
    cdef int64_t index
    try:
        index = position
    except OverflowError:
        index = size
    if index < 0:
        index += size
    if not 0 <= index < size:
        note_sizes_read(tensor)
        raise BadIndex(
            f"index {quoted(position)} is out of bounds for axis {axis} with size {size}"
        )
    return index


cdef int read_slice(object entry, Py_ssize_t* start, Py_ssize_t* stop, Py_ssize_t* step) except -1:
    try:
        return PySlice_Unpack(entry, start, stop, step)
    except TypeError:
        bounds = quoted((entry.start, entry.stop, entry.step))
        raise BadType(f"the bounds of a slice must be integers or None, not {bounds}") from None
    except ValueError:
        raise BadValue("the step of a slice cannot be zero") from None


cdef Tensor slice_first_axis(const Handle* source, object entry):
    """The commonest key, without the walk over entries that the others need."""
    cdef Py_ssize_t start, stop, step
    cdef int64_t shape[SHORT_RANK]
    cdef int64_t strides[SHORT_RANK]
    cdef TF_Status status
    read_slice(entry, &start, &stop, &step)
    copy_axes(source, 0, source.ndim, shape, strides)
    shape[0] = PySlice_AdjustIndices(shape[0], &start, &stop, step)
    cdef Layout layout = layout_of(source)
    layout.shape = shape
    layout.strides = strides
    if shape[0] != 0 and source.count != 0:
        layout.data += start * strides[0] * itemsize(source)
    if shape[0] > 1:
        strides[0] *= step
    init_status(&status)
    return wrap(checked(new_view(&layout, source.storage, &status), &status))


cdef Tensor index_first_axis(Tensor tensor, object entry):
    """For a tensor in host memory that is not empty."""
    PyErr_CheckSignals()  # as in `apply_entries`
    cdef Handle* source = tensor.handle
    cdef Layout layout = layout_of(source)
    layout.data += read_position(tensor, entry, 0) * source.strides[0] * itemsize(source)
    layout.shape += 1
    layout.strides += 1
    layout.ndim -= 1
    if layout.ndim == 0:
        return as_element(copied_element(&layout, tensor))
    cdef TF_Status status
    init_status(&status)
    return wrap(checked(new_view(&layout, source.storage, &status), &status))


cdef inline Tensor element_at(Tensor tensor, tuple key):
    """For host memory and one entry for each axis. None unless each is an `int` within bounds."""
    cdef Layout layout = layout_of(tensor.handle)
    cdef int64_t offset = 0
    cdef int64_t index
    cdef int axis, overflowed
    for axis in range(layout.ndim):
        entry = key[axis]
        if type(entry) is not int:
            return None
        index = PyLong_AsLongLongAndOverflow(entry, &overflowed)
        if index < 0:
            index += layout.shape[axis]
        if overflowed or not 0 <= index < layout.shape[axis]:
            return None
        offset += index * layout.strides[axis]
    layout.data += offset * itemsize(tensor.handle)
    layout.ndim = 0
    PyErr_CheckSignals()  # as in `apply_entries`
    return as_element(copied_element(&layout, tensor))


cdef Tensor basic_index(Tensor tensor, object key):
    cdef Handle* source = tensor.handle
    if 0 < source.ndim <= SHORT_RANK and not interceptor(tensor, None):
        if type(key) is slice:
            return slice_first_axis(source, key)
        if type(key) is int and source.count > 0 and source.device.kind == HOST:
            return index_first_axis(tensor, key)
        if type(key) is tuple and len(<tuple>key) == source.ndim and source.device.kind == HOST:
            element = element_at(tensor, <tuple>key)
            if element is not None:
                return element
    return apply_entries(tensor, key, False)


def basic_view(Tensor tensor not None, key):
    """What `tensor[key] = value` writes to, or None for a key that holds an array or a mask."""
    return apply_entries(tensor, key, True)


def region_of(Tensor view not None):
    """Equal for two views just if they have the same elements in the same order."""
    cdef Handle* handle = view.handle
    cdef size_t size = handle.ndim * sizeof(int64_t)
    return <size_t>handle.data, (<char*>handle.shape)[:size], (<char*>handle.strides)[:size]


cdef Tensor copied_element(const Layout* layout, Tensor source):
    cdef TF_Status status
    cdef Tensor view, element
    init_status(&status)
    if not is_plain_dtype(layout.dtype):
        view = wrap(checked(new_view(layout, source.handle.storage, &status), &status))
        return wrap(plain_clone(view.handle))
    element = wrap(checked(allocate_handle(layout.dtype, layout.shape, 0, &status), &status))
    memcpy(element.handle.data, layout.data, itemsize(element.handle))
    return element


cdef Tensor apply_entries(Tensor tensor, object key, bint always_view):
    # Iteration comes here, and builtins such as sum() would not stop for Ctrl-C by themselves.
    PyErr_CheckSignals()
    cdef tuple entries = <tuple>key if isinstance(key, tuple) else (key,)
    cdef int indexed = count_indexed_axes(entries)
    if indexed < 0:
        return None
    cdef bint recording = interceptor(tensor, None)
    if recording:
        entries = tuple([frozen_entry(entry) for entry in entries])
    cdef Handle* source = tensor.handle
    if indexed > source.ndim:
        raise BadIndex(f"too many indices for a tensor of shape {tensor.shape}: {indexed}")
    if len(entries) > 2 * MAX_RANK:
        raise BadIndex(f"the result would pass the limit of rank {<int>MAX_RANK}")

    cdef int64_t shape[3 * MAX_RANK]
    cdef int64_t strides[3 * MAX_RANK]
    cdef int64_t offset = 0
    cdef int axis = 0
    cdef int ndim = 0
    cdef int skipped
    cdef bint empty = source.count == 0
    cdef Py_ssize_t start, stop, step
    for entry in entries:
        if type(entry) is slice:
            read_slice(entry, &start, &stop, &step)
            shape[ndim] = PySlice_AdjustIndices(source.shape[axis], &start, &stop, step)
            strides[ndim] = source.strides[axis] * (step if shape[ndim] > 1 else 1)
            offset += start * source.strides[axis]
            empty |= shape[ndim] == 0
            axis += 1
            ndim += 1
        elif entry is None:
            shape[ndim] = 1
            strides[ndim] = 0
            ndim += 1
        elif entry is Ellipsis:
            skipped = source.ndim - indexed
            copy_axes(source, axis, skipped, shape + ndim, strides + ndim)
            axis += skipped
            ndim += skipped
        else:
            offset += read_position(tensor, entry, axis) * source.strides[axis]
            axis += 1
    copy_axes(source, axis, source.ndim - axis, shape + ndim, strides + ndim)
    ndim += source.ndim - axis
    if ndim > MAX_RANK:
        raise BadIndex(f"the result would pass the limit of rank {<int>MAX_RANK}")

    cdef TF_Status status
    init_status(&status)
    cdef Layout layout = layout_of(source)
    layout.shape = shape
    layout.strides = strides
    layout.ndim = ndim
    if not empty:
        layout.data += offset * itemsize(source)
    cdef Tensor result
    # We can neither read nor write a device's memory, so its elements stay views.
    if ndim == 0 and len(entries) == indexed and source.device.kind == HOST and not always_view:
        result = copied_element(&layout, tensor)
        # `x[()]` is also how array libraries end a function whose result may be 0-d.
        if indexed > 0:
            as_element(result)
    else:
        result = wrap(checked(new_view(&layout, source.storage, &status), &status))
        if recording:
            result._origin = (PyWeakref_NewRef(tensor, None), entries)
    if recording:
        notify(get_op("TfbufIndex"), (tensor,), {"key": entries}, (result,))
    return result


cdef inline void copy_axes(
    const Handle* source, int first, int count, int64_t* shape, int64_t* strides
) noexcept:
    cdef int index
    for index in range(count):
        shape[index] = source.shape[first + index]
        strides[index] = source.strides[first + index]


cdef object frozen_entry(object entry):
    """In plain integers, which cannot change before a gradient rule reads them."""
    if type(entry) is slice:
        return slice(frozen_bound(entry.start), frozen_bound(entry.stop), frozen_bound(entry.step))
    return frozen_bound(entry)


cdef object frozen_bound(object bound):
    return PyNumber_Index(bound) if PyIndex_Check(bound) else bound
