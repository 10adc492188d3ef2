"""Built-in ops that Python computes: their entries in the registry, and the kernels that plans run.

Eager calls run their functions directly. A node's payload is the dict of its attrs.
"""

from cpython.number cimport PyNumber_AsSsize_t
from cpython.ref cimport Py_INCREF
from cpython.slice cimport PySlice_Unpack
from libc.math cimport isfinite
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from tfbuf_ext.bindings.base.copies cimport plain_clone
from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.exchange.numpy_calls cimport ASSIGNS_TO_FIRST, PICKS_FROM_FIRST
from tfbuf_ext.bindings.ops.dispatch cimport get_op
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.core.base.latest_failure cimport discard_failure
from tfbuf_ext.core.base.status cimport TF_Message, fail, init_status, new_zeroed
from tfbuf_ext.core.base.types cimport TF_ABORTED, TF_CANCELLED, TF_DOUBLE, TF_FLOAT
from tfbuf_ext.core.kernels.array.basic_index cimport (
    KEY_ELLIPSIS, KEY_NEW_AXIS, KEY_POSITION, KEY_SLICE, IndexKey, KeyItem, basic_index
)
from tfbuf_ext.core.kernels.catalog cimport register_op
from tfbuf_ext.core.ops.call cimport set_output
from tfbuf_ext.core.ops.flags cimport (
    OP_COSTLY, OP_FROM_USER, OP_IN_PYTHON, OP_SIZED_BY_VALUES, OP_SLICES, OP_STATEFUL,
    OP_UPDATES_INPUT, OP_VIEW
)
from tfbuf_ext.core.ops.op cimport CPU, Kernel
from tfbuf_ext.core.ops.op_spec cimport new_untyped_op
from tfbuf_ext.core.tensor.handle cimport Handle, check_on_host, is_sole_holder, itemsize, retain
from tfbuf_ext.core.tensor.strides cimport is_aligned

from _thread import _local

from tfbuf_ext.bindings.base.errors import BadValue

cdef enum:
    # Above this many elements, NumPy's vectorised check repays the call to Python.
    LARGEST_NATIVE_CHECK = 8192

# The exception of a Python op or a signal handler waits here while its run unwinds.
cdef object pending = _local()
cdef bytes STAND_IN_MESSAGE = b"Python raised an exception"


cdef int hold_exception(object error, TF_Status* status) noexcept:
    cdef int code = TF_ABORTED if isinstance(error, Exception) else TF_CANCELLED
    fail(status, code, "%s", <const char*>STAND_IN_MESSAGE)
    keep_pending(error)
    return -1


cdef void keep_pending(object error) noexcept:
    pending.error = error


cdef void forget_exception() noexcept:
    pending.__dict__.pop("error", None)


cdef int raise_failure(TF_Status* status) except -1:
    error = pending.__dict__.pop("error", None)
    cdef bytes message = TF_Message(status)
    if error is None or not message.endswith(STAND_IN_MESSAGE):
        raise_status(status)
    cdef bint is_from_an_op = status.code == TF_ABORTED
    discard_failure(status)
    nodes = message.removesuffix(STAND_IN_MESSAGE).removesuffix(b": ")
    if nodes and is_from_an_op:
        add_note(error, f"in {nodes.decode(errors='replace')}")
    raise error


cdef void add_note(object error, str note) noexcept:
    """Apart, so that the exception is still raised if it refuses a note."""
    error.add_note(note)


cdef Op op_of(const OpDef* definition):
    if definition.flags & OP_IN_PYTHON:
        return <Op>definition.state
    return get_op(definition.name.decode())


cdef tuple inputs_of(const Call* call):
    return tuple([wrap(retain(call.inputs[index])) for index in range(call.input_count)])


cdef int set_outputs(Call* call, tuple results) except -1:
    cdef TF_Status status
    cdef int index
    init_status(&status)
    if len(results) != call.output_count:
        raise BadValue(
            f"it gave {len(results)} results, but {call.output_count} when it was traced"
        )
    for index in range(call.output_count):
        if check_on_host((<Tensor?>results[index]).handle, &status) < 0:
            raise_status(&status)
        call.outputs[index] = retain((<Tensor>results[index]).handle)
    return 0


cdef int run_op(Call* call) except -1:
    cdef dict attrs = <dict>call.state
    if not call.op.flags & OP_UPDATES_INPUT:
        return set_outputs(call, (<Op>call.op.state).run(inputs_of(call), attrs, NULL))
    # The others come first, so that the target is no sole holder if it is among them too.
    others = [wrap(retain(call.inputs[index])) for index in range(1, call.input_count)]
    inputs = (wrap(writable_input(call)), *others)
    return set_outputs(call, (<Op>call.op.state).run(inputs, {**attrs, "in_place": True}, NULL))


cdef Handle* writable_input(Call* call) except NULL:
    """The first input if nothing else needs its memory, and otherwise a copy."""
    cdef Handle* first = call.inputs[0]
    if call.may_reuse_inputs and first.compact and not first.readonly and is_sole_holder(first):
        return retain(first)
    return plain_clone(first)


cdef int run_op_or_hold(Call* call) noexcept:
    try:
        return run_op(call)
    except BaseException as error:
        return hold_exception(error, call.status)


cdef int python_kernel(Call* call) noexcept nogil:
    # Only a Python thread runs a plan with such a step, so this needs no guard against shutdown.
    with gil:
        return run_op_or_hold(call)


cdef bint is_surely_finite(Handle* handle) noexcept nogil:
    cdef int64_t index
    if handle.count > LARGEST_NATIVE_CHECK or handle.dtype not in (TF_FLOAT, TF_DOUBLE):
        return False
    if not (handle.compact and is_aligned(handle.data, itemsize(handle))):
        return False
    if handle.dtype == TF_FLOAT:
        for index in range(handle.count):
            if not isfinite((<float*>handle.data)[index]):
                return False
    else:
        for index in range(handle.count):
            if not isfinite((<double*>handle.data)[index]):
                return False
    return True


cdef int mending_kernel(Call* call) noexcept nogil:
    if is_surely_finite(call.inputs[0]):
        return set_output(call, 0, retain(call.inputs[0]))
    return python_kernel(call)


cdef int read_key_item(object entry, KeyItem* item) except -1:
    cdef Py_ssize_t start = 0, stop = 0, step = 0
    if entry is None:
        item[0] = KeyItem(KEY_NEW_AXIS, 0, 0, 0)
    elif entry is Ellipsis:
        item[0] = KeyItem(KEY_ELLIPSIS, 0, 0, 0)
    elif type(entry) is slice:
        PySlice_Unpack(entry, &start, &stop, &step)
        item[0] = KeyItem(KEY_SLICE, start, stop, step)
    else:
        item[0] = KeyItem(KEY_POSITION, PyNumber_AsSsize_t(entry, IndexError), 0, 0)
    return 0


cdef IndexKey* read_key(dict attrs, TF_Status* status) noexcept:
    cdef IndexKey* key = NULL
    cdef int index
    try:
        entries = <tuple?>attrs["key"]
        key = <IndexKey*>new_zeroed(sizeof(IndexKey) + len(entries) * sizeof(KeyItem), status)
        if key != NULL:
            key[0] = IndexKey(<KeyItem*>(key + 1), len(entries))
            for index in range(key.count):
                read_key_item(entries[index], &key.items[index])
        return key
    except BaseException as error:
        free(key)
        hold_exception(error, status)
        return NULL


cdef void* create_key(const Call* call) noexcept nogil:
    with gil:
        return read_key(<dict>call.state, call.status)


cdef void destroy_key(void* key) noexcept nogil:
    free(key)


cdef dict FLAGS = {
    "costly": OP_COSTLY,
    "has_effects": OP_STATEFUL,
    "indexes": OP_VIEW | OP_SLICES,
    "runs_users_code": OP_FROM_USER | OP_STATEFUL,
    "updates_first": OP_UPDATES_INPUT,
    # These concern only the bindings.
    "assigns_to_first": 0,
    "mends_first": 0,
    "picks_from_first": 0,
}


cdef Kernel kernel_for(list facts) except *:
    if "indexes" in facts:
        return Kernel(basic_index, create_key, destroy_key)
    if "mends_first" in facts:
        return Kernel(mending_kernel, NULL, NULL)
    return Kernel(python_kernel, NULL, NULL)


def define_op(
    str name not None, forward, str facts="", *, bint runs_numpy=True, shapes=None, sized_by=None
):
    cdef list stated = facts.split()
    cdef int flags = OP_IN_PYTHON if sized_by is None else OP_IN_PYTHON | OP_SIZED_BY_VALUES
    cdef TF_Status status
    for fact in stated:
        flags |= <int>FLAGS[fact]
    cdef Op op = Op.__new__(Op)
    op.name = name
    # Lent views are plain arrays, so NumPy's search for overrides can be skipped.
    op.forward = getattr(forward, "__wrapped__", forward) if runs_numpy else forward
    op.runs_numpy = runs_numpy
    op.shapes, op.sized_by = shapes, sized_by
    if "assigns_to_first" in stated:
        op.lending = ASSIGNS_TO_FIRST
    elif "picks_from_first" in stated:
        op.lending = PICKS_FROM_FIRST
    cdef Kernel kernel = kernel_for(stated)
    init_status(&status)
    cdef OpDef* definition = new_untyped_op(name.encode(), &status)
    if definition == NULL:
        raise_status(&status)
    definition.flags |= flags
    definition.kernels[CPU] = kernel
    definition.state = <void*>op
    op.definition = definition
    if register_op(definition, &status) < 0:
        raise_status(&status)
    Py_INCREF(op)  # for ever, like its definition
    return op
