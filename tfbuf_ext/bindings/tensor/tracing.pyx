"""Where the bindings meet a tracer: each thread's current one, and the guards on traced values.

The tracer itself is `tfbuf.graph.tracer.Tracer`. Unlike a recorder, it sees the work that is done
in an `unrecorded()` block. A tensor that it has met holds a `_symbol`, and may hold only example
values, which nothing must read.
"""

from cpython.dict cimport PyDict_GetItem
from cpython.ref cimport PyObject

cdef extern from "Python.h":
    PyObject* PyThreadState_GetDict()

tracer_count = 0
cdef str TRACER_KEY = "tfbuf.tracer"

# Stands in the tracer's place while it runs an op on the examples.
SUSPENDED = object()


cdef object thread_tracer():
    cdef PyObject* found = NULL
    if tracer_count:
        found = PyDict_GetItem(<object>PyThreadState_GetDict(), TRACER_KEY)
    return None if found == NULL else <object>found


cdef object exchange_tracer(object tracer):
    """Returns the previous one. Use `recorders.swap_tracer`, which keeps its own count too."""
    global tracer_count
    previous = thread_tracer()
    (<dict>PyThreadState_GetDict())[TRACER_KEY] = tracer
    tracer_count += (tracer is not None) - (previous is not None)
    return previous


cpdef object current_tracer():
    tracer = thread_tracer()
    return None if tracer is SUSPENDED else tracer


cdef object tracer_for(tuple tensors):
    """The tracer that must see this use, or None. Raises for a value that has escaped its trace."""
    tracer = thread_tracer()
    if tracer is None:
        for tensor in tensors:
            if (<Tensor>tensor)._symbol is not None:
                (<Tensor>tensor)._symbol.check_outside(tensor)
    return None if tracer is SUSPENDED else tracer


cpdef int check_readable(Tensor tensor) except -1:
    """Call it before the elements are read or handed out, other than by an op."""
    if tracer_count or tensor._symbol is not None:
        tracer = tracer_for((tensor,))
        if tracer is not None:
            tracer.check_readable(tensor)
    return 0


cdef bint concerns_tracing(tuple tensors) noexcept:
    for tensor in tensors:
        if (<Tensor>tensor)._symbol is not None:
            return True
    return tracer_count != 0 and is_tracing()


cdef bint is_tracing() noexcept:
    return current_tracer() is not None
