"""GatherV2: picking slices by index."""

from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from tfbuf_ext.core.base.pool cimport parallel_for
from tfbuf_ext.core.base.status cimport BAD_INDEX, BAD_VALUE, TF_Status, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.kernels.loops.indices cimport (
    check_input_rank, check_result_rank, copy_indices, existing_axis
)
from tfbuf_ext.core.ops.call cimport allocate_output, read_int
from tfbuf_ext.core.ops.definitions cimport define_op
from tfbuf_ext.core.ops.flags cimport OP_GROWS, OP_SIZED_BY_VALUES
from tfbuf_ext.core.ops.op cimport Call, Inference
from tfbuf_ext.core.ops.shape_function cimport UNKNOWN, give_shape, has_elements, merge_dims
from tfbuf_ext.core.tensor.copy cimport CopyAxis, copy_axes, copy_loops
from tfbuf_ext.core.tensor.dtype cimport is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport Handle, itemsize
from tfbuf_ext.core.tensor.strides cimport element_count, is_compact

cdef enum:
    CHUNK_BYTES = 64 * 1024

# The output is a sequence of slices. A row of them is what one position in the axes of `params`
# before `axis` gives, and the rows of one batch share their offsets.
cdef struct Gather:
    const Handle* params
    int axis
    char* target
    const int64_t* offsets  # in bytes
    int64_t row_length
    int64_t rows_per_batch
    int64_t slice_bytes
    bint slices_are_bytes  # neither strided nor strings
    int slice_ndim
    CopyAxis slice_axes[MAX_RANK]


cdef const char* row_source(const Gather* gather, int64_t row) noexcept nogil:
    cdef const Handle* params = gather.params
    cdef int64_t offset = 0
    cdef int axis
    for axis in range(gather.axis - 1, -1, -1):
        offset += row % params.shape[axis] * params.strides[axis]
        row //= params.shape[axis]
    return params.data + offset * itemsize(params)


cdef int copy_slices(
    const Gather* gather, int64_t begin, int64_t end, TF_Status* status
) noexcept nogil:
    cdef int64_t row = begin // gather.row_length
    cdef int64_t column = begin % gather.row_length
    cdef const int64_t* offsets
    cdef const char* source
    cdef char* target
    cdef int64_t count, index
    while begin < end:
        count = min(gather.row_length - column, end - begin)
        offsets = gather.offsets + row // gather.rows_per_batch * gather.row_length + column
        source = row_source(gather, row)
        target = gather.target + begin * gather.slice_bytes
        if gather.slices_are_bytes:
            copy_loops().gather(target, source, offsets, count, gather.slice_bytes)
        else:
            for index in range(count):
                if copy_axes(
                    target + index * gather.slice_bytes, source + offsets[index],
                    gather.slice_axes, gather.slice_ndim, gather.params.dtype, status
                ) < 0:
                    return -1
        begin += count
        row += 1
        column = 0
    return 0


cdef void copy_slices_task(void* gather, int64_t begin, int64_t end) noexcept nogil:
    copy_slices(<const Gather*>gather, begin, end, NULL)  # only strings can fail


cdef int turn_into_offsets(const Call* call, int64_t* indices, int axis) noexcept nogil:
    cdef const Handle* params = call.inputs[0]
    cdef int64_t size = params.shape[axis]
    cdef int64_t step = params.strides[axis] * itemsize(params)
    cdef int64_t position
    for position in range(call.inputs[1].count):
        if not 0 <= indices[position] < size:
            return fail(
                call.status, BAD_INDEX,
                "index %lld, at flat position %lld, is out of range for axis %d of shape %s",
                <long long>indices[position], <long long>position, axis,
                shape_text(params.shape, params.ndim).text
            )
        indices[position] *= step
    return 0


cdef int fill_output(Call* call, const int64_t* offsets, int axis, int batch_dims) noexcept nogil:
    cdef const Handle* params = call.inputs[0]
    cdef const Handle* output = call.outputs[0]
    cdef int ndim = params.ndim - axis - 1
    cdef const int64_t* shape = params.shape + axis + 1
    cdef const int64_t* strides = params.strides + axis + 1
    cdef const int64_t* packed = output.strides + output.ndim - ndim
    cdef int64_t slice_count = element_count(shape, ndim)
    cdef int64_t size = itemsize(params)
    cdef Gather gather
    cdef int index
    gather.params = params
    gather.axis = axis
    gather.target = output.data
    gather.offsets = offsets
    gather.row_length = call.inputs[1].count // element_count(params.shape, batch_dims)
    gather.rows_per_batch = element_count(params.shape + batch_dims, axis - batch_dims)
    gather.slice_bytes = slice_count * size
    gather.slices_are_bytes = (
        is_plain_dtype(params.dtype) and is_compact(shape, strides, ndim, slice_count)
    )
    gather.slice_ndim = ndim
    for index in range(ndim):
        gather.slice_axes[index] = CopyAxis(
            shape[index], packed[index] * size, strides[index] * size
        )
    cdef int64_t slices = output.count // slice_count
    cdef int64_t grain = max(CHUNK_BYTES // gather.slice_bytes, 1)
    if not is_plain_dtype(params.dtype) or slices < 2 * grain:
        return copy_slices(&gather, 0, slices, call.status)
    parallel_for(slices, grain, copy_slices_task, &gather)
    return 0


cdef int count_batch_dims(const Call* call, int axis, int64_t* shape) noexcept nogil:
    """Also puts their sizes in `shape`."""
    cdef const Handle* params = call.inputs[0]
    cdef const Handle* indices = call.inputs[1]
    cdef int64_t given = call.attrs[0].integer
    cdef int64_t count = given + indices.ndim if given < 0 else given
    if 0 <= count <= min(indices.ndim, axis):
        memcpy(shape, params.shape, count * sizeof(int64_t))
        if merge_dims(shape, indices.shape, count):
            return count
    return fail(
        call.status, BAD_VALUE,
        "batch_dims is %lld, but must count axes before axis %d that params of shape %s and "
        "indices of shape %s both begin with",
        <long long>given, axis, shape_text(params.shape, params.ndim).text,
        shape_text(indices.shape, indices.ndim).text
    )


cdef inline int result_shape(
    const Call* call, int64_t* shape, int* axis, int* batch_dims
) noexcept nogil:
    """Returns the rank."""
    cdef const Handle* params = call.inputs[0]
    cdef const Handle* indices = call.inputs[1]
    cdef int64_t given
    if check_input_rank(call, 2, 0, 0) < 0 or read_int(call, 2, &given) < 0:
        return -1
    cdef int at = existing_axis(call, params, given)
    cdef int shared = -1 if at < 0 else count_batch_dims(call, at, shape)
    cdef int picked = indices.ndim - shared
    cdef int ndim = params.ndim - 1 + picked
    if shared < 0 or check_result_rank(call, ndim) < 0:
        return -1
    memcpy(shape + shared, params.shape + shared, (at - shared) * sizeof(int64_t))
    memcpy(shape + at, indices.shape + shared, picked * sizeof(int64_t))
    memcpy(shape + at + picked, params.shape + at + 1, (ndim - at - picked) * sizeof(int64_t))
    axis[0], batch_dims[0] = at, shared
    return ndim


cdef int gathered_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef int64_t shape[MAX_RANK]
    cdef int axis, batch_dims
    if UNKNOWN in (call.inputs[0].ndim, call.inputs[1].ndim) or not has_elements(call.inputs[2]):
        return 0
    cdef int ndim = result_shape(call, shape, &axis, &batch_dims)
    return -1 if ndim < 0 else give_shape(inference, 0, shape, ndim)


cdef int gather_v2(Call* call) noexcept nogil:
    cdef const Handle* indices = call.inputs[1]
    cdef int64_t shape[MAX_RANK]
    cdef int axis, batch_dims
    cdef int ndim = result_shape(call, shape, &axis, &batch_dims)
    if ndim < 0 or allocate_output(call, 0, call.inputs[0].dtype, shape, ndim) == NULL:
        return -1
    if call.outputs[0].count == 0:
        return 0  # TensorFlow does not check the indices either
    cdef int64_t* offsets = copy_indices(call, indices)
    cdef int result = -1
    if offsets != NULL and turn_into_offsets(call, offsets, axis) == 0:
        result = fill_output(call, offsets, axis, batch_dims)
    free(offsets)
    return result


cdef void register_gather_ops() noexcept nogil:
    define_op(
        "GatherV2", "params: Tparams; indices: Tindices; axis: Taxis", "output: Tparams",
        "batch_dims: int = 0; Tparams: type; Tindices: {int16, int32, int64}; "
        "Taxis: {int32, int64}",
        gather_v2, 0, gathered_shape, OP_GROWS | OP_SIZED_BY_VALUES
    )
