"""Basic indexing: integers, slices, None and the ellipsis, which give views."""

from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.slice cimport PySlice_AdjustIndices, PySlice_Unpack
from cpython.weakref cimport PyWeakref_NewRef
from libc.stdint cimport int64_t

cimport numpy as cnp

from tfbuf_ext.core.handle cimport Handle, Layout, itemsize, layout_of, new_view
from tfbuf_ext.core.status cimport TF_Status, init_status
from tfbuf_ext.core.types cimport MAX_RANK
from tfbuf_ext.dispatch cimport get_op
from tfbuf_ext.recorders cimport is_recording, notify, recorder_count
from tfbuf_ext.status cimport checked
from tfbuf_ext.tensor cimport wrap

from tfbuf_ext.errors import BadIndex, BadType, BadValue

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


cdef int64_t read_position(object entry, int axis, int64_t size) except -1:
    position = entry if type(entry) is int else entry.__index__()
    cdef int64_t index
    try:
        index = position
    except OverflowError:
        index = size
    if index < 0:
        index += size
    if not 0 <= index < size:
        raise BadIndex(f"index {position} is out of bounds for axis {axis} with size {size}")
    return index


cdef int read_slice(object entry, Py_ssize_t* start, Py_ssize_t* stop, Py_ssize_t* step) except -1:
    try:
        return PySlice_Unpack(entry, start, stop, step)
    except TypeError:
        raise BadType(f"the bounds of a slice must be integers or None, not {entry}") from None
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


cpdef Tensor basic_index(Tensor tensor, object key):
    if type(key) is slice and 0 < tensor.handle.ndim <= SHORT_RANK:
        if not recorder_count and tensor._symbol is None:
            return slice_first_axis(tensor.handle, key)
    return apply_entries(tensor, key)


cdef Tensor apply_entries(Tensor tensor, object key):
    cdef tuple entries = <tuple>key if isinstance(key, tuple) else (key,)
    cdef int indexed = count_indexed_axes(entries)
    if indexed < 0:
        return None
    cdef bint recording = (recorder_count and is_recording()) or tensor._symbol is not None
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
            offset += read_position(entry, axis, source.shape[axis]) * source.strides[axis]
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
    cdef Tensor result = wrap(checked(new_view(&layout, source.storage, &status), &status))
    if recording:
        result._origin = (PyWeakref_NewRef(tensor, None), entries)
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
        return slice(frozen_entry(entry.start), frozen_entry(entry.stop), frozen_entry(entry.step))
    return PyNumber_Index(entry) if PyIndex_Check(entry) else entry
