# cython: boundscheck=False, wraparound=False
"""The forward half of a tape: a flat list of nodes, joined by numbered slots."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from tfbuf_ext.bindings.base.threads cimport this_thread
from tfbuf_ext.bindings.ops.dispatch cimport get_op
from tfbuf_ext.bindings.tape.rules cimport Rule
from tfbuf_ext.bindings.tensor.escapes cimport Escape
from tfbuf_ext.bindings.tensor.races cimport was_moved_during
from tfbuf_ext.bindings.tensor.recorders cimport (
    Recorder, push_recorder, remove_recorder, thread_recorders
)
from tfbuf_ext.bindings.tensor.sharing cimport ensure_identity, set_identity
from tfbuf_ext.bindings.tensor.tensor cimport tick
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_COMPLEX, KIND_FLOAT
from tfbuf_ext.core.tensor.handle cimport same_shape

from tfbuf_ext.bindings.base.errors import BadState, NotFoundError, OutOfMemory, with_builtin
from tfbuf_ext.bindings.tape.rules import unchanged

cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void* obj)

cdef enum:
    FIRST_TABLE_SIZE = 64


cdef inline bint is_differentiable(Tensor tensor) noexcept:
    return DTYPES[tensor.handle.dtype].kind in (KIND_FLOAT, KIND_COMPLEX)


cdef inline object call_rule(Rule rule, object cotangent, tuple arguments):
    if len(arguments) == 0:
        return cotangent if rule.is_unchanged else rule.function(cotangent)
    cdef uint64_t started
    while True:
        started = tick()
        if len(arguments) == 1:
            result = rule.function(cotangent, arguments[0])
        elif len(arguments) == 2:
            result = rule.function(cotangent, arguments[0], arguments[1])
        else:
            result = rule.function(cotangent, *arguments)
        if not was_moved_during(arguments, started):
            return result


@cython.final
cdef class RecordedOp:
    """One recorded op."""

    def __dealloc__(self):
        if self.input_slots != self.inline_slots:
            PyMem_Free(self.input_slots)

    cdef object partial(self, Py_ssize_t index, object cotangent):
        return call_rule(
            <Rule>self.gradient.partials[index], cotangent, <tuple>self.arguments[index]
        )

    cpdef list pull(self, object cotangent, list wanted):
        """Runs the rules of the inputs that are `wanted`. Returns a value or None for each."""
        cdef Py_ssize_t index
        if self.gradient is None:
            raise with_builtin(NotFoundError, LookupError)(
                f"op {self.op.name} has no gradient rule: give it one with "
                "tfbuf.register_gradient, or pass its inputs through tfbuf.stop_gradient"
            )
        cdef list results = [None] * self.input_count
        values = None
        if self.gradient.joint is not None:
            values = call_rule(self.gradient.joint, cotangent, self.arguments)
        for index, is_wanted in enumerate(wanted[:self.input_count]):
            if is_wanted and self.input_slots[index] != NO_SLOT:
                with cython.boundscheck(True):
                    results[index] = (
                        self.partial(index, cotangent) if values is None else values[index]
                    )
        return results


cdef inline SlotEntry* entry_for(SlotEntry* table, size_t size, uint64_t identity) noexcept:
    """The identity's entry, or the free one where it belongs."""
    # Identities are mostly consecutive. Runs of eight stay together, for the cache's sake.
    cdef size_t index = ((identity >> 3) * <uint64_t>0x9E3779B97F4A7C15 >> 24 << 3) + (identity & 7)
    while table[index & (size - 1)].identity not in (0, identity):
        index += 1
    return &table[index & (size - 1)]


def refuse_other_thread(cotangent):
    raise BadState(
        "the target depends on a value that another thread computed from this tape's tensors or "
        "variables, in a way that the tape cannot record: compute it on the tape's thread, or pass "
        "it through tfbuf.stop_gradient"
    )


def refusal_of_unseen_read(str op_name):
    def refuse(cotangent):
        raise BadState(
            f"op {op_name} reads a variable or a recorded tensor that is not one of its inputs, so "
            "its gradient would be dropped: pass it as an input, or through tfbuf.stop_gradient"
        )

    return refuse


@cython.final
cdef class Recording:
    """Records the ops that depend on what it watches."""

    def __cinit__(self, bint snapshot):
        self.snapshot = snapshot
        self.enclosing = []
        self.watched_slots = set()
        self.nodes = []
        self.serial = tick()

    def __dealloc__(self):
        PyMem_Free(self.table)

    def clear(self):
        PyMem_Free(self.table)
        self.table = NULL
        self.table_size = 0
        self.slot_count = 0
        self.watched_slots = set()
        self.nodes = []
        self.private_slots = 0
        self.serial = tick()
        self.escapes = None

    cdef int grow_table(self) except -1:
        cdef size_t size = max(4 * self.table_size, <size_t>FIRST_TABLE_SIZE)
        cdef SlotEntry* table = <SlotEntry*>PyMem_Calloc(size, sizeof(SlotEntry))
        if table == NULL:
            raise OutOfMemory("out of memory for the tape")
        cdef size_t index
        for index in range(self.table_size):
            if self.table[index].identity != 0:
                entry_for(table, size, self.table[index].identity)[0] = self.table[index]
        PyMem_Free(self.table)
        self.table = table
        self.table_size = size
        return 0

    cdef Py_ssize_t add_slot(self, Tensor tensor) except -1:
        return self.add_identity(ensure_identity(tensor) if is_differentiable(tensor) else 0)

    cdef Py_ssize_t add_identity(self, uint64_t identity) except -1:
        if 2 * <size_t>self.slot_count >= self.table_size:
            self.grow_table()
        if identity != 0:
            entry_for(self.table, self.table_size, identity)[0] = SlotEntry(
                identity, self.slot_count
            )
        self.slot_count += 1
        return self.slot_count - 1

    cdef Py_ssize_t find_identity(self, uint64_t identity) noexcept:
        if identity == 0 or self.table == NULL:
            return NO_SLOT
        cdef SlotEntry* entry = entry_for(self.table, self.table_size, identity)
        return NO_SLOT if entry.identity == 0 else entry.slot

    cdef Py_ssize_t find_slot(self, Tensor tensor) noexcept:
        return self.find_identity(tensor.identity)

    cdef list escapes_on(self, Tensor tensor):
        """How other threads have derived the tensor from this tape's values. May be None."""
        if tensor.escapes is None:
            return None
        return [escape for escape in tensor.escapes if (<Escape>escape).tape == self.serial]

    cdef int admit(self, Tensor tensor) except -1:
        """Gives a value that another thread derived a node, which refuses to be differentiated."""
        if tensor.escapes is None or (self.find_slot(tensor) != NO_SLOT and not tensor.overwritten):
            return 0
        cdef list escapes = self.escapes_on(tensor)
        if not escapes:
            return 0
        cdef list sources = list(set().union(*[(<Escape>escape).sources for escape in escapes]))
        cdef RecordedOp node = empty_node(len(sources))
        cdef Py_ssize_t index, slot
        for index in range(len(sources)):
            slot = self.find_identity(sources[index])
            if slot == NO_SLOT:  # a variable that this thread has not read
                slot = self.add_identity(sources[index])
                self.watched_slots.add(slot)
            node.input_slots[index] = slot
        node.op = get_op("StopGradient")
        node.gradient = Gradient((), refuse_other_thread, (), "other")
        node.arguments = ()
        node.output_count = 1
        if tensor.overwritten:
            set_identity(tensor, 0)
        node.first_output = self.add_slot(tensor)
        self.watched_slots.add(node.first_output)
        self.nodes.append(node)
        return 0

    cdef bint is_stale(self, Tensor tensor) except -1:
        """Whether the op that this tape has for the tensor no longer accounts for its value."""
        cdef Py_ssize_t slot = self.find_slot(tensor) if tensor.overwritten else NO_SLOT
        return slot != NO_SLOT and slot not in self.watched_slots

    cpdef check_current(self, Tensor tensor):
        if self.is_stale(tensor):
            raise BadState(
                f"a recorded result of shape {tensor.shape} was changed in place while the tape "
                "was not recording, so its gradient would be wrong: change it while the tape "
                "records, change a copy, or pass it through tfbuf.stop_gradient"
            )

    cpdef Py_ssize_t watch(self, Tensor tensor) except -1:
        self.admit(tensor)
        if self.is_stale(tensor):
            set_identity(tensor, 0)
        cdef Py_ssize_t slot = self.find_slot(tensor)
        if slot == NO_SLOT:
            slot = self.add_slot(tensor)
            self.watched_slots.add(slot)
        return slot

    def slot_of(self, Tensor tensor not None):
        """None if the tensor's value is not on this tape."""
        self.admit(tensor)
        cdef Py_ssize_t slot = self.find_slot(tensor)
        return None if slot == NO_SLOT else slot

    cpdef bint tracks(self, Tensor tensor) except -1:
        """Whether an op on the tensor would be recorded."""
        if self.find_slot(tensor) != NO_SLOT or (tensor.variable and is_differentiable(tensor)):
            return True
        if tensor.escapes is not None and self.escapes_on(tensor):
            return True
        for outer in self.enclosing:
            if (<Recording?>outer).tracks(tensor):
                return True
        return False

    def record_with(self, Op op, Gradient gradient, tuple inputs, tuple outputs):
        """Records a step whose rule belongs to this one call."""
        record(self, op, gradient, inputs, None, outputs)


cdef inline bint has_rule(Gradient gradient, Py_ssize_t index) noexcept:
    """An op with no gradient at all is recorded too, so that the walk can name it."""
    if gradient is None or gradient.joint is not None:
        return True
    return index < len(gradient.partials) and gradient.partials[index] is not None


cdef RecordedOp new_node(Recording recording, Gradient gradient, tuple inputs):
    """With its input slots filled in, or None if no input can get a gradient."""
    cdef RecordedOp node = None
    cdef Tensor tensor
    cdef Py_ssize_t index, slot
    for index in range(len(inputs)):
        tensor = <Tensor>inputs[index]
        if not has_rule(gradient, index):
            continue
        if tensor.variable and is_differentiable(tensor):
            slot = recording.watch(tensor)
        else:
            if tensor.escapes is not None:
                recording.admit(tensor)
            slot = recording.find_slot(tensor)
            if tensor.overwritten:
                recording.check_current(tensor)
        if slot != NO_SLOT:
            if node is None:
                node = empty_node(len(inputs))
            node.input_slots[index] = slot
    return node


cdef inline RecordedOp empty_node(Py_ssize_t input_count):
    cdef RecordedOp node = RecordedOp.__new__(RecordedOp)
    cdef Py_ssize_t index
    node.input_slots = node.inline_slots
    if input_count > INLINE_SLOTS:
        node.input_slots = <Py_ssize_t*>PyMem_Malloc(input_count * sizeof(Py_ssize_t))
        if node.input_slots == NULL:
            raise OutOfMemory("out of memory for the tape")
    node.input_count = input_count
    for index in range(input_count):
        node.input_slots[index] = NO_SLOT
    return node


cdef bint any_exposed(tuple tensors) noexcept:
    for tensor in tensors:
        if (<Tensor>tensor).handle.storage.exposed:
            return True
    return False


cdef tuple rule_arguments(RecordedOp node, tuple inputs, dict attrs, tuple outputs, bint snapshot):
    cdef Gradient gradient = node.gradient
    cdef dict kept = {} if snapshot and any_exposed(inputs) else None
    if gradient.joint is not None:
        return gradient.joint.gather(inputs, attrs, outputs, kept, snapshot)
    cdef tuple arguments = PyTuple_New(node.input_count)
    cdef Py_ssize_t index
    for index in range(node.input_count):
        values = None
        if node.input_slots[index] != NO_SLOT:
            values = (<Rule>gradient.partials[index]).gather(inputs, attrs, outputs, kept, snapshot)
        Py_INCREF(values)
        PyTuple_SET_ITEM(arguments, index, values)
    PyObject_GC_UnTrack(<void*>arguments)
    return arguments


cdef tuple broadcast_shapes(RecordedOp node, tuple inputs, Tensor output):
    cdef list shapes = None
    cdef Tensor tensor
    cdef Py_ssize_t index
    for index in range(node.input_count):
        tensor = <Tensor>inputs[index]
        if node.input_slots[index] != NO_SLOT and not same_shape(tensor.handle, output.handle):
            if shapes is None:
                shapes = [None] * node.input_count
            shapes[index] = tensor.shape
    return None if shapes is None else tuple(shapes)


cdef RecordedOp record(
    Recording recording, Op op, Gradient gradient, tuple inputs, dict attrs, tuple outputs
):
    for output in outputs:
        if is_differentiable(<Tensor>output):
            break
    else:
        return None
    # A snapshot lets other threads run, and this node's slots mean nothing after a reset.
    cdef list nodes = recording.nodes
    cdef RecordedOp node = new_node(recording, gradient, inputs)
    if node is None:
        return None
    node.op = op
    node.gradient = gradient
    node.first_output = recording.slot_count
    node.output_count = len(outputs)
    for output in outputs:
        recording.add_slot(<Tensor>output)
    if gradient is not None:
        node.arguments = rule_arguments(node, inputs, attrs, outputs, recording.snapshot)
        if gradient.broadcasts:
            node.broadcast_shapes = broadcast_shapes(node, inputs, <Tensor>outputs[0])
    nodes.append(node)
    return node


@cython.final
cdef class Feed(Recorder):
    """Passes the ops of the thread that made it, and of its workers, to a recording."""

    cdef Recording recording

    def __init__(self, Recording recording not None):
        self.recording = recording
        push_recorder(self)

    def close(self):
        self.recording = None
        remove_recorder(self)

    cpdef record(self, object op, tuple inputs, dict attrs, tuple outputs):
        cdef Recording recording = self.recording  # which another thread may let go of
        cdef RecordedOp node = record(recording, op, (<Op?>op).gradient, inputs, attrs, outputs)
        # The collector's time would grow with them all. Only a joint rule, such as that of a
        # traced call, keeps anything that can lead back to a tape.
        if node is not None and (node.gradient is None or node.gradient.joint is None):
            PyObject_GC_UnTrack(<void*>node)

    cdef bint tracks(self, Tensor tensor) except -1:
        cdef Recording recording = self.recording
        return recording is not None and recording.tracks(tensor)

    cdef int refuse_gradient(self, object op, tuple unseen, tuple outputs) except -1:
        rules = (unchanged,) + (refusal_of_unseen_read(op.name),) * len(unseen)
        gradient = Gradient(rules, None, (), "other")
        for output in outputs:
            self.recording.record_with(op, gradient, (output, *unseen), (output,))
        return 0

    cdef bint follows(self, Tensor tensor) except -1:
        cdef Recording recording = self.recording
        if recording is None:
            return False
        return recording.tracks(tensor) or is_known_to(recording, tensor)

    cdef bint has_lent(self, Tensor tensor) except -1:
        cdef Recording recording = self.recording
        if recording is None or self.paused:
            return False
        if is_private(recording, tensor):
            return True
        if tensor.escapes is not None:
            for escape in tensor.escapes:
                if (<Escape>escape).tape == recording.serial and (<Escape>escape).is_worker:
                    return True
        return False

    cdef int add_escapes(self, Tensor tensor, list escapes) except -1:
        cdef Recording recording = self.recording
        if recording is None or not is_differentiable(tensor):
            return 0
        if tensor.escapes is not None:
            for escape in tensor.escapes:
                if (<Escape>escape).tape == recording.serial and escape not in escapes:
                    escapes.append(escape)
        if not self.paused and is_known_to(recording, tensor):
            escape = note_read(recording, tensor)
            if escape not in escapes:
                escapes.append(escape)
        return 0


cdef bint is_known_to(Recording recording, Tensor tensor) except -1:
    if tensor.variable or recording.find_slot(tensor) != NO_SLOT:
        return True
    # A variable that only the calling thread has read, as that thread's own tape has saved it.
    if tensor.identity == 0 or recording.escapes is None:
        return False
    escape = recording.escapes.get(this_thread())
    return escape is not None and tensor.identity in (<Escape>escape).sources


cdef bint is_private(Recording recording, Tensor tensor) except -1:
    """Whether the value exists only for this tape. Any thread may share one that is watched."""
    if tensor.variable or tensor.saved:
        return False
    cdef Py_ssize_t slot = recording.find_slot(tensor)
    if slot == NO_SLOT:
        return False
    return slot < recording.private_slots or slot not in recording.watched_slots


cdef Escape note_read(Recording recording, Tensor tensor):
    """Notes that the calling thread, which is not the tape's, has read one of its values."""
    if recording.escapes is None:
        recording.escapes = {}
    cdef Escape escape = recording.escapes.get(this_thread())
    if escape is None:
        escape = Escape.__new__(Escape)
        escape.tape = recording.serial
        escape.sources = set()
        recording.escapes[this_thread()] = escape
    escape.sources.add(ensure_identity(tensor))
    escape.is_worker |= is_private(recording, tensor)
    return escape


def active_tapes():
    """The recordings that this thread's ops go to."""
    return [
        (<Feed>recorder).recording for recorder in thread_recorders()
        if type(recorder) is Feed and (<Feed>recorder).is_open and not (<Feed>recorder).paused
    ]


def tracked(tensors, tapes):
    """For each tensor, whether any of the tapes would record an op on it."""
    found = []
    for tensor in tensors:
        for tape in tapes:
            if (<Recording?>tape).tracks(tensor):
                found.append(True)
                break
        else:
            found.append(False)
    return tuple(found)
