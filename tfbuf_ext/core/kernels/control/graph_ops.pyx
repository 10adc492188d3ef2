"""Const, NoOp, EnsureShape, and the ops that run other graphs: If and PartitionedCall."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from tfbuf_ext.core.base.status cimport BAD_TYPE, BAD_VALUE, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_UNIMPLEMENTED
from tfbuf_ext.core.ops.call cimport set_output
from tfbuf_ext.core.ops.definitions cimport define_op
from tfbuf_ext.core.ops.flags cimport (
    OP_BRANCHES, OP_CALLS, OP_CONSTANT, OP_COSTLY, OP_KEEPS_ORDER, OP_PASSES_THROUGH, OP_STATEFUL,
    OP_VIEW
)
from tfbuf_ext.core.ops.op cimport Inference
from tfbuf_ext.core.ops.shape_function cimport (
    UNKNOWN, PartialShape, fits_shape, give_shape, merge_dims, same_as_input
)
from tfbuf_ext.core.tensor.dtype cimport dtype_name
from tfbuf_ext.core.tensor.handle cimport Handle, check_on_host, retain


cdef int check_constant(const Call* call) noexcept nogil:
    cdef const Handle* value = call.attrs[<int>CONST_VALUE].tensor
    cdef int dtype = call.attrs[<int>CONST_DTYPE].integer
    if value.dtype == dtype:
        return check_on_host(value, call.status)
    return fail(
        call.status, BAD_TYPE, "the value is %s, but dtype is %s", dtype_name(value.dtype),
        dtype_name(dtype)
    )


cdef int constant(Call* call) noexcept nogil:
    if check_constant(call) < 0:
        return -1
    return set_output(call, 0, retain(call.attrs[<int>CONST_VALUE].tensor))


cdef int constant_shape(Inference* inference) noexcept nogil:
    cdef const Handle* value = inference.call.attrs[<int>CONST_VALUE].tensor
    return give_shape(inference, 0, value.shape, value.ndim)


cdef int do_nothing(Call* call) noexcept nogil:
    return 0


cdef inline PartialShape required_shape(const Call* call) noexcept nogil:
    return PartialShape(call.attrs[0].count, call.attrs[0].ints)


cdef int fail_required_shape(const Call* call) noexcept nogil:
    cdef PartialShape required = required_shape(call)
    return fail(
        call.status, BAD_VALUE, "the input must have shape %s, but has %s",
        shape_text(required.dims, required.rank).text,
        shape_text(call.inputs[0].shape, call.inputs[0].ndim).text
    )


cdef int ensure_shape(Call* call) noexcept nogil:
    if not fits_shape(call.inputs[0], required_shape(call)):
        return fail_required_shape(call)
    return set_output(call, 0, retain(call.inputs[0]))


cdef int ensured_shape(Inference* inference) noexcept nogil:
    cdef const Handle* input = inference.call.inputs[0]
    cdef PartialShape required = required_shape(inference.call)
    cdef int64_t dims[MAX_RANK]
    if required.rank == UNKNOWN:
        return same_as_input(inference)
    if input.ndim == UNKNOWN:
        return give_shape(inference, 0, required.dims, required.rank)
    memcpy(dims, input.shape, input.ndim * sizeof(int64_t))
    if required.rank != input.ndim or not merge_dims(dims, required.dims, input.ndim):
        return fail_required_shape(inference.call)
    return give_shape(inference, 0, dims, input.ndim)


cdef int refuse_outside_graph(Call* call) noexcept nogil:
    """A plan runs these ops itself, so only an eager call comes here."""
    return fail(
        call.status, TF_UNIMPLEMENTED,
        "it runs only as a node of a function: to call a function, use its name as the op"
    )


cdef void define_branching(const char* name, int flags) noexcept nogil:
    define_op(
        name, "cond: Tcond; input: Tin", "output: Tout",
        "Tout: list(type) >= 0; then_branch: func; else_branch: func; Tcond: type; "
        "Tin: list(type) >= 0; output_shapes: list(shape) = []",
        refuse_outside_graph, 0, NULL, OP_BRANCHES | OP_COSTLY | flags
    )


cdef void define_calling(const char* name, int flags) noexcept nogil:
    define_op(
        name, "args: Tin", "output: Tout",
        "Tout: list(type) >= 0; f: func; Tin: list(type) >= 0; config: string = ''; "
        "config_proto: string = ''; executor_type: string = ''",
        refuse_outside_graph, 0, NULL, OP_CALLS | OP_COSTLY | flags
    )


cdef void register_graph_ops() noexcept nogil:
    define_op(
        "Const", "", "output: dtype", "value: tensor; dtype: type", constant, 0, constant_shape,
        OP_CONSTANT
    )
    define_op("NoOp", "", "", "", do_nothing, 0, NULL, 0)
    define_op(
        "EnsureShape", "input: T", "output: T", "shape: shape; T: type", ensure_shape, 0,
        ensured_shape, OP_VIEW | OP_KEEPS_ORDER | OP_PASSES_THROUGH
    )
    define_branching("If", OP_STATEFUL)
    define_branching("StatelessIf", 0)
    define_calling("PartitionedCall", 0)
    define_calling("StatefulPartitionedCall", OP_STATEFUL)
