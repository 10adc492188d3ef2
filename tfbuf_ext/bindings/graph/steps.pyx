"""What only the programs that Python runs have: Python ops, views, and a poll for signals."""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.exc cimport PyErr_CheckSignals
from cpython.number cimport PyNumber_Index
from libc.math cimport isfinite
from libc.stdint cimport int64_t

from tfbuf_ext.bindings.base.copies cimport plain_clone
from tfbuf_ext.bindings.base.dtypes cimport dtype_object
from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.ops.attrs cimport attr_from_python
from tfbuf_ext.bindings.ops.dispatch cimport Op
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.core.base.observer cimport nanoseconds
from tfbuf_ext.core.base.status cimport BAD_VALUE, TF_Status, fail, init_status, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_ABORTED, TF_CANCELLED, TF_DOUBLE, TF_FLOAT
from tfbuf_ext.core.ops.call cimport set_output
from tfbuf_ext.core.ops.op cimport find_attr
from tfbuf_ext.core.tensor.handle cimport (
    Handle, Layout, check_on_host, is_sole_holder, itemsize, layout_of, new_view, retain, same_shape
)
from tfbuf_ext.core.tensor.strides cimport is_aligned

from _thread import _local

from tfbuf_ext.bindings.base.errors import BadIndex, BadType

cdef extern from * nogil:
    """
    #include <sys/syscall.h>
    #include <unistd.h>
    #define is_first_thread() (syscall(SYS_gettid) == getpid())
    static __thread int64_t next_signal_check;
    """
    bint is_first_thread() noexcept
    int64_t next_signal_check  # a time from nanoseconds()

cdef enum:
    # Between two checks for signals, in nanoseconds.
    SHORTEST_PAUSE = 1000 * 1000
    LONGEST_PAUSE = 250 * 1000 * 1000
    # A busy thread is slow to give up the GIL. Waiting for it may take one part of this many.
    GIL_WAIT_SHARE = 25

# The exception of a Python op or a signal handler waits here while its program unwinds.
cdef object pending = _local()

# These can change their first input, so that a loop of item assignments need not copy it each time.
UPDATING_OPS = ("TfbufNumpyAddAt", "TfbufNumpyReplace")
# This gives its first input back, unless that holds an infinity or a NaN.
MENDING_OP = "TfbufNumpyMaskedMatmul"

cdef enum:
    # Above this many elements, NumPy's vectorised check repays the call to Python.
    LARGEST_NATIVE_CHECK = 8192


cdef class StepState:
    """A kernel and what it reads, which must live as long as the program."""

    def __cinit__(self):
        self.dtypes = []
        self.memory = []


cdef void* zeroed(size_t count, size_t item_size, list memory) except NULL:
    block = bytearray(count * item_size + 1)
    memory.append(block)
    return PyByteArray_AS_STRING(block)


cdef int* int_array(list items, list memory) except NULL:
    cdef int* array = <int*>zeroed(len(items), sizeof(int), memory)
    cdef Py_ssize_t index
    for index in range(len(items)):
        array[index] = items[index]
    return array


cdef int set_attrs(Call* call, object attrs, list memory) except -1:
    cdef int index
    for name, value in attrs.items() if attrs else ():
        index = find_attr(call.op, (<str?>name).encode())
        if index < 0:
            raise BadType(f"{call.op.name.decode()}: no attr named {name!r}")
        call.attrs[index] = attr_from_python(call.op, index, value, memory)
    return 0


cdef object take_python_error():
    """The exception that stopped this thread's program, or None."""
    return pending.__dict__.pop("error", None)


cdef int poll_signals(TF_Status* status) noexcept nogil:
    global next_signal_check
    cdef int64_t asked = nanoseconds()
    cdef int64_t pause
    if asked < next_signal_check:
        return 0
    # Handlers run on Python's main thread, which is another only if Python is embedded.
    pause = SHORTEST_PAUSE if is_first_thread() else LONGEST_PAUSE
    with gil:
        pause = max(pause, GIL_WAIT_SHARE * (nanoseconds() - asked))
        next_signal_check = asked + min(pause, <int64_t>LONGEST_PAUSE)
        return run_signal_handlers(status)


cdef int run_signal_handlers(TF_Status* status) noexcept:
    try:
        return PyErr_CheckSignals()
    except BaseException as error:
        pending.error = error
        return fail(status, TF_CANCELLED, "a signal handler raised an exception")


@cython.final
cdef class PythonStep(StepState):
    cdef str name
    cdef Op op
    cdef dict attrs
    cdef bint updates_in_place

    def __init__(self, str name, Op op, attrs, list dtypes):
        self.kernel = mending_kernel if op.name == MENDING_OP else python_kernel
        self.state = <void*>self
        self.dtypes = dtypes
        self.name = name
        self.op = op
        self.attrs = attrs if type(attrs) is dict else dict(attrs or {})
        self.updates_in_place = op.name in UPDATING_OPS
        if self.updates_in_place:
            self.attrs = {**self.attrs, "in_place": True}

    cdef int run(self, Call* call) except -1:
        cdef TF_Status status
        cdef Tensor result
        cdef int index
        init_status(&status)
        inputs = [wrap(retain(call.inputs[index])) for index in range(1, call.input_count)]
        # The first comes last, so that it is no sole holder if it is among the others too.
        if self.updates_in_place:
            inputs.insert(0, wrap(writable_input(call)))
        elif call.input_count > 0:
            inputs.insert(0, wrap(retain(call.inputs[0])))
        results = self.op.run(tuple(inputs), self.attrs, NULL)
        given = [(<Tensor?>item).handle.dtype for item in results]
        if given != self.dtypes:
            raise BadType(
                f"{self.op.name} gave {[dtype_object(code).name for code in given]}, but gave "
                f"{[dtype_object(code).name for code in self.dtypes]} when it was traced"
            )
        for index, result in enumerate(results):
            if check_on_host(result.handle, &status) < 0:
                raise_status(&status)
            call.outputs[index] = retain(result.handle)
        return 0


cdef Handle* writable_input(Call* call) except NULL:
    """The first input if nothing else needs its memory, and otherwise a copy."""
    cdef Handle* first = call.inputs[0]
    if call.may_reuse_inputs and first.compact and not first.readonly and is_sole_holder(first):
        return retain(first)
    return plain_clone(first)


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


cdef int python_kernel(Call* call) noexcept nogil:
    # Only a Python thread runs such a program, so this needs no guard against shutdown.
    with gil:
        return run_python_op(call)


cdef int run_python_op(Call* call) noexcept:
    cdef PythonStep step = <PythonStep>call.op.state
    try:
        return step.run(call)
    except BaseException as error:
        pending.error = error
        note_node(error, step.name)
        return fail(call.status, TF_ABORTED, "a Python op raised an exception")


cdef void note_node(object error, str name) noexcept:
    """Apart, so that the step still fails if the exception refuses a note."""
    error.add_note(f"in node {name!r}")


cdef struct ViewAxis:
    int source  # or -1 for a new axis
    int64_t step

cdef struct View:
    Handle expected  # only its shape
    int64_t* starts  # for each of the source's axes
    ViewAxis* axes
    int64_t* shape
    int ndim


@cython.final
cdef class ViewStep(StepState):
    """Basic indexing, in terms that hold for a source with any strides."""

    cdef View view

    def __init__(self, int dtype, tuple shape, tuple key):
        self.kernel = view_kernel
        self.state = &self.view
        self.dtypes = [dtype]
        rest = len(shape) - sum([entry is not None and entry is not Ellipsis for entry in key])
        if rest < 0 or key.count(Ellipsis) > 1:
            raise BadIndex(f"{key} is no index for shape {shape}")
        at = key.index(Ellipsis) if Ellipsis in key else len(key)
        key = key[:at] + (slice(None),) * rest + key[at + 1:]

        cdef View* view = &self.view
        view.expected.ndim = len(shape)
        view.expected.shape = <int64_t*>zeroed(len(shape), sizeof(int64_t), self.memory)
        view.starts = <int64_t*>zeroed(len(shape), sizeof(int64_t), self.memory)
        view.axes = <ViewAxis*>zeroed(len(key), sizeof(ViewAxis), self.memory)
        view.shape = <int64_t*>zeroed(len(key), sizeof(int64_t), self.memory)
        cdef int axis = 0
        for entry in key:
            if entry is None:
                self.add_axis(-1, 1, 0)
                continue
            view.expected.shape[axis] = shape[axis]
            positions = range(shape[axis])
            if type(entry) is slice:
                positions = positions[entry]
                view.starts[axis] = positions.start
                self.add_axis(axis, len(positions), positions.step if len(positions) > 1 else 1)
            elif -shape[axis] <= PyNumber_Index(entry) < shape[axis]:
                view.starts[axis] = positions[entry]
            else:
                raise BadIndex(f"{key} is out of bounds for shape {shape}")
            axis += 1

    cdef int add_axis(self, int source, int64_t size, int64_t step) except -1:
        if self.view.ndim == MAX_RANK:
            raise BadIndex(f"the result would pass the limit of rank {<int>MAX_RANK}")
        self.view.axes[self.view.ndim] = ViewAxis(source, step)
        self.view.shape[self.view.ndim] = size
        self.view.ndim += 1
        return 0


cdef int view_kernel(Call* call) noexcept nogil:
    cdef const View* view = <View*>call.op.state
    cdef const Handle* source = call.inputs[0]
    if not same_shape(source, &view.expected):
        return fail(
            call.status, BAD_VALUE, "the index was traced for shape %s, but the tensor has %s",
            shape_text(view.expected.shape, view.expected.ndim).text,
            shape_text(source.shape, source.ndim).text
        )
    cdef int64_t strides[MAX_RANK]
    cdef bint empty = source.count == 0
    cdef int axis
    for axis in range(view.ndim):
        strides[axis] = view.axes[axis].step
        if view.axes[axis].source >= 0:
            strides[axis] *= source.strides[view.axes[axis].source]
        empty |= view.shape[axis] == 0
    cdef Layout layout = layout_of(source)
    layout.shape = view.shape
    layout.strides = strides
    layout.ndim = view.ndim
    for axis in range(0 if empty else source.ndim):
        layout.data += view.starts[axis] * source.strides[axis] * itemsize(source)
    return set_output(call, 0, new_view(&layout, source.storage, call.status))
