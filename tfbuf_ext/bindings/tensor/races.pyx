"""Keeping gradients right while another thread writes to what an op reads.

Large ops run without the GIL, and nobody waits for anybody. Instead the reader finds out afterwards
that there was a write, and does its work again on copies that nothing can change:

- A forward op is computed again, so that its result and the inputs that are saved for it agree.
  See `recompute` in ops/interception.pyx.
- A gradient rule runs again. The writer has by then moved the saved values to a snapshot.
"""

from tfbuf_ext.bindings.base.threads cimport this_thread
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, tick

# The last change to any storage, and the last by any other thread than that one's.
cdef unsigned long last_thread
cdef uint64_t last_change
cdef uint64_t last_change_by_another
cdef int writers_in_all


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


cdef bint was_written_during(tuple inputs, uint64_t started) noexcept:
    cdef Storage* storage
    if started == 0 or not (writers_in_all or another_thread_wrote_since(started)):
        return False
    for tensor in inputs:
        storage = (<Tensor>tensor).handle.storage
        if storage.writers or storage.written_at > started:
            return True
    return False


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


def was_written_since(tensors, uint64_t started):
    """Whether another thread has written to one of them since that tick, or is writing now."""
    return was_written_during(tuple(tensors), started)
