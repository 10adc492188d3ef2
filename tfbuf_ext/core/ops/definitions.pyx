"""Defining the built-in ops. The caller holds the catalog's lock."""

from libc.string cimport strncmp

from tfbuf_ext.core.base.status cimport move_status
from tfbuf_ext.core.base.types cimport TF_OK
from tfbuf_ext.core.ops.flags cimport OP_PRIVATE
from tfbuf_ext.core.ops.op cimport CPU, OpDef
from tfbuf_ext.core.ops.op_spec cimport free_op, new_untyped_op, parse_op
from tfbuf_ext.core.ops.registry cimport publish_ops, published_op

cdef TF_Status failure


cdef inline bint is_wanted(const char* name) noexcept nogil:
    return failure.code == TF_OK and published_op(name) == NULL


cdef void publish(OpDef* op) noexcept nogil:
    if publish_ops(op, &failure) < 0:
        free_op(op)


cdef void define_op(
    const char* name, const char* inputs, const char* outputs, const char* attrs, Compute compute,
    int variant, ShapeFunction infer_shapes, int flags
) noexcept nogil:
    cdef OpDef* op = parse_op(name, inputs, outputs, attrs, &failure) if is_wanted(name) else NULL
    if op == NULL:
        return
    op.kernels[CPU].compute = compute
    op.variant = variant
    op.infer_shapes = infer_shapes
    op.flags = flags
    if strncmp(name, "Tfbuf", 5) == 0:
        op.flags |= OP_PRIVATE
    publish(op)


cdef void define_untyped_op(const char* name, Kernel kernel) noexcept nogil:
    cdef OpDef* op = new_untyped_op(name, &failure) if is_wanted(name) else NULL
    if op != NULL:
        op.kernels[CPU] = kernel
        publish(op)


cdef int finish_definitions(TF_Status* status) noexcept nogil:
    if failure.code == TF_OK:
        return 0
    move_status(status, &failure)
    return -1
