"""Threads that update one variable take turns, so that no update is lost.

An update reads and then writes, and may let go of the GIL in between. Each joins one queue, and
waits for those before it that change the same memory. One that changes many variables takes them
all at once, so two can never wait for each other, and with no other thread it costs the same.
"""

cimport cython

from tfbuf_ext.bindings.base.threads cimport this_thread

import os
from _thread import allocate_lock

cdef list queue = []


cdef bint others_are_updating() noexcept:
    cdef unsigned long thread = this_thread()
    for update in queue:
        if (<updating>update).thread != thread:
            return True
    return False


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class updating:
    """A block in which no other thread changes these tensors' storages through tfbuf."""

    def __cinit__(self, tuple targets not None):
        self.targets = targets

    def __enter__(self):
        self.begin()

    def __exit__(self, kind, error, traceback):
        self.end()

    cdef int begin(self) except -1:
        cdef updating other
        self.thread = this_thread()
        self.is_queued = True
        queue.append(self)
        try:
            while others_are_updating():
                gate = allocate_lock()
                gate.acquire()
                other = self.obstacle()
                if other is None:
                    break
                if other.gates is None:
                    other.gates = []
                other.gates.append(gate)
                if other.is_queued:
                    gate.acquire()  # which Ctrl-C can interrupt
        except BaseException:
            self.end()
            raise
        self.has_turn = True
        return 0

    cdef int end(self) except -1:
        if self.is_queued:
            self.is_queued = False
            if queue[len(queue) - 1] is self:
                queue.pop()
            else:
                queue.remove(self)
            if self.gates is not None:
                for gate in self.gates:
                    gate.release()
        return 0

    cdef set addresses(self):
        if self.storages is None:
            self.storages = {<size_t>(<Tensor?>target).handle.storage for target in self.targets}
        return self.storages

    cdef updating obstacle(self):
        """Within another update of its own, a thread passes those that wait, perhaps for it."""
        cdef updating other
        cdef bint yields = not any([
            (<updating>other).thread == self.thread and other is not self for other in queue
        ])
        for other in list(queue):
            if other is self:
                yields = False
            elif other.thread != self.thread and (other.has_turn or yields):
                if not self.addresses().isdisjoint(other.addresses()):
                    return other
        return None


def _forget_other_threads():
    for update in list(queue):
        if (<updating>update).thread != this_thread():
            (<updating>update).end()


os.register_at_fork(after_in_child=_forget_other_threads)
