"""Keeping gradients right while another thread writes to what an op reads.

Large ops run without the GIL, and nobody waits for anybody. Instead the reader finds out afterwards
that there was a write, and does its work again on copies that nothing can change:

- A forward op is computed again, so that its result and the inputs that are saved for it agree.
- A gradient rule runs again. The writer has by then moved the saved values to a snapshot.
"""

cimport cython

from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.tensor.recorders cimport this_thread
from tfbuf_ext.bindings.tensor.sharing cimport begin_write, private_copy, set_identity
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, tick
from tfbuf_ext.bindings.tensor.tracing cimport concerns_tracing
from tfbuf_ext.bindings.tensor.updates cimport takes_turns, updating
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.tensor.copy cimport copy_elements
from tfbuf_ext.core.tensor.handle cimport same_shape

from tfbuf_ext.bindings.base.errors import BadState

# The last change to any storage, and the last by any other thread than that one's.
cdef unsigned long last_thread
cdef uint64_t last_change
cdef uint64_t last_change_by_another
cdef int writers_in_all

# The op that has just returned, and the tick at which it began.
cdef void* last_op
cdef uint64_t last_start


cdef uint64_t note_change(Storage* storage) noexcept:
    """Returns the time of the change."""
    global last_thread, last_change, last_change_by_another
    cdef unsigned long thread = this_thread()
    if thread != last_thread:
        last_change_by_another = last_change
        last_thread = thread
    last_change = storage.written_at = tick()
    return last_change


cdef inline bint another_thread_wrote_since(uint64_t started) noexcept:
    if last_change < started:
        return False
    return last_thread != this_thread() or last_change_by_another > started


cdef void add_writer(Storage* storage) noexcept:
    """Call it before a write lets go of the GIL, and `remove_writer` afterwards."""
    global writers_in_all
    writers_in_all += 1
    storage.writers += 1


cdef void remove_writer(Storage* storage) noexcept:
    global writers_in_all
    writers_in_all -= 1
    storage.writers -= 1
    note_change(storage)


@cython.final
@cython.no_gc_clear
cdef class writing:
    """A block in which Python code changes a tensor's elements."""

    cdef Tensor target
    cdef bint is_open
    cdef updating turn

    def __cinit__(self, Tensor target not None):
        self.target = target

    def __enter__(self):
        if takes_turns(self.target):
            self.turn = updating((self.target,))
            self.turn.begin()
        try:
            begin_write(self.target)
        except BaseException:
            self.end()
            raise
        add_writer(self.target.handle.storage)
        self.is_open = True

    def __exit__(self, kind, error, traceback):
        self.end()

    def __dealloc__(self):
        self.end()

    cdef int end(self) except -1:
        if self.is_open:
            self.is_open = False
            remove_writer(self.target.handle.storage)
        if self.turn is not None:
            self.turn.end()
        return 0


cdef void note_start(Op op, uint64_t started) noexcept:
    """Call it as an op returns, for the `start_of` that follows with the GIL still held."""
    global last_op, last_start
    last_op = <void*>op
    last_start = started


cdef uint64_t start_of(Op op) noexcept:
    """0 for what is reported as an op but did not run as one, such as a view."""
    global last_op
    cdef bint is_known = last_op == <void*>op
    last_op = NULL
    return last_start if is_known else 0


cdef bint was_written_during(tuple inputs, uint64_t started) noexcept:
    cdef Storage* storage
    if started == 0 or not (writers_in_all or another_thread_wrote_since(started)):
        return False
    for tensor in inputs:
        storage = (<Tensor>tensor).handle.storage
        if storage.writers or storage.written_at > started:
            return True
    return False


cdef bint needs_recomputing(tuple inputs, tuple outputs) except -1:
    """Not if no tape took the op, nor for a view, whose rule reads no elements."""
    cdef Tensor output, source
    cdef bint is_recorded = False
    for output in outputs:
        is_recorded |= output.identity != 0
        for source in inputs:
            if output.handle.storage == source.handle.storage:
                return False
    return is_recorded and not concerns_tracing(inputs)


cdef tuple recompute(Op op, tuple inputs, dict attrs, tuple outputs):
    """Refills the outputs from copies of the inputs. Returns those, to record again, or None."""
    cdef Tensor output, result
    cdef TF_Status status
    if not needs_recomputing(inputs, outputs):
        return None
    if op.is_plugin:  # which may have effects, and so runs once
        raise changed_input(op)
    cdef tuple copies = tuple([private_copy(tensor) for tensor in inputs])
    for output, result in zip(outputs, op.run(copies, attrs, NULL)):
        if not same_shape(output.handle, result.handle):
            raise changed_input(op)
        init_status(&status)
        if copy_elements(output.handle, result.handle, &status) < 0:
            raise_status(&status)
        set_identity(output, 0)
    return copies


cdef object changed_input(Op op):
    return BadState(
        f"another thread wrote to an input of {op.name} while it ran, so its gradient would be "
        "wrong: give it a copy(), or hold a lock around both"
    )


cdef bint was_moved_during(object values, uint64_t started) except -1:
    """Whether another thread has moved one of these saved values to a snapshot, to write."""
    if not another_thread_wrote_since(started):
        return False
    for value in values:
        if type(value) is list:
            if was_moved_during(value, started):
                return True
        elif isinstance(value, Tensor) and (<Tensor>value).replaced_handle != NULL:
            if (<Tensor>value).handle.storage.written_at > started:
                return True
    return False


def run_on_saved(function, saved):
    """Returns `function()`, which reads the saved values. Each can make it run once more."""
    cdef uint64_t started
    while True:
        started = tick()
        result = function()
        if not was_moved_during(saved, started):
            return result
