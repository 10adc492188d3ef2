"""Gradient rules, and what each needs to have kept.

A rule's first parameter is the cotangent. The names of the others say what it needs:

    x, y, z             an input, by the names that the gradient was defined with
    indices             a list of the inputs that remain, if the last name was "*indices"
    x_shape, x_dtype    those of an input, which cost nothing to keep
    out, out_shape      the first output
    inputs, outputs, shapes, out_shapes, attrs      all of them
    noted               what the parameter's default returns, if called as the op is recorded
    any other name      that attr, or the parameter's default if the call gave none
"""

cimport cython
from cpython.ref cimport Py_INCREF, PyObject
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_New, PyTuple_SET_ITEM

from tfbuf_ext.bindings.tensor.sharing cimport save
from tfbuf_ext.bindings.tensor.tensor cimport Tensor

from types import BuiltinFunctionType, CellType

import numpy as np

cdef extern from "Python.h":
    PyObject* cell_contents "PyCell_GET"(PyObject* cell)
    Py_ssize_t reference_count "Py_REFCNT"(PyObject* obj)

cdef enum Source:
    INPUT, INPUT_SHAPE, INPUT_DTYPE, OUTPUT, OUTPUT_SHAPE
    INPUTS, OUTPUTS, INPUT_SHAPES, OUTPUT_SHAPES, ATTRS, ATTR, NOTED

cdef dict FIXED_NAMES = {
    "out": OUTPUT,
    "out_shape": OUTPUT_SHAPE,
    "inputs": INPUTS,
    "outputs": OUTPUTS,
    "shapes": INPUT_SHAPES,
    "out_shapes": OUTPUT_SHAPES,
    "attrs": ATTRS,
    "noted": NOTED,
}


def unchanged(g):
    """The rule `lambda g: g`, which the walk need not call."""
    return g


@cython.final
cdef class Need:
    cdef Source source
    cdef int index
    cdef str name
    cdef object default


cdef Need need_named(str name, tuple input_names, object default):
    cdef Need need = Need.__new__(Need)
    need.name = name
    need.default = default
    need.source = FIXED_NAMES.get(name, ATTR)
    if "*" + name in input_names:
        need.source = INPUTS
        need.index = input_names.index("*" + name)
    for suffix, source in (("", INPUT), ("_shape", INPUT_SHAPE), ("_dtype", INPUT_DTYPE)):
        if name.endswith(suffix) and name.removesuffix(suffix) in input_names:
            need.source = source
            need.index = input_names.index(name.removesuffix(suffix))
    return need


cdef Tensor keep(Tensor tensor, dict kept, bint snapshot):
    # `kept` spares a second snapshot of a tensor that one op's rules need twice.
    if kept is None:
        return save(tensor, snapshot)
    key = <size_t><void*>tensor
    if key not in kept:
        kept[key] = save(tensor, snapshot)
    return kept[key]


cpdef bint owns_cell(tuple closure, Py_ssize_t index) except -1:
    """Whether that cell of the closure is filled, and no other code can bind its name again."""
    if not 0 <= index < len(closure) or type(closure[index]) is not CellType:
        return False
    cdef PyObject* cell = PyTuple_GET_ITEM(closure, index)
    return cell_contents(cell) != NULL and reference_count(cell) == 1


def holds_alone(tuple closure not None, Py_ssize_t index):
    """Whether nothing but the closure refers to that cell of it, or to what the cell holds."""
    if not owns_cell(closure, index):
        return False
    return reference_count(cell_contents(PyTuple_GET_ITEM(closure, index))) == 1


cdef object frozen(object attr, bint snapshot):
    """An attr as it is now, since its caller may go on to change it."""
    if type(attr) in (list, tuple):
        return type(attr)([frozen(item, snapshot) for item in attr])
    if isinstance(attr, Tensor):
        return save(attr, snapshot)
    if isinstance(attr, np.ndarray) and snapshot:
        return attr.copy()
    return attr


@cython.final
cdef class Rule:
    def __cinit__(self, function, tuple input_names):
        self.function = function
        self.is_unchanged = function is unchanged
        self.input_names = input_names

    cdef list read_needs(self):
        if isinstance(self.function, BuiltinFunctionType):  # compiled, and given only the cotangent
            return []
        code = self.function.__code__
        names = code.co_varnames[1:code.co_argcount]
        defaults = dict(zip(names[::-1], (self.function.__defaults__ or ())[::-1]))
        return [need_named(name, self.input_names, defaults.get(name)) for name in names]

    cdef tuple gather(self, tuple inputs, dict attrs, tuple outputs, dict kept, bint snapshot):
        """The arguments that follow the cotangent."""
        if self.needs is None:
            self.needs = self.read_needs()
        cdef tuple values = PyTuple_New(len(self.needs))
        cdef Need need
        cdef Py_ssize_t position
        for position in range(len(self.needs)):
            need = <Need>self.needs[position]
            if need.source == INPUT:
                value = keep(inputs[need.index], kept, snapshot)
            elif need.source == OUTPUT:
                value = keep(outputs[0], kept, snapshot)
            elif need.source == INPUT_SHAPE:
                value = inputs[need.index].shape
            elif need.source == INPUT_DTYPE:
                value = inputs[need.index].dtype
            elif need.source == OUTPUT_SHAPE:
                value = outputs[0].shape
            elif need.source == INPUTS:
                value = [keep(tensor, kept, snapshot) for tensor in inputs[need.index:]]
            elif need.source == OUTPUTS:
                value = [keep(tensor, kept, snapshot) for tensor in outputs]
            elif need.source == INPUT_SHAPES:
                value = [tensor.shape for tensor in inputs]
            elif need.source == OUTPUT_SHAPES:
                value = [tensor.shape for tensor in outputs]
            elif need.source == ATTRS:
                value = {name: frozen(attrs[name], snapshot) for name in attrs or ()}
            elif need.source == NOTED:
                value = need.default() if snapshot else None
            else:
                value = attrs.get(need.name, need.default) if attrs else need.default
                if type(value) is list:
                    value = list(value)
            Py_INCREF(value)
            PyTuple_SET_ITEM(values, position, value)
        return values


@cython.final
cdef class Gradient:
    """An op's rules: one for each input, or a joint one that returns a value for each."""

    def __cinit__(self, tuple partials, joint, tuple input_names, str kind):
        self.partials = tuple([
            None if partial is None else Rule(partial, input_names) for partial in partials
        ])
        self.joint = None if joint is None else Rule(joint, input_names)
        self.kind = kind
        self.broadcasts = kind == "elementwise"
        self.is_constant = joint is None and not any(partials)
