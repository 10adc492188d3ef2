"""Element types, and their counterparts in NumPy."""

cimport cython

from tfbuf_ext.core.base.types cimport TF_STRING
from tfbuf_ext.core.tensor.dtype cimport DTYPES, DTYPE_LIMIT, KIND_QUANTIZED, is_dtype

from importlib import import_module

import numpy as np

from tfbuf_ext.bindings.base.errors import BadType, UnimplementedError, quoted, with_builtin

cnp.import_array()

# Indexed by DTypeKind.
KIND_NAMES = ("none", "bool", "int", "uint", "float", "complex", "quantized", "string")
NUMPY_NAMES = frozenset(np.dtype(char).name for char in "?bhilBHILefdFD")


@cython.final
cdef class DType:
    """The type of a tensor's elements, such as `tfbuf.float32`.

    There is one object for each type, and the class itself cannot be called. A dtype equals its
    name and any spelling of its NumPy counterpart, and NumPy takes it wherever it takes one of its
    own. NumPy's dtypes equal their names but hash otherwise, and these hash as NumPy's do. So look
    up `dtype.name` in a dict whose keys are names.

    Attributes:
        name: The dtype's name in `tfbuf`, such as "float32".

    Examples:
        >>> tfbuf.float32.name, tfbuf.float32.itemsize
        ('float32', 4)
        >>> tfbuf.float32 == np.float32, tfbuf.float32 == "float32"
        (True, True)
    """

    __module__ = "tfbuf"  # where `pickle` looks for each dtype

    def __init__(self):
        raise BadType("dtypes cannot be made: use tfbuf.float32 and the like")

    @property
    def itemsize(self):
        """The number of bytes that one element takes. A long string keeps its text elsewhere."""
        return DTYPES[self.code].size

    @property
    def code(self):
        """The dtype's number in C's `TF_DataType`, such as 1 for float32, which is `TF_FLOAT`."""
        return self.code

    # With these two, newer and older releases of NumPy take a DType wherever they take a dtype.
    @property
    def __numpy_dtype__(self):
        return numpy_dtype(self.code)

    @property
    def dtype(self):
        """NumPy's counterpart. One that NumPy lacks, such as bfloat16, comes from `ml_dtypes`."""
        return numpy_dtype(self.code)

    # What libraries ask of a NumPy dtype.

    @property
    def kind(self):
        """NumPy's letter for the kind: "b", "i", "u", "f" or "c". That of `dtype` for others."""
        return (<object>numpy_dtype(self.code)).kind

    @property
    def char(self):
        """NumPy's letter for the type, such as "f" for float32 and "d" for float64."""
        return (<object>numpy_dtype(self.code)).char

    @property
    def type(self):
        """NumPy's scalar type, such as `np.float32`."""
        return (<object>numpy_dtype(self.code)).type

    @property
    def str(self):
        """The type as `__array_interface__` spells it, such as "<f4"."""
        return (<object>numpy_dtype(self.code)).str

    @property
    def isnative(self):
        """True, since a tensor's elements are always in the machine's byte order."""
        return True

    @property
    def hasobject(self):
        """Whether NumPy holds the elements as Python objects, as it does strings."""
        return self.code == TF_STRING

    @property
    def names(self):
        """None, since no dtype is a structure with named fields."""
        return None

    def __eq__(self, other):
        if isinstance(other, DType):
            return self.code == (<DType>other).code
        if isinstance(other, np.dtype):
            return self.name == other.name and other.isnative
        if isinstance(other, type) and issubclass(other, np.generic):
            return self.name == other.__name__
        if isinstance(other, str):
            return self.name == other if other in BY_NAME else self == spelt_by(other)
        if other is float or other is int or other is bool or other is complex:
            return self == np.dtype(other)
        return NotImplemented

    def __hash__(self):
        return self.hash

    def __repr__(self):
        return f"tfbuf.{self.name}"

    def __str__(self):
        return self.name

    def __reduce__(self):
        return self.name  # as the global `tfbuf.float32`, for example


cdef object spelt_by(object text):
    """The NumPy dtype that a text such as "f4" stands for, or None."""
    try:
        return np.dtype(text)
    except (TypeError, ValueError, OverflowError, SyntaxError):
        return None


cdef DType new_dtype(int code):
    cdef DType dtype = DType.__new__(DType)
    dtype.code = code
    dtype.name = DTYPES[code].name.decode()
    dtype._kind = KIND_NAMES[DTYPES[code].kind]
    dtype.hash = hash(np.dtype(dtype.name) if dtype.name in NUMPY_NAMES else dtype.name)
    return dtype


cdef list BY_CODE = [new_dtype(code) if is_dtype(code) else None for code in range(DTYPE_LIMIT)]
cdef dict BY_NAME = {dtype.name: dtype for dtype in BY_CODE if dtype is not None}

# Indexed by NumPy's type number. 0 stands for the types that we lack.
cdef int BY_TYPE_NUMBER[32]
for char in "?bhilqBHILQefdFD":
    BY_TYPE_NUMBER[<int>np.dtype(char).num] = (<DType>BY_NAME[np.dtype(char).name]).code


cdef DType dtype_object(int code):
    return <DType>BY_CODE[code]


cdef int code_of_numpy(cnp.dtype dtype) except -1:
    """Whatever its byte order. Gives 0 for a dtype that we lack, and for NumPy's strings."""
    if 0 <= dtype.type_num < 32:
        return BY_TYPE_NUMBER[dtype.type_num]
    scalar_type = (<object>dtype).type  # in C, `type` is a character code
    if scalar_type.__module__ != "ml_dtypes":
        return 0
    found = BY_NAME.get(scalar_type.__name__)
    return 0 if found is None else (<DType>found).code


cdef int dtype_code(object dtype) except -1:
    cdef int code = 0
    if type(dtype) is DType:
        code = (<DType>dtype).code
    elif isinstance(dtype, str) and dtype in BY_NAME:
        code = (<DType>BY_NAME[dtype]).code
    elif isinstance(dtype, (list, tuple, dict)):
        # NumPy would walk it, however large, only to make a structure that no tensor can hold.
        raise BadType(f"{quoted(dtype)} is not a dtype that a tensor can have")
    elif dtype is not None:
        try:
            described = np.dtype(dtype)
        except (TypeError, ValueError, OverflowError, SyntaxError):
            raise BadType(f"{quoted(dtype)} is not a dtype") from None
        if not described.isnative:
            raise BadType(f"dtype {described} has a foreign byte order, which no tensor can have")
        code = TF_STRING if described.kind in "SUT" else code_of_numpy(described)
    if code == 0:
        raise BadType(f"unsupported dtype {quoted(dtype)}")
    return code


cdef cnp.dtype find_numpy_dtype(DType dtype):
    if dtype.name in NUMPY_NAMES:
        return np.dtype(dtype.name)
    if dtype.code == TF_STRING:
        return np.dtype(object)
    if DTYPES[dtype.code].kind == KIND_QUANTIZED:
        return np.dtype(dtype.name.removeprefix("q"))
    try:
        ml_dtypes = import_module("ml_dtypes")
    except ImportError:
        raise with_builtin(UnimplementedError, TypeError)(
            f"NumPy has no {dtype.name}: install ml_dtypes, or bitcast the tensor"
        ) from None
    if not hasattr(ml_dtypes, dtype.name):
        raise with_builtin(UnimplementedError, TypeError)(
            f"NumPy has no {dtype.name}, nor has this ml_dtypes: install ml_dtypes 0.5 or later"
        )
    return np.dtype(getattr(ml_dtypes, dtype.name))


cdef cnp.dtype numpy_dtype(int code):
    cdef DType dtype = <DType>BY_CODE[code]
    if dtype.cached_numpy is None:
        dtype.cached_numpy = find_numpy_dtype(dtype)
    return dtype.cached_numpy


def as_dtype(dtype, /):
    """The DType for a DType, a name, or anything that NumPy takes as a dtype."""
    return dtype_object(dtype_code(dtype))


def all_dtypes():
    return tuple(BY_NAME.values())
