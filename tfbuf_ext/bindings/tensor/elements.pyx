"""Elements: what a full integer index gives. Like NumPy's scalars, they never change."""

from tfbuf_ext.bindings.base.errors import BadType

# The `_origin` of an element.
cdef object ELEMENT = object()


cpdef bint is_element(Tensor tensor) noexcept:
    return tensor is not None and tensor._origin is ELEMENT


cpdef object as_element(object result):
    """Marks an op's new result as an element, if it is a 0-d tensor."""
    if isinstance(result, Tensor) and (<Tensor>result).handle.ndim == 0:
        (<Tensor>result)._origin = ELEMENT
    return result


cpdef refuse_element(Tensor target):
    """A write to an element is meant for the tensor that it came from, and would be lost."""
    if is_element(target):
        raise BadType(
            "cannot write to `t[i]`, which is a copy of one element: assign with `t[i] = value`, "
            "write to the view `t[i, ...]`, or write to a copy()"
        )
