"""The signature of a call to a traced function, by which its trace is found again."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.object cimport Py_TYPE, PyTypeObject
from libc.stdint cimport int64_t
from libc.string cimport memcpy

cimport numpy as cnp

from tfbuf_ext.bindings.exchange.convert cimport as_tensor
from tfbuf_ext.bindings.tensor.trees cimport (
    MAX_DEPTH, MAX_ITEMS, attributes, is_dataclass_instance, leaves, too_deep, too_many
)

from types import MethodType

from tfbuf_ext.bindings.base.errors import BadType

cnp.import_array()

cdef enum:
    MAX_LENGTH = 3 * MAX_ITEMS  # an item adds up to three entries to a signature


cpdef bint is_array(object leaf) except -1:
    """Whether a leaf of the arguments is traced. A variable is known by identity instead."""
    if isinstance(leaf, Tensor):
        return not (<Tensor>leaf).variable
    if cnp.PyArray_Check(leaf):
        return True
    if leaf is None or isinstance(leaf, (int, float, str, cnp.generic, type)):
        return False
    return hasattr(type(leaf), "__dlpack__") or hasattr(type(leaf), "__array__")


cdef bint counts_by_identity(object leaf) noexcept:
    """Whether the object is equal only to itself, as the instances of most classes are."""
    cdef PyTypeObject* kind = Py_TYPE(leaf)
    cdef PyTypeObject* base = <PyTypeObject*>object
    return kind.tp_hash == base.tp_hash and kind.tp_richcompare == base.tp_richcompare


cdef bint is_container(object instance) except -1:
    """For a dataclass. A hashable one with no arrays is settings, and is passed as it is."""
    if counts_by_identity(instance):
        return False
    if type(instance).__hash__ is None:
        return True
    fields = [getattr(instance, name, None) for name in instance.__dataclass_fields__]
    for field in fields:
        if field is not None and type(field) not in (int, float, bool, str):
            if any([isinstance(leaf, Tensor) or is_array(leaf) for leaf in leaves(field)]):
                return True
    try:
        hash(instance)
    except TypeError:
        return True
    return False


cdef bytes type_key(Tensor tensor):
    cdef size_t nbytes = tensor.handle.ndim * sizeof(int64_t)
    cdef bytes key = PyBytes_FromStringAndSize(NULL, nbytes + 2)  # never a shared short string
    cdef char* data = PyBytes_AS_STRING(key)
    data[0] = tensor.handle.dtype
    data[1] = 0
    if nbytes:
        memcpy(data + 2, tensor.handle.shape, nbytes)
    return key


cdef object identity_key(object leaf, list objects):
    """It does not keep the object alive, so the cache must drop it when the object dies."""
    objects.append(leaf)
    return id, id(leaf)


cdef object static_key(object leaf, list objects, int depth):
    """Tells apart what `==` would not: 1, 1.0 and True; 0.0 and -0.0. NaN is equal to itself."""
    cdef double number
    if leaf is None or type(leaf) in (int, bool, str, bytes):
        return type(leaf), leaf
    if isinstance(leaf, cnp.generic):
        return leaf.dtype, leaf.tobytes()
    if isinstance(leaf, float):
        number = leaf
        return type(leaf), PyBytes_FromStringAndSize(<char*>&number, sizeof(double))
    if depth > MAX_DEPTH:
        raise too_deep()
    if isinstance(leaf, complex):
        return type(leaf), static_key((leaf.real, leaf.imag), objects, depth + 1)
    if isinstance(leaf, tuple):
        return type(leaf), tuple([static_key(item, objects, depth + 1) for item in leaf])
    if isinstance(leaf, frozenset):
        return type(leaf), frozenset([static_key(item, objects, depth + 1) for item in leaf])
    if isinstance(leaf, slice):
        return slice, static_key((leaf.start, leaf.stop, leaf.step), objects, depth + 1)
    if type(leaf) is MethodType:
        return identity_key(leaf.__func__, objects), identity_key(leaf.__self__, objects)
    if isinstance(leaf, Tensor) or counts_by_identity(leaf):
        return identity_key(leaf, objects)
    if type(leaf).__hash__ is None:
        raise BadType(
            "an argument of a traced function must be an array, a list, tuple, dict or dataclass, "
            f"or hashable, not {type(leaf).__name__}"
        )
    objects.append(leaf)
    return type(leaf), leaf


@cython.final
cdef class Flattener:
    cdef list key
    cdef list tensors
    cdef list objects

    cdef int add(self, object tree, int depth) except -1:
        if type(tree) is Tensor:
            self.add_tensor(<Tensor>tree)
        elif isinstance(tree, dict):
            self.enter(tree, len(tree), depth)
            if type(tree) is not dict:
                factory = getattr(tree, "default_factory", None)
                self.key.append(static_key(factory, self.objects, depth))
            self.add_items(tree, depth)
        elif isinstance(tree, (list, tuple)):
            self.enter(tree, len(tree), depth)
            for branch in tree:
                self.add(branch, depth + 1)
        elif is_dataclass_instance(tree) and is_container(tree):
            items = attributes(tree)
            self.enter(tree, len(items), depth)
            self.add_items(items, depth)
        elif is_array(tree):
            self.add_tensor(as_tensor(tree))
        else:
            self.key.append(static_key(tree, self.objects, depth))
        return 0

    cdef inline int add_tensor(self, Tensor tensor) except -1:
        self.key.append(type_key(tensor))
        self.tensors.append(tensor)
        return 0

    cdef int enter(self, object container, Py_ssize_t length, int depth) except -1:
        if depth > MAX_DEPTH:
            raise too_deep()
        if len(self.key) + length > MAX_LENGTH:
            raise too_many()
        kind = type(container)
        is_builtin = kind is list or kind is tuple or kind is dict
        self.key.append(kind if is_builtin else identity_key(kind, self.objects))
        self.key.append(length)
        return 0

    cdef int add_items(self, object mapping, int depth) except -1:
        for name, branch in mapping.items():
            self.key.append(name if type(name) is str else static_key(name, self.objects, depth))
            self.add(branch, depth + 1)
        return 0


cpdef tuple signature(tuple args, dict kwargs, list tensors, list objects, bint is_method):
    """The key of a call.

    Appends the traced arguments to `tensors`, and those that are neither these, containers nor
    plain values to `objects`. A method's `self` is always one of those.
    """
    cdef Flattener flattener = Flattener.__new__(Flattener)
    flattener.key = []
    flattener.tensors = tensors
    flattener.objects = objects
    for tree in args:
        if is_method and not (isinstance(tree, (tuple, Tensor)) or cnp.PyArray_Check(tree)):
            flattener.key.append(identity_key(tree, objects))
        else:
            flattener.add(tree, 0)
        is_method = False
    if kwargs:
        flattener.key.append(None)
        flattener.add(kwargs, 0)
    return tuple(flattener.key)
