# cython: boundscheck=False, wraparound=False
"""The backward half of a tape: one loop over its nodes, last to first.

A cotangent is a tensor, or a pair of a tensor and a mask outside which it is exactly zero. Until it
is needed, a slot may hold a `PartialSum` in its place. This loop handles plain tensors of the right
shape itself, and leaves the rest to `cotangents`.
"""

from tfbuf_ext.bindings.base.hooks cimport hooks
from tfbuf_ext.bindings.ops.operators cimport Dispatcher
from tfbuf_ext.bindings.tape.recording cimport NO_SLOT, RecordedOp, Recording
from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.bindings.tensor.tracing cimport current_tracer
from tfbuf_ext.core.tensor.handle cimport itemsize

# What a slot is to the walk.
cdef enum:
    IRRELEVANT = 0
    DEPENDS_ON_SOURCE = 1
    SOURCE = 2

# This many roundings do a 16-bit sum no harm. A longer one moves to float32.
cdef enum:
    SHORT_SUM_ADDITIONS = 2


cdef inline bint is_wanted(RecordedOp node, Py_ssize_t index, const unsigned char* role) noexcept:
    return node.input_slots[index] != NO_SLOT and role[node.input_slots[index]] != IRRELEVANT


cdef Py_ssize_t checked_slot(Py_ssize_t slot, Py_ssize_t slot_count) except -1:
    if not 0 <= slot < slot_count:
        raise IndexError(f"the tape has no slot {slot}")
    return slot


cdef bytearray find_roles(list nodes, Py_ssize_t slot_count, list sources):
    cdef bytearray roles = bytearray(slot_count)
    cdef unsigned char* role = roles
    cdef RecordedOp node
    cdef Py_ssize_t index, output
    for slot in sources:
        if slot is not None:
            role[checked_slot(slot, slot_count)] = SOURCE
    for node in nodes:
        for index in range(node.input_count):
            if is_wanted(node, index, role):
                for output in range(node.first_output, node.first_output + node.output_count):
                    role[output] = max(role[output], <unsigned char>DEPENDS_ON_SOURCE)
                break
    return roles


cdef int accumulate(
    list values, unsigned char* additions, Py_ssize_t slot, object value, object cotangents
) except -1:
    previous = values[slot]
    if previous is None:
        values[slot] = value
        return 0
    cdef bint is_long = additions[slot] == SHORT_SUM_ADDITIONS
    if not is_long:
        additions[slot] += 1
    if is_plain(previous, is_long) and isinstance(value, Tensor):
        values[slot] = (<Dispatcher?>hooks.add).binary(previous, value, None)
    else:
        values[slot] = cotangents.accumulated(previous, value, is_long)
    return 0


cdef inline bint is_plain(object total, bint is_long) noexcept:
    """Whether it is a tensor, and wide enough to hold the sum."""
    return isinstance(total, Tensor) and (not is_long or itemsize((<Tensor>total).handle) > 2)


cdef inline bint is_partial_sum(object value) noexcept:
    return not (value is None or isinstance(value, Tensor) or type(value) is tuple)


cdef object finished(list values, Py_ssize_t slot):
    if is_partial_sum(values[slot]):
        values[slot] = values[slot].total()
    return values[slot]


cdef inline object take(RecordedOp node, list values, Py_ssize_t slot, const unsigned char* role):
    value = values[slot]
    if is_partial_sum(value):
        if role[slot] == SOURCE or node.gradient is None or node.gradient.kind != "pieces":
            value = finished(values, slot)
    if role[slot] != SOURCE:
        values[slot] = None
    return value


cdef inline int deliver(
    RecordedOp node, Py_ssize_t index, object value, list values, unsigned char* additions,
    object cotangents
) except -1:
    if value is None:
        return 0
    if node.broadcast_shapes is not None and node.broadcast_shapes[index] is not None:
        value = cotangents.unbroadcast(value, node.broadcast_shapes[index])
    return accumulate(values, additions, node.input_slots[index], value, cotangents)


cdef int step(
    RecordedOp node, list values, unsigned char* additions, const unsigned char* role,
    object cotangents
) except -1:
    cdef bint reached = False
    cdef bint masked = False
    cdef Py_ssize_t index
    if node.output_count == 1:
        incoming = take(node, values, node.first_output, role)
        reached = incoming is not None
        masked = type(incoming) is tuple
    else:
        incoming = []
        for index in range(node.output_count):
            value = take(node, values, node.first_output + index, role)
            reached |= value is not None
            masked |= type(value) is tuple
            incoming.append(value)
    if not reached:
        return 0
    if not masked and node.gradient is not None and node.gradient.joint is None:
        for index in range(node.input_count):
            if is_wanted(node, index, role):
                deliver(node, index, node.partial(index, incoming), values, additions, cotangents)
        return 0
    cdef list wanted = [is_wanted(node, index, role) for index in range(node.input_count)]
    if True not in wanted:
        return 0
    cdef list results = (
        cotangents.pull_masked(node, incoming, wanted) if masked else node.pull(incoming, wanted)
    )
    for index in range(node.input_count):
        deliver(node, index, results[index], values, additions, cotangents)
    return 0


def walk(Recording recording not None, list seeds, list sources, cotangents, bint consume):
    """Returns the cotangent of each slot in `sources`, or None. `seeds` pairs slots with values.

    If `consume`, the recording is emptied, and each node's saved values go once it has run.
    """
    if (tracer := current_tracer()) is not None:
        tracer.fix_sizes()  # a tape keeps shapes as numbers
    # A persistent tape that is still recording adds to its list while this runs.
    cdef list nodes = recording.nodes if consume else list(recording.nodes)
    cdef list values = [None] * recording.slot_count
    cdef bytearray additions = bytearray(recording.slot_count)  # how many each slot has had
    cdef bytearray roles = find_roles(nodes, recording.slot_count, sources)
    if consume:
        recording.clear()
    for slot, value in seeds:
        accumulate(values, additions, checked_slot(slot, len(values)), value, cotangents)
    try:
        while nodes:
            step(<RecordedOp>nodes.pop(), values, additions, roles, cotangents)
    finally:
        nodes.clear()
    return [None if slot is None else finished(values, slot) for slot in sources]
