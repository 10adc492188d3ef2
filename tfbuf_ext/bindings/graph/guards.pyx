"""Guards: the checks, before each call, that the Python state which a trace read is the same.

A guard fetches one value, mostly out of the value of an earlier guard, and compares it with what
the trace saw. Since the values are found afresh each time, the guards keep none of the user's
objects alive, and they run none of the user's code. `tfbuf.graph.state` builds them.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.dict cimport PyDict_GetItemWithError, PyDict_Next, PyDict_Size
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport Py_TYPE, PyObject_GenericGetDict, PyTypeObject
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from cpython.set cimport PySet_Contains
from libc.string cimport memcmp

cimport numpy as cnp

from tfbuf_ext.bindings.tensor.tensor cimport Tensor

from tfbuf_ext.bindings.base.errors import OutOfMemory

cnp.import_array()

cdef extern from "Python.h":
    ctypedef struct PyWeakReference:
        PyObject* wr_object
    bint PyCell_Check(object value)
    PyObject* PyCell_GET(object cell)
    PyObject* list_item "PyList_GET_ITEM"(object items, Py_ssize_t index)
    Py_ssize_t sequence_length "PySequence_Fast_GET_SIZE"(object items)
    PyObject* sequence_item "PySequence_Fast_GET_ITEM"(object items, Py_ssize_t index)


cdef enum:
    INLINE_VALUES = 128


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
    FIELD  # the attribute `key` of a built-in object


# A check compares with the guard's `expected`, its `number`, or both.
cpdef enum Check:
    NOTHING
    EQUAL  # to a plain value, in type and bits
    IDENTICAL
    REFERRED_TO  # by a weak reference, and the number is the id of its type
    ADDRESS  # its id is expected, and the number is the id of its type
    TYPE  # the number is the id of its type
    ALIAS  # of the value of the guard at that number
    ITEMS  # of a list, a tuple or a flattened dict: as many as expected, and the plain ones equal
    NAME_COUNT  # of a dict: that number of the expected names are its keys
    ELEMENTS  # of a NumPy array: its dtype, shape, strides and bytes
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
        if fetch == NAMESPACE:
            return PyObject_GenericGetDict(source, NULL)
        return getattr(source, key) if fetch == FIELD else key(source)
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
    cdef Py_ssize_t count = 0, position = 0
    cdef PyObject* key
    if PyDict_Size(namespace) <= 2 * len(names):
        while PyDict_Next(namespace, &position, &key, NULL):
            count += PySet_Contains(names, <object>key)
    else:
        for name in names:
            count += PyDict_GetItemWithError(namespace, name) != NULL
    return count


cdef bint has_elements(cnp.ndarray array, tuple expected) except -1:
    dtype, shape, strides, data = expected
    if array.descr != dtype or (<object>array).shape != shape or (<object>array).strides != strides:
        return False
    if cnp.PyArray_ISONESEGMENT(array):
        return not data or memcmp(array.data, PyBytes_AS_STRING(data), len(data)) == 0
    return (<object>array).tobytes() == data


cdef bint passes(Guard guard, object value, PyObject** values) except -1:
    cdef bint has_type = <size_t>Py_TYPE(value) == guard.number
    if guard.check == NOTHING:
        return True
    if guard.check == EQUAL:
        return is_equal(value, guard.expected)
    if guard.check == IDENTICAL:
        return value is guard.expected
    if guard.check == REFERRED_TO:
        return has_type and (<PyWeakReference*>guard.expected).wr_object == <PyObject*>value
    if guard.check == TYPE:
        return has_type
    if guard.check == ADDRESS:
        return has_type and <size_t><PyObject*>value == <size_t>guard.expected
    if guard.check == ALIAS:
        return <PyObject*>value == values[guard.number]
    if guard.check == ITEMS:
        return has_items(value, guard.expected)
    if guard.check == NAME_COUNT:
        if not isinstance(value, dict):
            return False
        return <size_t>count_names(value, guard.expected) == guard.number
    if guard.check == ELEMENTS:
        return cnp.PyArray_Check(value) and has_elements(value, guard.expected)
    return is_traced(value)


cdef inline object value_for(Guard guard, object function, list objects, PyObject** values):
    if guard.fetch == FUNCTION:
        return function
    if guard.fetch == ARGUMENT:
        return item_of(objects, guard.key)
    if guard.source < 0:
        return fetched(None, guard.fetch, guard.key)
    return fetched(<object>values[guard.source], guard.fetch, guard.key)


cdef bint check_guards(list guards, object function, list objects, list failed) except -1:
    """Stops at the first that fails, unless there is a list for the positions of all that do."""
    cdef PyObject* inline_values[INLINE_VALUES]
    cdef PyObject** values = inline_values  # owned, or NULL for a guard that did not pass
    cdef Py_ssize_t count = 0
    cdef Guard guard
    if len(guards) > INLINE_VALUES:
        values = <PyObject**>PyMem_Malloc(len(guards) * sizeof(PyObject*))
        if values == NULL:
            raise OutOfMemory("out of memory")
    try:
        for guard in guards:
            values[count] = NULL
            count += 1
            if guard.source >= 0 and values[guard.source] == NULL:
                continue
            value = value_for(guard, function, objects, values)
            if passes(guard, value, values):
                Py_INCREF(value)
                values[count - 1] = <PyObject*>value
            elif failed is None:
                return False
            else:
                failed.append(count - 1)
        return not failed
    finally:
        while count:
            count -= 1
            Py_XDECREF(values[count])
        if values != inline_values:
            PyMem_Free(values)


@cython.final
cdef class Guard:
    """`source` is the position of the earlier guard whose value it fetches from, or -1."""

    def __cinit__(self, Py_ssize_t source, int fetch, key, int check, expected, size_t number=0):
        self.source = source
        self.fetch = fetch
        self.key = key
        self.check = check
        self.expected = expected
        self.number = number


@cython.final
cdef class Guards:
    def __cinit__(self, list guards not None):
        self.guards = guards

    cdef bint hold(self, object function, list objects) except -1:
        return check_guards(self.guards, function, objects, None)

    def failing(self, function, list objects not None):
        """The positions of those that fail, leaving out those that fetch from one that has."""
        failed = []
        check_guards(self.guards, function, objects, failed)
        return failed
