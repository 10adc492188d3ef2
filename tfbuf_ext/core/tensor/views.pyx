"""Other views of a handle's storage."""

from libc.string cimport memset

from tfbuf_ext.core.base.status cimport BAD_TYPE, BAD_VALUE, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.tensor.dtype cimport DTYPES, check_dtype, dtype_name, is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport Layout, itemsize, layout_of, new_view
from tfbuf_ext.core.tensor.strides cimport checked_count, fill_compact_strides


cdef int refuse(
    const char* action, const Handle* source, const int64_t* shape, int ndim, TF_Status* status
) noexcept nogil:
    return fail(
        status, BAD_VALUE, "cannot %s a tensor of shape %s to %s", action,
        shape_text(source.shape, source.ndim).text, shape_text(shape, ndim).text
    )


cdef int resolve_shape(
    const Handle* source, int64_t* shape, int ndim, TF_Status* status
) noexcept nogil:
    cdef int unknown = -1
    cdef int axis
    for axis in range(ndim):
        if shape[axis] == -1 and unknown >= 0:
            return fail(
                status, BAD_VALUE, "shape %s has more than one -1", shape_text(shape, ndim).text
            )
        if shape[axis] == -1:
            unknown = axis
    if unknown >= 0:
        shape[unknown] = 1
    cdef int64_t count = checked_count(shape, ndim, itemsize(source), status)
    if count < 0:
        return -1
    if unknown < 0:
        return 0 if count == source.count else refuse("reshape", source, shape, ndim, status)
    if count == 0 or source.count % count != 0:
        shape[unknown] = -1
        return refuse("reshape", source, shape, ndim, status)
    shape[unknown] = source.count // count
    return 0


cdef bint reshaped_strides(
    const Handle* source, const int64_t* shape, int ndim, int64_t* strides
) noexcept nogil:
    if source.compact:
        fill_compact_strides(shape, ndim, strides)
        return True
    # From the innermost axis out, deal the new dimensions from evenly spaced runs of the old.
    cdef int old = source.ndim - 1
    cdef int64_t left = 1  # the length of the current run, in steps of `step`
    cdef int64_t step = 1
    cdef int axis
    for axis in range(ndim - 1, -1, -1):
        while left % shape[axis] != 0:
            if source.shape[old] != 1:
                if left == 1:
                    step = source.strides[old]
                elif source.strides[old] != step * left:
                    return False
                left *= source.shape[old]
            old -= 1
        strides[axis] = step
        left //= shape[axis]
        if left > 1:
            step *= shape[axis]
    return True


cdef Handle* restride(
    const Handle* source, const int64_t* shape, const int64_t* strides, int ndim, TF_Status* status
) noexcept nogil:
    cdef Layout layout = layout_of(source)
    layout.shape = shape
    layout.strides = strides
    layout.ndim = ndim
    return new_view(&layout, source.storage, status)


cdef Handle* transpose_view(
    const Handle* source, const int64_t* axes, int count, TF_Status* status
) noexcept nogil:
    cdef int64_t shape[MAX_RANK]
    cdef int64_t strides[MAX_RANK]
    cdef char taken[MAX_RANK]
    cdef int64_t axis
    cdef int placed = 0
    memset(taken, 0, source.ndim)
    while count == source.ndim and placed < count:
        axis = axes[placed] + count if axes[placed] < 0 else axes[placed]
        if not 0 <= axis < count or taken[axis]:
            break
        taken[axis] = True
        shape[placed] = source.shape[axis]
        strides[placed] = source.strides[axis]
        placed += 1
    if count != source.ndim or placed < count:
        fail(
            status, BAD_VALUE, "%s is not a permutation of the axes of shape %s",
            shape_text(axes, count).text, shape_text(source.shape, source.ndim).text
        )
        return NULL
    return restride(source, shape, strides, count, status)


cdef Handle* broadcast_view(
    const Handle* source, const int64_t* shape, int ndim, TF_Status* status
) noexcept nogil:
    cdef int64_t strides[MAX_RANK]
    cdef int added = ndim - source.ndim
    cdef int axis
    if checked_count(shape, ndim, itemsize(source), status) < 0:
        return NULL
    cdef bint fits = added >= 0
    if fits:
        for axis in range(ndim):
            if axis >= added and source.shape[axis - added] == shape[axis]:
                strides[axis] = source.strides[axis - added]
            elif axis < added or source.shape[axis - added] == 1:
                strides[axis] = 0
            else:
                fits = False
    if not fits:
        refuse("broadcast", source, shape, ndim, status)
        return NULL
    cdef Handle* view = restride(source, shape, strides, ndim, status)
    if view != NULL:
        view.readonly = True
    return view


cdef Handle* readonly_view(const Handle* source, TF_Status* status) noexcept nogil:
    cdef Layout layout = layout_of(source)
    layout.readonly = True
    return new_view(&layout, source.storage, status)


cdef int check_bitcast(const Handle* source, int dtype, TF_Status* status) noexcept nogil:
    if check_dtype(dtype, status) < 0:
        return -1
    if not (is_plain_dtype(source.dtype) and is_plain_dtype(dtype)):
        return fail(
            status, BAD_TYPE, "cannot bitcast %s to %s", dtype_name(source.dtype), dtype_name(dtype)
        )
    cdef int64_t ratio = DTYPES[dtype].size // itemsize(source)
    cdef int last = source.ndim - 1
    cdef int axis
    if ratio == 0 and source.ndim == MAX_RANK:
        return fail(status, BAD_VALUE, "the bitcast would pass the limit of rank %d", <int>MAX_RANK)
    if ratio <= 1:
        return 0
    if last < 0 or source.shape[last] != ratio:
        return fail(
            status, BAD_VALUE, "cannot bitcast %s of shape %s to %s: the last dimension must be %d",
            dtype_name(source.dtype), shape_text(source.shape, source.ndim).text, dtype_name(dtype),
            <int>ratio
        )
    if source.compact:
        return 0
    for axis in range(last):
        if source.shape[axis] != 1 and source.strides[axis] % ratio != 0:
            return 1
    return source.strides[last] != 1


cdef Handle* bitcast_view(const Handle* source, int dtype, TF_Status* status) noexcept nogil:
    cdef int64_t shape[MAX_RANK]
    cdef int64_t strides[MAX_RANK]
    cdef int64_t old_size = itemsize(source)
    cdef int64_t new_size = DTYPES[dtype].size
    cdef Layout layout = layout_of(source)
    cdef int axis
    for axis in range(source.ndim):
        shape[axis] = source.shape[axis]
        strides[axis] = source.strides[axis] * old_size // new_size
    if new_size > old_size:
        layout.ndim -= 1
    elif new_size < old_size:
        shape[layout.ndim] = old_size // new_size
        strides[layout.ndim] = 1
        layout.ndim += 1
    layout.dtype = dtype
    layout.shape = shape
    layout.strides = strides
    return new_view(&layout, source.storage, status)
