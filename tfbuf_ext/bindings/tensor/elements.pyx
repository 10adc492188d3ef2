"""Elements: what a full integer index gives. Like NumPy's scalars, they never change.

So `t[i] += x` reads a copy, computes a new element and assigns that, and another thread may change
`t[i]` in between. The new element therefore remembers how it was computed. The assignment can then
see that it is out of date, and compute it again.
"""

cimport cython

from tfbuf_ext.bindings.base.copies cimport plain_clone
from tfbuf_ext.bindings.tensor.tensor cimport wrap

from tfbuf_ext.bindings.base.errors import BadType

# The `_origin` of an element, unless that is an `ElementUpdate`.
cdef object ELEMENT = object()


@cython.final
cdef class ElementUpdate:
    """Says that an element is the result of an in-place operator: `function(before, operand)`."""

    cdef readonly object function
    cdef readonly Tensor before
    cdef readonly object operand


cpdef bint is_element(Tensor tensor) noexcept:
    if tensor is None:
        return False
    return tensor._origin is ELEMENT or type(tensor._origin) is ElementUpdate


cpdef object as_element(object result):
    """Marks an op's new result as an element, if it is a 0-d tensor."""
    if isinstance(result, Tensor) and (<Tensor>result).handle.ndim == 0:
        (<Tensor>result)._origin = ELEMENT
    return result


cdef int note_update(Tensor result, object function, Tensor before, object operand) except -1:
    # A running total is an earlier result, and must not keep a chain of them alive.
    if before._origin is not ELEMENT or result._origin is not ELEMENT:
        return 0
    cdef ElementUpdate update = ElementUpdate.__new__(ElementUpdate)
    update.function = function
    update.before = before
    # A copy, since a view would keep its tensor's memory alive, and could change.
    if isinstance(operand, Tensor):
        operand = wrap(plain_clone((<Tensor>operand).handle))
    update.operand = operand
    result._origin = update
    return 0


def update_behind(value):
    """The `ElementUpdate` that gave the value, or None."""
    if isinstance(value, Tensor) and type((<Tensor>value)._origin) is ElementUpdate:
        return (<Tensor>value)._origin
    return None


cpdef refuse_element(Tensor target):
    """A write to an element is meant for the tensor that it came from, and would be lost."""
    if is_element(target):
        raise BadType(
            "cannot write to `t[i]`, which is a copy of one element: assign with `t[i] = value`, "
            "write to the view `t[i, ...]`, or write to a copy()"
        )
