"""TF_OpDefinitionBuilder, which gathers a plugin's specs for the one parser."""

from libc.stdlib cimport free, realloc
from libc.string cimport strcat, strlen

from tfbuf_ext.core.op cimport OpDef, register_op
from tfbuf_ext.core.op_spec cimport parse_op
from tfbuf_ext.core.plugin_kernels cimport run_plugin
from tfbuf_ext.core.plugin_loader cimport note_registration
from tfbuf_ext.core.shape_inference cimport ShapeFunction
from tfbuf_ext.core.status cimport (
    TF_Status, check_given, clear_status, init_status, keep_first_failure, new_zeroed, out_of_memory
)
from tfbuf_ext.core.types cimport TF_OK, cbool

cdef enum Part:
    NAME, INPUTS, OUTPUTS, ATTRS, PART_COUNT

cdef struct OpBuilder "TF_OpDefinitionBuilder":
    char* parts[<int>PART_COUNT]  # NULL until something is added
    ShapeFunction infer_shapes
    bint is_stateful
    TF_Status failure


cdef inline bint is_given(const OpBuilder* builder) noexcept nogil:
    return check_given(builder, "the op builder", NULL) == 0


cdef void append(OpBuilder* builder, int part, const char* text) noexcept nogil:
    if not is_given(builder) or check_given(text, "a name or spec", &builder.failure) < 0:
        return
    cdef size_t used = 0 if builder.parts[part] == NULL else strlen(builder.parts[part])
    cdef size_t size = used + strlen(text) + 2
    cdef char* joined = <char*>realloc(builder.parts[part], size)
    if joined == NULL:
        out_of_memory(&builder.failure, size)
        return
    joined[used] = 0
    if used > 0:
        strcat(joined, ";")
    builder.parts[part] = strcat(joined, text)


cdef public OpBuilder* TF_NewOpDefinitionBuilder(const char* name) noexcept nogil:
    cdef OpBuilder* builder = <OpBuilder*>new_zeroed(sizeof(OpBuilder), NULL)
    if builder != NULL:
        append(builder, NAME, name)
    return builder


cdef public void TF_DeleteOpDefinitionBuilder(OpBuilder* builder) noexcept nogil:
    cdef int part
    if builder != NULL:
        for part in range(<int>PART_COUNT):
            free(builder.parts[part])
        clear_status(&builder.failure)
        free(builder)


cdef public void TF_OpDefinitionBuilderAddInput(
    OpBuilder* builder, const char* spec
) noexcept nogil:
    append(builder, INPUTS, spec)


cdef public void TF_OpDefinitionBuilderAddOutput(
    OpBuilder* builder, const char* spec
) noexcept nogil:
    append(builder, OUTPUTS, spec)


cdef public void TF_OpDefinitionBuilderAddAttr(OpBuilder* builder, const char* spec) noexcept nogil:
    append(builder, ATTRS, spec)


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
    OpBuilder* builder, ShapeFunction infer_shapes
) noexcept nogil:
    if is_given(builder):
        builder.infer_shapes = infer_shapes


cdef inline const char* text_of(const OpBuilder* builder, int part) noexcept nogil:
    if builder.parts[part] == NULL:
        return ""
    return builder.parts[part]


cdef const OpDef* build(const OpBuilder* builder, TF_Status* status) noexcept nogil:
    if check_given(builder, "the op builder", status) < 0:
        return NULL
    if builder.failure.code != TF_OK:
        keep_first_failure(status, &builder.failure)
        return NULL
    cdef OpDef* op = parse_op(
        text_of(builder, NAME), text_of(builder, INPUTS), text_of(builder, OUTPUTS),
        text_of(builder, ATTRS), status
    )
    if op == NULL:
        return NULL
    op.kernel = run_plugin
    op.state = <void*>builder.infer_shapes
    op.is_stateful = builder.is_stateful
    return NULL if register_op(op, status) < 0 else op


cdef public void TF_RegisterOpDefinition(OpBuilder* builder, TF_Status* status) noexcept nogil:
    cdef TF_Status outcome
    init_status(&outcome)
    note_registration(build(builder, &outcome), &outcome, status)
    TF_DeleteOpDefinitionBuilder(builder)
