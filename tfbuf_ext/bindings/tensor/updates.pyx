"""Threads that update one variable take turns, so that no update is lost.

An update reads and then writes, and may let go of the GIL in between. Each joins one queue, and
waits for those before it that change the same memory. One that changes many variables takes them
all at once, so two can never wait for each other, and with no other thread it costs the same.
"""

cimport cython

from tfbuf_ext.bindings.base.threads cimport this_thread

import os
from _thread import allocate_lock

cdef extern from *:
    """
    /* The queue is nearly always empty or of length one. A list's own methods would free or
       allocate its memory at each change between the two. */
    static inline int append_in_place(PyObject* list, PyObject* item) {
        Py_ssize_t length = PyList_GET_SIZE(list);
        if (length == ((PyListObject*)list)->allocated) return PyList_Append(list, item);
        PyList_SET_ITEM(list, length, Py_NewRef(item));
        Py_SET_SIZE((PyVarObject*)list, length + 1);
        return 0;
    }
    static inline void drop_last_in_place(PyObject* list) {
        Py_ssize_t last = PyList_GET_SIZE(list) - 1;
        PyObject* item = PyList_GET_ITEM(list, last);
        Py_SET_SIZE((PyVarObject*)list, last);
        Py_DECREF(item);
    }
    """
    int append_in_place(list items, object item) except -1
    void drop_last_in_place(list items) noexcept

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

    def __init__(self, tuple targets not None):
        self.targets = targets

    def __enter__(self):
        self.begin()

    def __exit__(self, kind, error, traceback):
        self.end()

    cdef int begin(self) except -1:
        cdef updating other
        self.thread = this_thread()
        self.is_queued = True
        append_in_place(queue, self)
        if len(queue) == 1:
            self.has_turn = True
            return 0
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
                drop_last_in_place(queue)
            else:
                queue.remove(self)
            if self.gates is not None:
                for gate in self.gates:
                    gate.release()
        return 0

    cdef set addresses(self):
        if self.storages is None:
            targets = self.targets if type(self.targets) is tuple else (self.targets,)
            self.storages = {<size_t>(<Tensor?>target).handle.storage for target in targets}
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


cdef updating begin_update(object target):
    """The quickest way to a turn at a tensor, or at a tuple of them. The caller must `end` it."""
    cdef updating update = updating.__new__(updating)
    update.targets = target
    update.begin()
    return update


def _forget_other_threads():
    for update in list(queue):
        if (<updating>update).thread != this_thread():
            (<updating>update).end()


os.register_at_fork(after_in_child=_forget_other_threads)
