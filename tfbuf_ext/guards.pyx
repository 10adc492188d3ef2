"""Guards: the checks, before each call, that the Python state which a trace read is the same.

A guard fetches one value, mostly out of the value of an earlier guard, and compares it with what
the trace saw. Since the values are found afresh each time, the guards keep none of the user's
objects alive, and they run none of the user's code. `tfbuf.graph.state` builds them.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.dict cimport PyDict_GetItemWithError, PyDict_Next, PyDict_Size
from cpython.object cimport Py_TYPE, PyObject_GenericGetDict, PyTypeObject
from cpython.ref cimport PyObject
from libc.string cimport memcmp

cimport numpy as cnp

from tfbuf_ext.tensor cimport Tensor

cnp.import_array()

cdef extern from "Python.h":
    bint PyCell_Check(object value)
    PyObject* PyCell_GET(object cell)
    PyObject* list_item "PyList_GET_ITEM"(object items, Py_ssize_t index)
    Py_ssize_t sequence_length "PySequence_Fast_GET_SIZE"(object items)
    PyObject* sequence_item "PySequence_Fast_GET_ITEM"(object items, Py_ssize_t index)


cpdef enum Fetch:
    FUNCTION  # the traced function
    ARGUMENT  # the object at position `key` among the arguments
    CONSTANT  # `key` itself
    REFERENT  # what the weak reference `key` refers to
    ITEM  # source[key] of a dict, list or tuple
    NAMESPACE  # the dict of an instance's or a class's attributes
    CELL  # the contents of a closure's cell
    FLATTENED  # a dict's keys and values, in one list
    CALL  # key(source)
    SOURCE  # the source itself, for a second check


cpdef enum Check:
    NOTHING
    EQUAL  # to a plain value, in type and bits
    IDENTICAL
    REFERRED_TO  # `expected` is a weak reference to it, and the id of its type
    ADDRESS  # `expected` holds the ids of the object and its type
    TYPE  # `expected` is the type's id
    ALIAS  # of the value of the guard at position `expected`
    ITEMS  # of a list, a tuple or a flattened dict: as many as `expected`, and the plain ones equal
    NAME_COUNT  # of a dict: `expected` is a set of names, and how many of them are keys
    ELEMENTS  # of a NumPy array: `expected` is its dtype, shape, strides and bytes
    TRACED  # a value that some trace left behind, which cannot be used


# What a fetch gives if there is nothing there.
MISSING = object()
# Among expected items, one that has a guard of its own.
OTHER = object()
cdef object missing = MISSING
cdef object other = OTHER


cpdef bint is_plain(object value) noexcept:
    """Whether it never changes, and holds no other object."""
    return (
        value is None
        or value is missing
        or type(value) in (int, float, bool, str, bytes, complex, range)
        or (isinstance(value, cnp.generic) and not isinstance(value, cnp.flexible))
    )


cpdef bint is_traced(object value) except -1:
    if not isinstance(value, Tensor) or (<Tensor>value)._symbol is None:
        return False
    return not (<Tensor>value)._symbol.is_known


cdef bint is_equal(object value, object expected) except -1:
    """Tells 0.0 from -0.0, and takes a NaN for itself."""
    cdef double first, second
    if value is expected:
        return True
    if type(value) is not type(expected):
        return False
    if type(value) is float:
        first, second = value, expected
        return memcmp(&first, &second, sizeof(double)) == 0
    if type(value) is complex:
        return is_equal(value.real, expected.real) and is_equal(value.imag, expected.imag)
    if isinstance(value, cnp.generic):
        return value.dtype == expected.dtype and value.tobytes() == expected.tobytes()
    return value == expected


cdef object item_of(object container, object key):
    """As the built-in container has it, whatever a subclass would say."""
    cdef PyObject* found = NULL
    cdef Py_ssize_t index, length
    if isinstance(container, dict):
        found = PyDict_GetItemWithError(container, key)
    elif isinstance(container, (list, tuple)) and type(key) is int:
        index, length = key, sequence_length(container)
        if -length <= index < length:
            found = sequence_item(container, index + length if index < 0 else index)
    return missing if found == NULL else <object>found


cdef list flattened(object mapping):
    cdef list flat = []
    cdef Py_ssize_t position = 0
    cdef PyObject* key
    cdef PyObject* value
    while PyDict_Next(mapping, &position, &key, &value):
        flat.append(<object>key)
        flat.append(<object>value)
    return flat


cpdef object fetched(object source, int fetch, object key):
    """For the fetches that need nothing of the call."""
    cdef PyObject* found
    if fetch == ITEM:
        return item_of(source, key)
    if fetch == SOURCE:
        return source
    if fetch == CONSTANT:
        return key
    if fetch == REFERENT:
        return key()
    if fetch == CELL:
        found = PyCell_GET(source) if PyCell_Check(source) else NULL
        return missing if found == NULL else <object>found
    if fetch == FLATTENED:
        return flattened(source) if isinstance(source, dict) else missing
    if fetch == NAMESPACE and isinstance(source, type):
        found = <PyObject*>(<PyTypeObject*>source).tp_dict
        return missing if found == NULL else <object>found
    try:
        return PyObject_GenericGetDict(source, NULL) if fetch == NAMESPACE else key(source)
    except Exception:
        return missing


cdef inline bint is_item(PyObject* item, PyObject* wanted) except -1:
    return wanted == item or wanted == <PyObject*>other or is_equal(<object>item, <object>wanted)


cdef bint has_items(object items, list expected) except -1:
    cdef Py_ssize_t index = 0, position = 0
    cdef PyObject* key
    cdef PyObject* value
    if isinstance(items, dict) and 2 * PyDict_Size(items) == len(expected):
        while index < len(expected) and PyDict_Next(items, &position, &key, &value):
            if not is_item(key, list_item(expected, index)):
                return False
            if not is_item(value, list_item(expected, index + 1)):
                return False
            index += 2
    elif isinstance(items, (list, tuple)) and sequence_length(items) == len(expected):
        while index < min(len(expected), sequence_length(items)):
            if not is_item(sequence_item(items, index), list_item(expected, index)):
                return False
            index += 1
    else:
        return False
    return index == len(expected)


cdef Py_ssize_t count_names(object namespace, frozenset names) except -1:
    cdef Py_ssize_t count = 0
    if len(namespace) < len(names):
        for name in namespace:
            count += name in names
    else:
        for name in names:
            count += name in namespace
    return count


cdef bint has_elements(cnp.ndarray array, tuple expected) except -1:
    dtype, shape, strides, data = expected
    if array.descr != dtype or (<object>array).shape != shape or (<object>array).strides != strides:
        return False
    if cnp.PyArray_ISONESEGMENT(array):
        return not data or memcmp(array.data, PyBytes_AS_STRING(data), len(data)) == 0
    return (<object>array).tobytes() == data


cdef bint passes(Guard guard, object value, list values) except -1:
    expected = guard.expected
    if guard.check == NOTHING:
        return True
    if guard.check == EQUAL:
        return is_equal(value, expected)
    if guard.check == IDENTICAL:
        return value is expected
    if guard.check == REFERRED_TO:
        reference, kind = <tuple>expected
        return <size_t>Py_TYPE(value) == <size_t>kind and value is reference()
    if guard.check == TYPE:
        return <size_t>Py_TYPE(value) == <size_t>expected
    if guard.check == ADDRESS:
        return (id(value), id(type(value))) == expected
    if guard.check == ALIAS:
        return value is values[<Py_ssize_t>expected]
    if guard.check == ITEMS:
        return has_items(value, expected)
    if guard.check == NAME_COUNT:
        return isinstance(value, dict) and count_names(value, expected[0]) == expected[1]
    if guard.check == ELEMENTS:
        return cnp.PyArray_Check(value) and has_elements(value, expected)
    return is_traced(value)


cdef inline object value_for(Guard guard, object function, list objects, list values):
    if guard.fetch == FUNCTION:
        return function
    if guard.fetch == ARGUMENT:
        return item_of(objects, guard.key)
    return fetched(None if guard.source < 0 else values[guard.source], guard.fetch, guard.key)


@cython.final
cdef class Guard:
    """`source` is the position of the guard whose value it fetches from, or -1."""

    def __cinit__(self, Py_ssize_t source, int fetch, key, int check, expected):
        self.source = source
        self.fetch = fetch
        self.key = key
        self.check = check
        self.expected = expected


@cython.final
cdef class Guards:
    def __cinit__(self, list guards not None):
        self.guards = guards

    cdef bint hold(self, object function, list objects) except -1:
        cdef list values = []
        for guard in self.guards:
            value = value_for(<Guard>guard, function, objects, values)
            if not passes(<Guard>guard, value, values):
                return False
            values.append(value)
        return True

    def failing(self, function, list objects not None):
        """The positions of those that fail, leaving out those that fetch from one that has."""
        cdef Guard guard
        cdef list values = []
        cdef list failed = []
        cdef set unreachable = set()
        for guard in self.guards:
            value = missing
            if guard.source in unreachable:
                unreachable.add(len(values))
            else:
                value = value_for(guard, function, objects, values)
                if not passes(guard, value, values):
                    failed.append(len(values))
                    unreachable.add(len(values))
            values.append(value)
        return failed
