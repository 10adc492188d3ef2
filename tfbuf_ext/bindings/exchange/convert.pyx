"""`asarray` and `from_dlpack`: the choice of import route.

A route takes an object and returns a tensor that shares its memory, or a `PendingCopy`.
"""

from cpython.buffer cimport PyObject_CheckBuffer
from cpython.list cimport PyList_GetItem
from cpython.object cimport Py_TYPE
from cpython.pycapsule cimport PyCapsule_CheckExact
from cpython.ref cimport PyObject

cimport numpy as cnp

from tfbuf_ext.bindings.base.copies cimport allow_copy, copy_flag
from tfbuf_ext.bindings.base.dtypes cimport dtype_code, dtype_object
from tfbuf_ext.bindings.base.hooks cimport hooks
from tfbuf_ext.bindings.exchange.dlpack cimport (
    check_device, from_capsule, from_producer, moved_to_host
)
from tfbuf_ext.bindings.exchange.exchange_table cimport TableRoute
from tfbuf_ext.bindings.exchange.literals cimport from_literal, is_literal
from tfbuf_ext.bindings.exchange.ndarray cimport from_ndarray
from tfbuf_ext.bindings.tensor.escapes cimport is_tracked_elsewhere
from tfbuf_ext.bindings.tensor.export_check cimport would_lose_gradient
from tfbuf_ext.bindings.tensor.tensor cimport native_hooks
from tfbuf_ext.core.base.counters cimport COPY_DTYPE, COPY_REQUESTED, count_copy
from tfbuf_ext.core.tensor.handle cimport byte_size

import weakref
from functools import partial

from tfbuf_ext.bindings.base.errors import BadType

cnp.import_array()

cdef extern from "Python.h":
    Py_ssize_t reference_count "Py_REFCNT"(PyObject* obj)

# By the address of each type: its route, and a weak reference that removes the entry.
cdef dict routes = {}
# The last type that came through a C table. That route is so short that finding it would show.
cdef void* table_type = NULL
cdef TableRoute table_route = None


cdef inline object follow(object route, object obj):
    return (<TableRoute>route).take(obj) if type(route) is TableRoute else route(obj)


def forget_type(size_t key, reference):
    global table_type
    routes.pop(key, None)
    if <size_t>table_type == key:
        table_type = NULL


cdef object route_for(object obj):
    global table_type, table_route
    kind = type(obj)
    key = <size_t><void*>kind
    entry = routes.get(key)
    if entry is None:
        route = hooks.choose_route(kind, PyObject_CheckBuffer(obj))
        entry = routes[key] = route, weakref.ref(kind, partial(forget_type, key))
    route = (<tuple>entry)[0]
    if type(route) is TableRoute:
        table_type, table_route = <void*>kind, route
    return route


cdef inline Tensor requested_copy(Tensor tensor):
    """It is an op, so that a tape follows it."""
    return native_hooks.counted_copy(tensor, COPY_REQUESTED, "copy=True")


cdef inline Tensor finish_import(object found, object copy):
    """Finishes what a route began."""
    if not isinstance(found, Tensor):
        return found.carry_out(copy)
    return requested_copy(found) if copy is True else <Tensor>found


def share_or_defer_copy(obj):
    """What `asarray` would share, with nothing copied or counted. Otherwise, a `PendingCopy`."""
    if isinstance(obj, Tensor):
        return obj
    if cnp.PyArray_Check(obj):
        try:
            return from_ndarray(<cnp.ndarray>obj, False)
        except BufferError:
            pass
    return follow(route_for(obj), obj)


def holds_only_reference(list box):
    """Whether the memory of the array `box[0]` can be reached only through the list.

    None if that depends on an object that is not NumPy's.
    """
    cdef PyObject* link = PyList_GetItem(box, 0)
    while link != NULL and reference_count(link) == 1:
        if not cnp.PyArray_Check(<object>link):
            return True if isinstance(<object>link, (bytes, bytearray)) else None
        if cnp.PyArray_CHKFLAGS(<cnp.ndarray>link, cnp.NPY_ARRAY_OWNDATA):
            return True
        link = cnp.PyArray_BASE(<cnp.ndarray>link)
    return False


def stack_uncounted(obj):
    return hooks.stack_nested(obj, None)


cdef Tensor convert(object obj, int dtype, object copy):
    """`dtype` is 0 to keep the source's."""
    cdef Tensor tensor
    # Whatever the route, copy=True must come to exactly one copy.
    route_copy = None if copy is True and dtype != 0 else copy
    if cnp.PyArray_Check(obj):
        tensor = from_ndarray(<cnp.ndarray>obj, route_copy)
    elif isinstance(obj, Tensor):
        tensor = finish_import(obj, route_copy)
    elif is_literal(obj):
        return from_literal(obj, dtype, copy)
    else:
        tensor = finish_import(follow(route_for(obj), obj), route_copy)
    if dtype == 0:
        return tensor
    if dtype == tensor.handle.dtype:
        return requested_copy(tensor) if copy is True else tensor
    allow_copy(f"the data is {tensor.dtype}, and {dtype_object(dtype)} was asked for", copy)
    tensor = hooks.cast(tensor, dtype_object(dtype))
    count_copy(COPY_DTYPE, byte_size(tensor.handle))
    return tensor


cpdef Tensor as_tensor(object obj):
    """`asarray` with no options, for the operands of ops."""
    return <Tensor>obj if isinstance(obj, Tensor) else convert(obj, 0, None)


def asarray(obj, /, *, dtype=None, device=None, copy=None):
    """Returns `obj` as a tensor, sharing its memory whenever that is possible.

    A copy that cannot be avoided, as for big-endian data or another dtype, is counted in `stats`.

    Args:
        obj: The array of any framework, an object with the buffer protocol, a Python number or
            string, or nested lists and tuples of these. A tensor is returned as it is.
        dtype: By default, that of `obj`. Python's integers, floats and complex numbers give int64,
            float64 and complex128.
        device: None, or the device that `obj` is on. Nothing is moved.
        copy: True always copies, and False never does.

    Raises:
        errors.CopyError: If a copy is needed, and `copy=False` or `no_copy` forbids it.
        TypeError: If `obj` is none of these things, or has a dtype that tfbuf lacks.
        ValueError: If nested lists are ragged.
        OverflowError: If a Python integer does not fit the dtype.

    Examples:
        >>> array = np.array([1.0, 2.0])
        >>> x = tfbuf.asarray(array)
        >>> array[0] = 9
        >>> x
        Tensor([9., 2.], shape=(2,), dtype=float64)
    """
    if dtype is None and device is None and copy is None:
        if <void*>Py_TYPE(obj) == table_type:
            return finish_import(follow(table_route, obj), None)
        return from_ndarray(<cnp.ndarray>obj, None) if cnp.PyArray_Check(obj) else as_tensor(obj)
    cdef Tensor tensor = convert(obj, 0 if dtype is None else dtype_code(dtype), copy_flag(copy))
    check_device(tensor, device)
    return tensor


def from_dlpack(x, /, *, device=None, copy=None):
    """Returns a tensor that shares the memory of a DLPack producer, or of a capsule.

    Memory from an unversioned capsule is read-only, since that cannot say whether it may be
    written.

    Args:
        x: An object with a `__dlpack__` method, or the capsule that one returned.
        device: None, or the device that `x` is on. "cpu" also asks a producer on another device for
            a counted copy.
        copy: True always copies, and False never does.

    Raises:
        TypeError: If `x` is neither a producer nor a capsule.
        errors.CopyError: If a copy is needed, and `copy=False` or `no_copy` forbids it.

    Examples:
        >>> array = np.arange(3)
        >>> np.shares_memory(tfbuf.from_dlpack(array).numpy(), array)
        True
    """
    copy = copy_flag(copy)
    if PyCapsule_CheckExact(x):
        found = from_capsule(x)
    elif not hasattr(x, "__dlpack__"):
        raise BadType(f"{type(x).__name__} has no __dlpack__ method: use tfbuf.asarray")
    elif isinstance(x, Tensor) and (would_lose_gradient(x) or is_tracked_elsewhere(x)):
        found = native_hooks.identity(x)
    elif isinstance(x, Tensor) or cnp.PyArray_CheckExact(x):
        found = from_producer(x)
    elif cnp.PyArray_Check(x):
        share_or_defer_copy(x)  # refuses a masked array
        found = from_producer(x)
    else:
        found = moved_to_host(x) if device == "cpu" else None
        if found is None:
            found = follow(route_for(x), x)
    cdef Tensor tensor = finish_import(found, copy)
    check_device(tensor, device)
    return tensor
