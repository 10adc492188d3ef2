"""Calling a traced function whose trace is in its cache, with no Python frame."""

cimport cython

from tfbuf_ext.bindings.base.copies cimport plain_clone
from tfbuf_ext.bindings.graph.guards cimport Guards
from tfbuf_ext.bindings.graph.plans cimport Plan
from tfbuf_ext.bindings.graph.signatures cimport signature
from tfbuf_ext.bindings.tensor.escapes cimport note_results
from tfbuf_ext.bindings.tensor.recorders cimport is_recording, recorder_count
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.bindings.tensor.tracing cimport tracer_for
from tfbuf_ext.bindings.tensor.trees cimport attributes, is_dataclass_instance, with_attributes
from tfbuf_ext.bindings.tensor.updates cimport begin_update, updating
from tfbuf_ext.bindings.tensor.writes cimport check_writable, write
from tfbuf_ext.core.tensor.copy cimport may_overlap

from tfbuf_ext.bindings.base.errors import BadState

# In a template, the place of a tensor.
SLOT = object()
cdef object slot = SLOT


@cython.final
cdef class ArgumentAt:
    """In a template, one of the objects among the arguments, which it must not keep alive."""

    cdef Py_ssize_t position

    def __cinit__(self, Py_ssize_t position):
        self.position = position


cpdef object fill(object template, object tensors, list objects):
    """The template, with the iterator's next tensor in each `SLOT`."""
    if template is slot:
        return next(tensors)
    if isinstance(template, dict):
        filled = template.copy()
        for name, branch in template.items():
            filled[name] = fill(branch, tensors, objects)
        return filled
    if isinstance(template, (list, tuple)):
        branches = [fill(branch, tensors, objects) for branch in template]
        if type(template) is list:
            return branches
        if type(template) is not tuple and hasattr(template, "_fields"):
            return type(template)(*branches)
        return type(template)(branches)
    if type(template) in (set, bytearray):
        return template.copy()
    if type(template) is ArgumentAt:
        return objects[(<ArgumentAt>template).position]
    if is_dataclass_instance(template):
        return with_attributes(template, fill(attributes(template), tensors, objects).items())
    return template


cpdef check_apart(tuple variables, object others):
    """A graph assigns when it ends, so a view of a variable would miss the assignment."""
    cdef Tensor variable, other
    # Comparing every pair would make a step that updates many variables quadratic.
    cdef list exposed = [other for other in others if other.handle.storage.exposed]
    for variable in variables:
        if not variable.handle.storage.exposed and variable.handle.storage.live_views == 1:
            continue
        for other in exposed if variable.handle.storage.exposed else others:
            if other is not variable and not other.saved:
                if may_overlap(variable.handle, other.handle):
                    raise BadState(
                        f"a variable of shape {variable.shape} is assigned, and a view of it "
                        "comes from outside the traced function or branch: take the view inside, "
                        "or pass a copy()"
                    )


cpdef list run_plan(Plan plan, list inputs, object journal=None):
    """The results are compact, whatever views the graph ends in."""
    cdef Py_ssize_t index
    for tensor in inputs:
        if (<Tensor?>tensor)._symbol is not None:
            tracer_for((tensor,))
    cdef list results = (<Plan?>plan).run(inputs, journal)
    for index in range(len(results)):
        if not (<Tensor>results[index]).handle.compact:
            results[index] = wrap(plain_clone((<Tensor>results[index]).handle))
    return results


@cython.final
cdef class PlannedCall:
    """A plan that takes the arguments and then `captured`.

    It returns the results, and last the new value of each variable in `assigned`.
    """

    cdef Plan plan
    cdef list captured
    cdef tuple assigned

    def __cinit__(self, Plan plan not None, list captured, tuple assigned):
        self.plan = plan
        self.captured = captured
        self.assigned = assigned

    cpdef list call(self, list tensors, object journal=None):
        cdef Py_ssize_t index, first
        cdef list results
        if not self.assigned:
            return self.run(tensors, journal)
        check_apart(self.assigned, tensors)
        for variable in self.assigned:
            check_writable(variable)
        cdef updating update = begin_update(self.assigned)
        try:
            results = self.run(tensors, journal)
            first = len(results) - len(self.assigned)
            for index in range(len(self.assigned)):
                write(self.assigned[index], results[first + index])
        finally:
            update.end()
        return results[:first]

    cdef list run(self, list tensors, object journal):
        cdef list inputs = tensors + self.captured if self.captured else tensors
        cdef list results = run_plan(self.plan, inputs, journal)
        if recorder_count:
            note_results(inputs, results)  # for the tapes of other threads
        return results


cdef class CachedTrace:
    """A trace that holds while its guards do. A call needs nothing more if it has `compiled`."""

    cdef public Guards guards
    cdef public PlannedCall compiled
    cdef public object template


cdef class Variants:
    """The traces of one signature, for different Python state."""

    cdef public tuple traces

    def __cinit__(self):
        self.traces = ()

    cpdef CachedTrace find(self, object function, list objects):
        for trace in self.traces:
            if (<CachedTrace?>trace).guards.hold(function, objects):
                return trace
        return None


cdef class CachedCalls:
    """A subclass has `_call_in_python(args, kwargs)`, for every call that this cannot finish."""

    cdef public object _fn
    cdef public bint _is_method
    # From signatures to their Variants.
    cdef readonly dict _cache
    cdef readonly Py_ssize_t _call_count

    def __cinit__(self):
        self._cache = {}

    def __call__(self, /, *args, **kwargs):
        self._call_count += 1
        if recorder_count and is_recording():
            return self._call_in_python(args, kwargs)
        cdef list tensors = []
        cdef list objects = []
        cdef Variants variants = self._cache.get(
            signature(args, kwargs, tensors, objects, self._is_method)
        )
        cdef CachedTrace trace = None if variants is None else variants.find(self._fn, objects)
        if trace is None or trace.compiled is None:
            return self._call_in_python(args, kwargs)
        cdef list results = trace.compiled.call(tensors)
        if trace.template is slot:
            return results[0]
        return fill(trace.template, iter(results), objects)
