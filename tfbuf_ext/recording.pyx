"""The forward half of a tape: a flat list of nodes, joined by numbered slots."""

cimport cython

from tfbuf_ext.core.dtype cimport DTYPES, KIND_COMPLEX, KIND_FLOAT
from tfbuf_ext.core.handle cimport same_shape
from tfbuf_ext.rules cimport Rule
from tfbuf_ext.sharing cimport ensure_identity

from tfbuf_ext.dispatch import active_recorders
from tfbuf_ext.errors import NotFoundError, with_builtin


cdef inline bint is_differentiable(Tensor tensor) noexcept:
    return DTYPES[tensor.handle.dtype].kind in (KIND_FLOAT, KIND_COMPLEX)


cdef inline object call_rule(Rule rule, object cotangent, tuple arguments):
    if len(arguments) == 0:
        return rule.function(cotangent)
    if len(arguments) == 1:
        return rule.function(cotangent, arguments[0])
    return rule.function(cotangent, *arguments)


@cython.final
cdef class Node:
    """One recorded op."""

    cpdef list pull(self, object cotangent, list wanted):
        """Runs the rules of the inputs that are `wanted`. Returns a value or None for each."""
        cdef Gradient gradient = self.gradient
        cdef Py_ssize_t index
        if gradient is None:
            raise with_builtin(NotFoundError, LookupError)(
                f"op {self.op.name} has no gradient rule: give it one with "
                "tfbuf.register_gradient, or pass its inputs through tfbuf.stop_gradient"
            )
        cdef list results = [None] * len(wanted)
        if gradient.joint is not None:
            values = call_rule(gradient.joint, cotangent, self.arguments[0])
            for index in range(len(wanted)):
                if wanted[index]:
                    results[index] = values[index]
            return results
        for index in range(len(wanted)):
            if wanted[index]:
                results[index] = call_rule(
                    gradient.partials[index], cotangent, self.arguments[index]
                )
        return results


cdef list broadcast_shapes(tuple inputs, list slots, Tensor output):
    cdef list shapes = None
    cdef Py_ssize_t index
    for index in range(len(inputs)):
        if slots[index] is not None and not same_shape((<Tensor>inputs[index]).handle, output.handle):
            if shapes is None:
                shapes = [None] * len(inputs)
            shapes[index] = inputs[index].shape
    return shapes


cdef bint any_exposed(tuple tensors) noexcept:
    for tensor in tensors:
        if (<Tensor>tensor).handle.storage.exposed:
            return True
    return False


cdef class Recording(Recorder):
    """Records the ops that depend on what it watches."""

    def __cinit__(self, bint snapshot):
        self.snapshot = snapshot
        self.slots = {}
        self.nodes = []

    def clear(self):
        self.slots = {}
        self.slot_count = 0
        self.nodes = []

    cdef object add_slot(self, Tensor tensor):
        slot = self.slot_count
        self.slot_count += 1
        if is_differentiable(tensor):
            self.slots[ensure_identity(tensor)] = slot
        return slot

    cpdef object slot_of(self, Tensor tensor):
        """None if the tensor's value is not on this tape."""
        return None if tensor.identity == 0 else self.slots.get(tensor.identity)

    cpdef object watch(self, Tensor tensor):
        slot = self.slot_of(tensor)
        return self.add_slot(tensor) if slot is None else slot

    def tracks(self, Tensor tensor not None):
        """Whether an op on the tensor would be recorded."""
        return self.slot_of(tensor) is not None or (tensor.variable and is_differentiable(tensor))

    cpdef record(self, Op op, tuple inputs, dict attrs, tuple outputs):
        record(self, op, op.gradient, inputs, attrs, outputs)

    def record_with(self, Op op, Gradient gradient, tuple inputs, tuple outputs):
        """Records a step whose rule belongs to this one call."""
        record(self, op, gradient, inputs, None, outputs)


cdef list tracked_inputs(Recording recording, Gradient gradient, tuple inputs):
    """None if no input can get a gradient."""
    cdef list slots = None
    cdef Tensor tensor
    cdef Py_ssize_t index
    for index in range(len(inputs)):
        tensor = <Tensor>inputs[index]
        if gradient is not None and gradient.joint is None:
            if index >= len(gradient.partials) or gradient.partials[index] is None:
                continue
        if tensor.variable and is_differentiable(tensor):
            slot = recording.watch(tensor)
        else:
            slot = recording.slot_of(tensor)
        if slot is not None:
            if slots is None:
                slots = [None] * len(inputs)
            slots[index] = slot
    return slots


cdef int record(
    Recording recording, Op op, Gradient gradient, tuple inputs, dict attrs, tuple outputs
) except -1:
    for output in outputs:
        if is_differentiable(<Tensor>output):
            break
    else:
        return 0
    cdef list slots = tracked_inputs(recording, gradient, inputs)
    if slots is None:
        return 0

    cdef Node node = Node.__new__(Node)
    node.op = op
    node.gradient = gradient
    node.input_slots = slots
    node.first_output = recording.slot_count
    node.output_count = len(outputs)
    for output in outputs:
        recording.add_slot(<Tensor>output)

    cdef bint snapshot = recording.snapshot
    cdef dict kept = {} if snapshot and any_exposed(inputs) else None
    cdef Py_ssize_t index
    if gradient is not None and gradient.joint is not None:
        node.arguments = [gradient.joint.gather(inputs, attrs, outputs, kept, snapshot)]
    elif gradient is not None:
        node.arguments = [None] * len(inputs)
        for index in range(len(inputs)):
            if slots[index] is not None:
                node.arguments[index] = (<Rule>gradient.partials[index]).gather(
                    inputs, attrs, outputs, kept, snapshot
                )
    if gradient is not None and gradient.broadcasts:
        node.broadcast_shapes = broadcast_shapes(inputs, slots, outputs[0])
    recording.nodes.append(node)
    return 0


def active_tapes():
    return [recorder for recorder in active_recorders() if isinstance(recorder, Recording)]
