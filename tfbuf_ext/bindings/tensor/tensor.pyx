"""`Tensor`: a handle with Python's protocols.

The work behind each protocol is in a higher module, which this one must not import. It is reached
through `native_hooks` if it is compiled, and through `hooks` if it is written in Python.
"""

cimport cython
from libc.stdint cimport int64_t, uintptr_t

from tfbuf_ext.bindings.base.copies cimport copy_flag
from tfbuf_ext.bindings.base.dtypes cimport dtype_code, dtype_object
from tfbuf_ext.bindings.base.hooks cimport hooks
from tfbuf_ext.bindings.base.owner cimport release_with_gil
from tfbuf_ext.bindings.base.shapes cimport device_text, dims_tuple
from tfbuf_ext.core.base.counters cimport COPY_STRIDED
from tfbuf_ext.core.base.float_mode cimport float_to_double
from tfbuf_ext.core.base.types cimport TF_DOUBLE, TF_FLOAT
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_INT, KIND_UINT
from tfbuf_ext.core.tensor.handle cimport HANDLE_TAG, byte_size, itemsize, release, retain
from tfbuf_ext.core.tensor.storage cimport Storage
from tfbuf_ext.core.tensor.strides cimport ALIGNMENT, is_aligned

from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted

# What a tensor holds until it is given a handle, so that `Tensor.__new__(Tensor)` is harmless:
# an empty vector, whose counts never reach zero.
cdef Storage no_storage
cdef Handle no_handle
cdef int64_t zero = 0
no_storage.references = 1
no_storage.exposed = True
no_handle.references = 1
no_handle.storage = &no_storage
no_handle.shape = no_handle.strides = &zero
no_handle.dtype = TF_FLOAT
no_handle.ndim = 1
no_handle.device.kind = HOST
no_handle.compact = True
no_handle.tag = HANDLE_TAG

cdef uint64_t clock = 0


cpdef uint64_t tick() noexcept:
    global clock
    clock += 1
    return clock


cdef Tensor wrap(Handle* handle):
    cdef Tensor tensor = None
    try:
        if handle.storage.collectable:
            tensor = native_hooks.new_collectable()
        else:
            tensor = Tensor.__new__(Tensor)
    finally:  # which, unlike `except`, costs nothing on success
        if tensor is None:
            release(handle)
    hold(tensor, handle)
    return tensor


cdef inline void hold(Tensor tensor, Handle* handle) noexcept:
    tensor.handle = handle
    tensor.stamp = tick()
    handle.storage.live_views += 1
    link_view(tensor)
    if handle.storage.collectable:
        native_hooks.show_keeper(tensor)


cdef object only_element(Tensor tensor, str wanted):
    cdef Handle* handle = tensor.handle
    native_hooks.check_readable(tensor)
    if handle.count != 1:
        raise BadValue(f"{wanted} needs one element, but the tensor has shape {tensor.shape}")
    if handle.device.kind == HOST and is_aligned(handle.data, itemsize(handle)):
        if handle.dtype == TF_FLOAT:
            return float_to_double((<float*>handle.data)[0])
        if handle.dtype == TF_DOUBLE:
            return (<double*>handle.data)[0]
    return hooks.readable(tensor).item()


cdef object scalar_value(Tensor tensor, str wanted):
    if tensor.handle.ndim != 0:
        raise BadType(f"{wanted} needs a 0-d tensor, not shape {tensor.shape}: use item()")
    return only_element(tensor, wanted)


# Only the owner of its storage can lead back to a tensor, and cycles.pyx sees to that.
@cython.no_gc
cdef class Tensor:
    """A strided view of memory, with a dtype and a device. Make one with `tfbuf.asarray`."""

    def __cinit__(self):
        self.handle = &no_handle

    def __init__(self, *args, **kwargs):
        raise BadType("use tfbuf.asarray to make a Tensor")

    def __dealloc__(self):
        if self.view_link != NULL:
            unlink_view(self)
        if self.handle == &no_handle and not self.listed:
            return
        if self.listed:
            unlist(self)
        if not self.saved:
            self.handle.storage.live_views -= 1
        if self.handle != &no_handle:
            release_with_gil(self.handle)
        release(self.replaced_handle)

    def _become_variable(self, Tensor value not None):
        if self.handle != &no_handle or self.listed:
            raise BadType("a Variable can be initialised only once: use assign")
        tracer = native_hooks.current_tracer()
        if tracer is not None:
            tracer.refuse_variable()
        hold(self, retain(value.handle))
        self.variable = True
        self.handle.storage.changing = True

    @property
    def shape(self):
        return dims_tuple(self.handle.shape, self.handle.ndim, 1)

    @property
    def ndim(self):
        return self.handle.ndim

    @property
    def size(self):
        """The number of elements."""
        return self.handle.count

    @property
    def dtype(self):
        return dtype_object(self.handle.dtype)

    @property
    def device(self):
        """Where the memory is: "cpu", "cuda:0" and so on."""
        return device_text(self.handle.device)

    @property
    def nbytes(self):
        """The size of the elements if they were compact."""
        return byte_size(self.handle)

    @property
    def strides(self):
        """In bytes, as in NumPy."""
        return dims_tuple(self.handle.strides, self.handle.ndim, itemsize(self.handle))

    @property
    def element_strides(self):
        """In elements, as in DLPack and in C."""
        return dims_tuple(self.handle.strides, self.handle.ndim, 1)

    @property
    def is_compact(self):
        """Whether the elements are adjacent and in row-major order."""
        return self.handle.compact

    @property
    def is_aligned(self):
        """Whether the first element is 64-byte aligned."""
        return is_aligned(self.handle.data, ALIGNMENT)

    @property
    def readonly(self):
        return is_readonly(self)

    def data_ptr(self):
        """The address of the element whose indices are all zero."""
        return <uintptr_t>native_hooks.export(self, True).data

    # Exchange

    def numpy(self):
        """A NumPy array that shares this memory. Strings are a counted copy, as `bytes`."""
        return native_hooks.to_ndarray(self, None)

    def __array__(self, dtype=None, copy=None):
        return native_hooks.to_ndarray_as(self, dtype, copy_flag(copy))

    def __getbuffer__(self, Py_buffer* view, int flags):
        native_hooks.export_tensor_buffer(self, view, flags)

    def __releasebuffer__(self, Py_buffer* view):
        native_hooks.release_buffer(view)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return native_hooks.to_capsule(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self):
        return self.handle.device.kind, self.handle.device.index

    def to_c(self, *, copy=None, readonly=False):
        """Returns a reference that owns a `TF_Tensor*`, sharing compact memory at any alignment.

        Strided data is a counted copy, and what C writes to it is written back: after each ctypes
        call that takes the reference, and when the reference goes. Read-only data is a counted
        copy too, unless `readonly=True` promises that C will not write to it. `copy=False` raises
        `errors.CopyError` instead of copying.
        """
        return native_hooks.tensor_to_c(self, copy, readonly)

    def to_device(self, device, /, *, stream=None):
        """Returns the tensor itself: tfbuf moves nothing between devices."""
        native_hooks.check_device(self, device)
        if stream is not None:
            raise BadValue("to_device takes no stream")
        return self

    def __reduce_ex__(self, protocol):
        return hooks.reduce_tensor(self, protocol)

    def __copy__(self):
        return hooks.copy_tensor(self, None)

    def __deepcopy__(self, memo):
        return hooks.copy_tensor(self, memo)

    def __array_namespace__(self, /, *, api_version=None):
        if api_version not in (None, "2021.12", "2022.12", "2023.12", "2024.12", "2025.12"):
            raise BadValue(f"version {quoted(api_version)} of the Array API is not supported")
        return hooks.namespace

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return hooks.array_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function, types, args, kwargs):
        return hooks.array_function(function, types, args, kwargs)

    # Values

    def item(self):
        """The only element, as a Python object."""
        return only_element(self, "item()")

    def tolist(self):
        """The elements, as nested lists of Python objects."""
        return hooks.readable(self).tolist()

    def __bool__(self):
        return bool(only_element(self, "a truth value"))

    def __int__(self):
        return int(scalar_value(self, "int()"))

    def __float__(self):
        native_hooks.check_number(self)
        return float(scalar_value(self, "float()"))

    def __complex__(self):
        native_hooks.check_number(self)
        return complex(scalar_value(self, "complex()"))

    def __index__(self):
        if DTYPES[self.handle.dtype].kind not in (KIND_INT, KIND_UINT):
            raise BadType(f"an index needs an integer tensor, not {self.dtype}")
        return scalar_value(self, "an index")

    def __repr__(self):
        native_hooks.check_readable(self)
        return hooks.describe(self)

    def __str__(self):
        native_hooks.check_readable(self)
        return hooks.values_text(self)

    def __format__(self, spec):
        return format(scalar_value(self, "a format"), spec) if spec else str(self)

    # Views and copies

    def __len__(self):
        if self.handle.ndim == 0:
            raise BadType("a 0-d tensor has no len()")
        return self.handle.shape[0]

    def __iter__(self):
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value):
        matches = self == value
        return isinstance(matches, Tensor) and bool(matches.any())

    def __getitem__(self, key):
        if isinstance(key, Tensor):
            result = native_hooks.try_gather(self, key)
        else:
            result = native_hooks.basic_index(self, key)
        return hooks.get_item(self, key) if result is None else result

    def __setitem__(self, key, value):
        hooks.set_item(self, key, value)

    def __delitem__(self, key):
        raise BadValue("the elements of a tensor cannot be deleted")

    @property
    def T(self):
        """A view with the axes reversed."""
        return self.transpose()

    @property
    def mT(self):
        """A view with the last two axes swapped."""
        cdef int ndim = self.handle.ndim
        if ndim < 2:
            raise BadValue(f"matrix_transpose: needs two axes, but got shape {self.shape}")
        return native_hooks.permuted(self, (*range(ndim - 2), ndim - 1, ndim - 2))

    @property
    def real(self):
        return hooks.namespace.real(self)

    @property
    def imag(self):
        return hooks.namespace.imag(self)

    def transpose(self, *axes):
        """A view with the axes in the given order, or reversed."""
        if len(axes) == 0 or (len(axes) == 1 and axes[0] is None):
            return native_hooks.permuted(self, tuple(range(self.handle.ndim - 1, -1, -1)))
        return native_hooks.permuted(self, axes[0] if len(axes) == 1 else axes)

    def reshape(self, *shape, copy=None):
        """A view with another shape, or a counted copy if the strides allow no view."""
        return native_hooks.reshape_view(self, shape[0] if len(shape) == 1 else shape, copy)

    def bitcast(self, dtype):
        """The same bytes as another dtype.

        As in TensorFlow, a narrower dtype adds a last dimension, and a wider one takes it away.
        """
        return native_hooks.bitcast(self, dtype_code(dtype))

    def compact(self):
        """This tensor if it is compact, and otherwise a counted copy that is."""
        if self.handle.compact:
            return self
        return native_hooks.counted_copy(self, COPY_STRIDED, "the tensor is not compact")

    def copy(self):
        """A compact, aligned, writable copy."""
        return native_hooks.duplicate(self)

    def astype(self, dtype, *, copy=True):
        """See `tfbuf.astype`."""
        return hooks.namespace.astype(self, dtype, copy=copy)

    # Reductions

    def sum(self, axis=None, dtype=None, out=None, keepdims=False):
        """See `tfbuf.sum`."""
        result = native_hooks.try_reduce("Sum", self, axis, dtype, keepdims, out)
        if result is not None:
            return result
        return hooks.namespace.sum(self, axis=axis, dtype=dtype, keepdims=keepdims, out=out)

    def prod(self, axis=None, dtype=None, out=None, keepdims=False):
        """See `tfbuf.prod`."""
        return hooks.namespace.prod(self, axis=axis, dtype=dtype, keepdims=keepdims, out=out)

    def mean(self, axis=None, dtype=None, out=None, keepdims=False):
        """See `tfbuf.mean`."""
        result = native_hooks.try_reduce("TfbufMean", self, axis, dtype, keepdims, out)
        if result is not None:
            return result
        return hooks.namespace.mean(self, axis=axis, dtype=dtype, keepdims=keepdims, out=out)

    def max(self, axis=None, out=None, keepdims=False):
        """See `tfbuf.max`."""
        result = native_hooks.try_reduce("TfbufMax", self, axis, None, keepdims, out)
        if result is not None:
            return result
        return hooks.namespace.max(self, axis=axis, keepdims=keepdims, out=out)

    def min(self, axis=None, out=None, keepdims=False):
        """See `tfbuf.min`."""
        result = native_hooks.try_reduce("TfbufMin", self, axis, None, keepdims, out)
        if result is not None:
            return result
        return hooks.namespace.min(self, axis=axis, keepdims=keepdims, out=out)

    def all(self, axis=None, out=None, keepdims=False):
        """See `tfbuf.all`."""
        return hooks.namespace.all(self, axis=axis, keepdims=keepdims, out=out)

    def any(self, axis=None, out=None, keepdims=False):
        """See `tfbuf.any`."""
        return hooks.namespace.any(self, axis=axis, keepdims=keepdims, out=out)

    def argmax(self, axis=None, out=None, keepdims=False):
        """See `tfbuf.argmax`."""
        return hooks.namespace.argmax(self, axis=axis, keepdims=keepdims, out=out)

    def argmin(self, axis=None, out=None, keepdims=False):
        """See `tfbuf.argmin`."""
        return hooks.namespace.argmin(self, axis=axis, keepdims=keepdims, out=out)

    # Operators

    def __add__(self, other):
        return native_hooks.operator(hooks.add, self, other, None)

    def __radd__(self, other):
        return native_hooks.operator(hooks.add, other, self, None)

    def __iadd__(self, other):
        return native_hooks.operator(hooks.add, self, other, self)

    def __sub__(self, other):
        return native_hooks.operator(hooks.subtract, self, other, None)

    def __rsub__(self, other):
        return native_hooks.operator(hooks.subtract, other, self, None)

    def __isub__(self, other):
        return native_hooks.operator(hooks.subtract, self, other, self)

    def __mul__(self, other):
        return native_hooks.operator(hooks.multiply, self, other, None)

    def __rmul__(self, other):
        return native_hooks.operator(hooks.multiply, other, self, None)

    def __imul__(self, other):
        return native_hooks.operator(hooks.multiply, self, other, self)

    def __truediv__(self, other):
        return native_hooks.operator(hooks.divide, self, other, None)

    def __rtruediv__(self, other):
        return native_hooks.operator(hooks.divide, other, self, None)

    def __itruediv__(self, other):
        return native_hooks.operator(hooks.divide, self, other, self)

    def __floordiv__(self, other):
        return native_hooks.operator(hooks.floor_divide, self, other, None)

    def __rfloordiv__(self, other):
        return native_hooks.operator(hooks.floor_divide, other, self, None)

    def __ifloordiv__(self, other):
        return native_hooks.operator(hooks.floor_divide, self, other, self)

    def __mod__(self, other):
        return native_hooks.operator(hooks.remainder, self, other, None)

    def __rmod__(self, other):
        return native_hooks.operator(hooks.remainder, other, self, None)

    def __imod__(self, other):
        return native_hooks.operator(hooks.remainder, self, other, self)

    def __and__(self, other):
        return native_hooks.operator(hooks.bitwise_and, self, other, None)

    def __rand__(self, other):
        return native_hooks.operator(hooks.bitwise_and, other, self, None)

    def __iand__(self, other):
        return native_hooks.operator(hooks.bitwise_and, self, other, self)

    def __or__(self, other):
        return native_hooks.operator(hooks.bitwise_or, self, other, None)

    def __ror__(self, other):
        return native_hooks.operator(hooks.bitwise_or, other, self, None)

    def __ior__(self, other):
        return native_hooks.operator(hooks.bitwise_or, self, other, self)

    def __xor__(self, other):
        return native_hooks.operator(hooks.bitwise_xor, self, other, None)

    def __rxor__(self, other):
        return native_hooks.operator(hooks.bitwise_xor, other, self, None)

    def __ixor__(self, other):
        return native_hooks.operator(hooks.bitwise_xor, self, other, self)

    def __lshift__(self, other):
        return native_hooks.operator(hooks.left_shift, self, other, None)

    def __rlshift__(self, other):
        return native_hooks.operator(hooks.left_shift, other, self, None)

    def __ilshift__(self, other):
        return native_hooks.operator(hooks.left_shift, self, other, self)

    def __rshift__(self, other):
        return native_hooks.operator(hooks.right_shift, self, other, None)

    def __rrshift__(self, other):
        return native_hooks.operator(hooks.right_shift, other, self, None)

    def __irshift__(self, other):
        return native_hooks.operator(hooks.right_shift, self, other, self)

    def __lt__(self, other):
        return native_hooks.operator(hooks.less, self, other, None)

    def __le__(self, other):
        return native_hooks.operator(hooks.less_equal, self, other, None)

    def __eq__(self, other):
        return native_hooks.operator(hooks.equal, self, other, None)

    def __ne__(self, other):
        return native_hooks.operator(hooks.not_equal, self, other, None)

    def __gt__(self, other):
        return native_hooks.operator(hooks.greater, self, other, None)

    def __ge__(self, other):
        return native_hooks.operator(hooks.greater_equal, self, other, None)

    def __neg__(self):
        return native_hooks.unary_operator(hooks.negative, self)

    def __pos__(self):
        return native_hooks.unary_operator(hooks.positive, self)

    def __abs__(self):
        return native_hooks.unary_operator(hooks.absolute, self)

    def __invert__(self):
        return native_hooks.unary_operator(hooks.invert, self)

    def __pow__(self, other, modulus):
        if modulus is not None:
            return NotImplemented
        if type(other) is int and other == 2:
            return native_hooks.unary_operator(hooks.square, self)
        return native_hooks.operator(hooks.power, self, other, None)

    def __rpow__(self, other, modulus):
        if modulus is not None:
            return NotImplemented
        return native_hooks.operator(hooks.power, other, self, None)

    def __ipow__(self, other):
        return native_hooks.operator(hooks.power, self, other, self)

    def __divmod__(self, other):
        return self // other, self % other

    def __rdivmod__(self, other):
        return other // self, other % self

    def __matmul__(self, other):
        return native_hooks.matmul_operator(self, other)

    def __rmatmul__(self, other):
        return native_hooks.matmul_operator(other, self)

    def __imatmul__(self, other):
        return hooks.matmul(self, other, out=self)
