"""Calling a traced function whose signature has been seen, with no Python frame."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t
from libc.string cimport memcpy

cimport numpy as cnp

from tfbuf_ext.convert cimport as_tensor
from tfbuf_ext.copies cimport plain_clone
from tfbuf_ext.core.copy cimport may_overlap
from tfbuf_ext.recorders cimport is_recording, recorder_count
from tfbuf_ext.sharing cimport check_writable, write
from tfbuf_ext.tensor cimport wrap
from tfbuf_ext.tracing cimport tracer_for

from tfbuf_ext.errors import BadState, BadType, BadValue

cnp.import_array()

cdef enum:
    MAX_NESTING = 200

# In a template, the place of a tensor.
SLOT = object()
cdef object slot = SLOT


cpdef bint is_array(object leaf) except -1:
    """Whether a leaf of the arguments is traced. A variable is known by identity instead."""
    if isinstance(leaf, Tensor):
        return not (<Tensor>leaf).variable
    if cnp.PyArray_Check(leaf):
        return True
    if leaf is None or isinstance(leaf, (int, float, str, cnp.generic, type)):
        return False
    return hasattr(type(leaf), "__dlpack__") or hasattr(type(leaf), "__array__")


cdef bytes type_key(Tensor tensor):
    cdef size_t nbytes = tensor.handle.ndim * sizeof(int64_t)
    cdef bytes key = PyBytes_FromStringAndSize(NULL, nbytes + 2)  # never a shared short string
    cdef char* data = PyBytes_AS_STRING(key)
    data[0] = tensor.handle.dtype
    data[1] = 0
    if nbytes:
        memcpy(data + 2, tensor.handle.shape, nbytes)
    return key


@cython.final
cdef class Same:
    """A key that is equal only to one for the same object, which it keeps alive."""

    cdef object held

    def __cinit__(self, held):
        self.held = held

    def __hash__(self):
        return id(self.held)

    def __eq__(self, other):
        return type(other) is Same and (<Same>other).held is self.held


cdef object static_key(object leaf):
    """Tells apart what `==` would not: 1, 1.0 and True; 0.0 and -0.0. NaN is equal to itself."""
    cdef double number
    if isinstance(leaf, cnp.generic):
        return leaf.dtype, leaf.tobytes()
    if isinstance(leaf, float):
        number = leaf
        return type(leaf), PyBytes_FromStringAndSize(<char*>&number, sizeof(double))
    if isinstance(leaf, complex):
        return type(leaf), static_key(leaf.real), static_key(leaf.imag)
    if isinstance(leaf, Tensor):
        return Same(leaf)
    if isinstance(leaf, tuple):
        return type(leaf), tuple([static_key(item) for item in leaf])
    if isinstance(leaf, frozenset):
        return type(leaf), frozenset([static_key(item) for item in leaf])
    if isinstance(leaf, slice):
        return slice, static_key((leaf.start, leaf.stop, leaf.step))
    if type(leaf).__hash__ is None:
        raise BadType(
            "an argument of a traced function must be an array, a list, tuple or dict, or "
            f"hashable, not {type(leaf).__name__}"
        )
    return type(leaf), leaf


cdef int flatten(object tree, list key, list tensors, int depth) except -1:
    if type(tree) is Tensor:
        key.append(type_key(<Tensor>tree))
        tensors.append(tree)
    elif isinstance(tree, (list, tuple, dict)):
        if depth > MAX_NESTING:
            raise BadValue("the arguments are nested too deeply, or hold themselves")
        key.append(type(tree))
        key.append(len(tree))
        if isinstance(tree, dict):
            if type(tree) is not dict:
                key.append(static_key(getattr(tree, "default_factory", None)))
            for name, branch in tree.items():
                key.append(name if type(name) is str else static_key(name))
                flatten(branch, key, tensors, depth + 1)
        else:
            for branch in tree:
                flatten(branch, key, tensors, depth + 1)
    elif is_array(tree):
        tensors.append(as_tensor(tree))
        key.append(type_key(tensors[len(tensors) - 1]))
    else:
        key.append(static_key(tree))
    return 0


cpdef tuple signature(tuple args, dict kwargs, list tensors):
    """The key of a call. Appends the traced arguments to `tensors`, in order."""
    cdef list key = []
    for tree in args:
        flatten(tree, key, tensors, 0)
    if kwargs:
        key.append(None)
        flatten(kwargs, key, tensors, 0)
    return tuple(key)


cpdef object fill(object template, object tensors):
    """The template, with the iterator's next tensor in each `SLOT`."""
    if template is slot:
        return next(tensors)
    if isinstance(template, dict):
        filled = template.copy()
        for name, branch in template.items():
            filled[name] = fill(branch, tensors)
        return filled
    if not isinstance(template, (list, tuple)):
        return template
    cdef list branches = [fill(branch, tensors) for branch in template]
    if type(template) is list:
        return branches
    if type(template) is not tuple and hasattr(template, "_fields"):
        return type(template)(*branches)
    return type(template)(branches)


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


cpdef list run_program(object program, list inputs):
    """The results are compact, whatever views the graph ends in."""
    cdef Py_ssize_t index
    for tensor in inputs:
        if (<Tensor?>tensor)._symbol is not None:
            tracer_for((tensor,))
    cdef list results = list(program.run(inputs))
    for index in range(len(results)):
        if not (<Tensor>results[index]).handle.compact:
            results[index] = wrap(plain_clone((<Tensor>results[index]).handle))
    return results


@cython.final
cdef class Compiled:
    """A program that takes the arguments and then `captured`.

    It returns the template's tensors, and last the new value of each variable in `assigned`.
    """

    cdef object program
    cdef list captured
    cdef tuple assigned
    cdef object template
    cdef readonly object graph

    def __cinit__(self, program, list captured, tuple assigned, template, graph):
        self.program = program
        self.captured = captured
        self.assigned = assigned
        self.template = template
        self.graph = graph

    cdef object call(self, list tensors):
        cdef Py_ssize_t index
        if self.assigned:
            check_apart(self.assigned, tensors)
            for variable in self.assigned:
                check_writable(variable)
        tensors.extend(self.captured)
        cdef list results = run_program(self.program, tensors)
        cdef Py_ssize_t first = len(results) - len(self.assigned)
        for index in range(len(self.assigned)):
            write(self.assigned[index], results[first + index])
        return results[0] if self.template is slot else fill(self.template, iter(results))


cdef class CachedCalls:
    """A subclass has `_compile(key, args, kwargs, tensors)` and `_call_observed(args, kwargs)`."""

    cdef readonly dict _cache

    def __cinit__(self):
        self._cache = {}

    def __call__(self, /, *args, **kwargs):
        if recorder_count and is_recording():
            return self._call_observed(args, kwargs)
        cdef list tensors = []
        cdef tuple key = signature(args, kwargs, tensors)
        compiled = self._cache.get(key)
        if compiled is None:
            compiled = self._compile(key, args, kwargs, tensors)
        return (<Compiled?>compiled).call(tensors)
