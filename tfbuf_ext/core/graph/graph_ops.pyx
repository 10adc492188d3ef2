"""The definitions of Const, NoOp, EnsureShape, If and PartitionedCall."""

from libc.string cimport strcmp

from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.ops.op cimport find_op
from tfbuf_ext.core.ops.op_spec cimport parse_op
from tfbuf_ext.core.ops.partial_shapes cimport ensure_shape

cdef struct Spec:
    const char* name
    const char* inputs
    const char* outputs
    const char* attrs
    GraphOp variant
    bint is_stateful

cdef enum:
    SPEC_COUNT = 7

# Each is parsed when it is first asked for, so running out of memory fails that call alone.
cdef OpDef* parsed[SPEC_COUNT]
cdef pthread_mutex_t parsed_lock


cdef const OpDef* definition_of(const Spec* spec, OpDef** slot, TF_Status* status) noexcept nogil:
    lock(&parsed_lock)
    cdef OpDef* op = slot[0]
    if op == NULL:
        op = slot[0] = parse_op(spec.name, spec.inputs, spec.outputs, spec.attrs, status)
        if op != NULL:
            op.variant = spec.variant
            op.is_stateful = spec.is_stateful
            if spec.variant == GRAPH_ENSURE_SHAPE:
                op.kernel = ensure_shape
    unlock(&parsed_lock)
    return op


cdef const OpDef* find_node_op(const char* name, TF_Status* status) noexcept nogil:
    cdef const char* branching = (
        "Tout: list(type) >= 0; then_branch: func; else_branch: func; Tcond: type; "
        "Tin: list(type) >= 0; output_shapes: list(shape) = []"
    )
    cdef const char* calling = (
        "Tout: list(type) >= 0; f: func; Tin: list(type) >= 0; config: string = ''; "
        "config_proto: string = ''; executor_type: string = ''"
    )
    cdef const char* condition_and_inputs = "cond: Tcond; input: Tin"
    cdef Spec specs[SPEC_COUNT]
    cdef int index
    specs[0] = Spec("Const", "", "output: dtype", "value: tensor; dtype: type", GRAPH_CONST, False)
    specs[1] = Spec("NoOp", "", "", "", GRAPH_NO_OP, False)
    specs[2] = Spec("If", condition_and_inputs, "output: Tout", branching, GRAPH_IF, True)
    specs[3] = Spec("StatelessIf", condition_and_inputs, "output: Tout", branching, GRAPH_IF, False)
    specs[4] = Spec("PartitionedCall", "args: Tin", "output: Tout", calling, GRAPH_CALL, False)
    specs[5] = Spec(
        "StatefulPartitionedCall", "args: Tin", "output: Tout", calling, GRAPH_CALL, True
    )
    specs[6] = Spec(
        "EnsureShape", "input: T", "output: T", "shape: shape; T: type", GRAPH_ENSURE_SHAPE, False
    )
    for index in range(SPEC_COUNT):
        if strcmp(specs[index].name, name) == 0:
            return definition_of(&specs[index], &parsed[index], status)
    return find_op(name, status)
