# Finding the shapes of an op's results without running it.
#
# A shape function reads a prepared Call whose inputs may be stand-ins. A stand-in is a Handle with
# no elements, in which -1 stands for a rank, a dimension or a count that is unknown. What the
# function says must hold whenever the kernel succeeds. An output that it leaves unset is unknown.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport Call, Inference
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    UNKNOWN = -1

cdef struct PartialShape:
    int rank
    const int64_t* dims

# For callers.
cdef extern nogil:
    # UNKNOWN also if it overflows, since no tensor then has this shape.
    int64_t count_of "tfbuf_count_of"(PartialShape shape) noexcept
    # Borrows the shape's dimensions.
    void make_stand_in "tfbuf_make_stand_in"(Handle* handle, int dtype, PartialShape shape) noexcept
    # Runs the op's shape function, if it has one. clear_inference must follow, after a failure too.
    int infer_shapes "tfbuf_infer_shapes"(Inference* inference, const Call* call) noexcept
    # Borrowed from the inference.
    PartialShape inferred_shape "tfbuf_inferred_shape"(
        const Inference* inference, int output
    ) noexcept
    # After the kernel has run: refuses an output that the shape function had ruled out.
    int check_output_shapes "tfbuf_check_output_shapes"(const Inference* inference) noexcept
    void clear_inference "tfbuf_clear_inference"(Inference* inference) noexcept

# For shape functions.
cdef extern nogil:
    # With NULL for `dims`, all the dimensions are unknown.
    int keep_shape "tfbuf_keep_shape"(
        Inference* inference, int output, const int64_t* dims, int rank, TF_Status* status
    ) noexcept
    void forget_shapes "tfbuf_forget_shapes"(Inference* inference) noexcept
    # Adds to `dims` what another shape of the same rank knows. False if the two disagree.
    bint merge_dims "tfbuf_merge_dims"(int64_t* dims, const int64_t* other, int rank) noexcept
    # Broadcasts the first `rank` of `dims`, and `other`, which is no longer, into `dims`. False if
    # they cannot broadcast.
    bint broadcast_dims "tfbuf_broadcast_dims"(
        int64_t* dims, int rank, const int64_t* other, int other_rank
    ) noexcept
    # Says that the shapes of two inputs do not go together. Returns -1.
    int fail_shapes_disagree "tfbuf_fail_shapes_disagree"(
        const Call* call, int first, int second
    ) noexcept

# The shape functions that many ops share.
cdef extern nogil:
    # Each output is shaped like the input in the same place.
    int same_as_input "tfbuf_same_as_input"(Inference* inference) noexcept
    # The inputs have one shape, and so has the output.
    int same_as_all_inputs "tfbuf_same_as_all_inputs"(Inference* inference) noexcept
    int broadcast_of_inputs "tfbuf_broadcast_of_inputs"(Inference* inference) noexcept
    int scalar_shape "tfbuf_scalar_shape"(Inference* inference) noexcept


cdef inline int give_shape(
    Inference* inference, int output, const int64_t* dims, int rank
) noexcept nogil:
    return keep_shape(inference, output, dims, rank, inference.call.status)


cdef inline bint has_elements(const Handle* input) noexcept nogil:
    """False for a stand-in."""
    return input.storage != NULL


cdef inline PartialShape shape_of(const Handle* handle) noexcept nogil:
    return PartialShape(handle.ndim, handle.shape)


cdef inline bint is_fully_known(PartialShape shape) noexcept nogil:
    cdef int axis
    for axis in range(shape.rank):
        if shape.dims[axis] == UNKNOWN:
            return False
    return shape.rank != UNKNOWN


cdef inline bint same_knowledge(PartialShape first, PartialShape second) noexcept nogil:
    """Two shapes that are not fully known can pass this, and still differ when they are run."""
    cdef int axis
    if first.rank != second.rank:
        return False
    for axis in range(first.rank):
        if first.dims[axis] != second.dims[axis]:
            return False
    return True


cdef inline bint fits_shape(const Handle* handle, PartialShape shape) noexcept nogil:
    cdef int axis
    if shape.rank != UNKNOWN and shape.rank != handle.ndim:
        return False
    for axis in range(shape.rank):
        if shape.dims[axis] >= 0 and shape.dims[axis] != handle.shape[axis]:
            return False
    return True


cdef inline bint surely_broadcasts_to(PartialShape shape, PartialShape target) noexcept nogil:
    """Whatever the unknown sizes of `target` turn out to be."""
    cdef int axis
    if shape.rank != 0 and not 0 < shape.rank <= target.rank:
        return False
    for axis in range(shape.rank):
        if shape.dims[axis] == UNKNOWN:
            return False
        if shape.dims[axis] not in (1, target.dims[target.rank - shape.rank + axis]):
            return False
    return True
