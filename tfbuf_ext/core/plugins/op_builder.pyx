"""TF_OpDefinitionBuilder, which gathers a plugin's specs for the one parser."""

from libc.stdlib cimport free
from libc.string cimport strlen

from tfbuf_ext.core.base.status cimport (
    TF_Status, check_given, clear_status, init_status, keep_first_failure, new_zeroed
)
from tfbuf_ext.core.base.types cimport TF_OK, cbool
from tfbuf_ext.core.base.vector cimport Vector, append, clear_vector
from tfbuf_ext.core.kernels.catalog cimport register_op
from tfbuf_ext.core.ops.flags cimport OP_FROM_PLUGIN, OP_FROM_USER, OP_GROWS, OP_STATEFUL
from tfbuf_ext.core.ops.op cimport CPU, OpDef
from tfbuf_ext.core.ops.op_spec cimport parse_op
from tfbuf_ext.core.ops.staging cimport note_registration
from tfbuf_ext.core.plugins.plugin_kernels cimport run_plugin
from tfbuf_ext.core.plugins.shape_api cimport PluginShapeFunction, run_plugin_shape_function

cdef enum Part:
    NAME, INPUTS, OUTPUTS, ATTRS, PART_COUNT

cdef struct OpBuilder "TF_OpDefinitionBuilder":
    Vector parts[<int>PART_COUNT]  # text with its NUL, or nothing
    PluginShapeFunction infer_shapes
    bint is_stateful
    TF_Status failure


cdef inline bint is_given(const OpBuilder* builder) noexcept nogil:
    return check_given(builder, "the op builder", NULL) == 0


cdef void add_text(OpBuilder* builder, int part, const char* text) noexcept nogil:
    if not is_given(builder) or check_given(text, "a name or spec", &builder.failure) < 0:
        return
    cdef Vector* joined = &builder.parts[part]
    cdef size_t used = joined.size
    if used == 0 and text[0] == 0:
        return
    if append(joined, text, strlen(text) + 1, &builder.failure) == 0 and used > 0:
        joined.data[used - 1] = c";"


cdef public OpBuilder* TF_NewOpDefinitionBuilder(const char* name) noexcept nogil:
    cdef OpBuilder* builder = <OpBuilder*>new_zeroed(sizeof(OpBuilder), NULL)
    if builder != NULL:
        add_text(builder, NAME, name)
    return builder


cdef public void TF_DeleteOpDefinitionBuilder(OpBuilder* builder) noexcept nogil:
    cdef int part
    if builder != NULL:
        for part in range(<int>PART_COUNT):
            clear_vector(&builder.parts[part])
        clear_status(&builder.failure)
        free(builder)


cdef public void TF_OpDefinitionBuilderAddInput(
    OpBuilder* builder, const char* spec
) noexcept nogil:
    add_text(builder, INPUTS, spec)


cdef public void TF_OpDefinitionBuilderAddOutput(
    OpBuilder* builder, const char* spec
) noexcept nogil:
    add_text(builder, OUTPUTS, spec)


cdef public void TF_OpDefinitionBuilderAddAttr(OpBuilder* builder, const char* spec) noexcept nogil:
    add_text(builder, ATTRS, spec)


cdef public void TF_OpDefinitionBuilderSetIsStateful(
    OpBuilder* builder, cbool value
) noexcept nogil:
    if is_given(builder):
        builder.is_stateful = value


cdef public void TF_OpDefinitionBuilderSetIsCommutative(
    OpBuilder* builder, cbool value
) noexcept nogil:
    is_given(builder)


cdef public void TF_OpDefinitionBuilderSetIsAggregate(
    OpBuilder* builder, cbool value
) noexcept nogil:
    is_given(builder)


cdef public void TF_OpDefinitionBuilderSetAllowsUninitializedInput(
    OpBuilder* builder, cbool value
) noexcept nogil:
    is_given(builder)


cdef public void TF_OpDefinitionBuilderDeprecated(
    OpBuilder* builder, int version, const char* explanation
) noexcept nogil:
    is_given(builder)


cdef public void TF_OpDefinitionBuilderSetShapeInferenceFunction(
    OpBuilder* builder, PluginShapeFunction infer_shapes
) noexcept nogil:
    if is_given(builder):
        builder.infer_shapes = infer_shapes


cdef inline const char* text_of(const OpBuilder* builder, int part) noexcept nogil:
    if builder.parts[part].size == 0:
        return ""
    return builder.parts[part].data


cdef int build(const OpBuilder* builder, TF_Status* status) noexcept nogil:
    if check_given(builder, "the op builder", status) < 0:
        return -1
    if builder.failure.code != TF_OK:
        keep_first_failure(status, &builder.failure)
        return -1
    cdef OpDef* op = parse_op(
        text_of(builder, NAME), text_of(builder, INPUTS), text_of(builder, OUTPUTS),
        text_of(builder, ATTRS), status
    )
    if op == NULL:
        return -1
    op.kernels[CPU].compute = run_plugin
    op.flags = OP_FROM_USER | OP_FROM_PLUGIN | OP_GROWS
    if builder.is_stateful:
        op.flags |= OP_STATEFUL
    if builder.infer_shapes != NULL:
        op.infer_shapes = run_plugin_shape_function
        op.state = <void*>builder.infer_shapes
    return register_op(op, status)


cdef public void TF_RegisterOpDefinition(OpBuilder* builder, TF_Status* status) noexcept nogil:
    cdef TF_Status outcome
    init_status(&outcome)
    build(builder, &outcome)
    note_registration(&outcome, status)
    TF_DeleteOpDefinitionBuilder(builder)
