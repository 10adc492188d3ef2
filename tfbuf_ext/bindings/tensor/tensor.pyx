"""`Tensor`: a handle with Python's protocols.

The work behind each protocol is in a higher module, which this one must not import. It is reached
through `native_hooks` if it is compiled, and through `hooks` if it is written in Python.
Methods that only call other public functions are in `tfbuf/ops/methods.py`.
"""

cimport cython
from cpython.object cimport Py_TYPE
from cpython.ref cimport PyObject
from cpython.type cimport PyType_Modified
from libc.stdint cimport int64_t, uintptr_t

from tfbuf_ext.bindings.base.copies cimport copy_flag
from tfbuf_ext.bindings.base.dtypes cimport dtype_code, dtype_object
from tfbuf_ext.bindings.base.hooks cimport hooks
from tfbuf_ext.bindings.base.owner cimport owns_its_memory, release_with_gil
from tfbuf_ext.bindings.base.shapes cimport device_text, dims_tuple
from tfbuf_ext.core.base.counters cimport COPY_STRIDED
from tfbuf_ext.core.base.float_mode cimport float_to_double
from tfbuf_ext.core.base.types cimport TF_DOUBLE, TF_FLOAT, TF_STRING, TF_TString
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_INT, KIND_UINT
from tfbuf_ext.core.tensor.handle cimport HANDLE_TAG, byte_size, itemsize, release, retain
from tfbuf_ext.core.tensor.storage cimport Storage
from tfbuf_ext.core.tensor.strides cimport ALIGNMENT, is_aligned
from tfbuf_ext.core.tensor.string_elements cimport string_at
from tfbuf_ext.core.tensor.tstring cimport TF_StringGetDataPointer, TF_StringGetSize

from tfbuf_ext.bindings.base.dtypes import NUMPY_NAMES
from tfbuf_ext.bindings.base.errors import BadBuffer, BadType, BadValue, NoInterface, quoted

cdef extern from "Python.h":
    ctypedef struct TypeObject "PyTypeObject":
        PyObject* tp_dict
    Py_ssize_t reference_count "Py_REFCNT"(PyObject* obj)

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
    if native_hooks.note_holder != NULL:
        native_hooks.note_holder(tensor, False)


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


cdef bint owns_its_elements(Tensor tensor) noexcept:
    """Whether the memory is tfbuf's alone, and this is the one of its tensors that counts it."""
    cdef Storage* storage = tensor.handle.storage
    if not storage.allocated and storage.exposed:
        # The result of an op that NumPy ran is ours, though it lies in an array.
        if not owns_its_memory(storage) or reference_count(<PyObject*>storage.owner.arg) > 1:
            return False
    if <void*>tensor.handle == <void*>(storage + 1):  # the handle that the storage was made for
        return True
    return storage.live_views == 1 and <size_t>byte_size(tensor.handle) == storage.owner.nbytes


cdef size_t text_outside_elements(const Handle* handle) noexcept:
    cdef const TF_TString* string
    cdef size_t total = 0
    cdef int64_t index
    for index in range(handle.count):
        string = string_at(handle, index)
        if <uintptr_t>TF_StringGetDataPointer(string) - <uintptr_t>string >= sizeof(TF_TString):
            total += TF_StringGetSize(string)
    return total


# Only the owner of its storage can lead back to a tensor, and cycles.pyx sees to that.
@cython.no_gc
cdef class Tensor:
    """An array of any number of axes: a strided view of memory, with a dtype and a device.

    Make one with `tfbuf.asarray`, or with a function such as `tfbuf.zeros`. The class itself cannot
    be called. The memory may be shared with other tensors, other frameworks and C.

    Python's operators work element by element, apart from `@`. Indexing follows NumPy: slices give
    views, index arrays and masks give copies, and assigning to either writes in place. An integer
    for every axis gives a copy of that element, as a tensor with no axes.

    Examples:
        >>> x = tfbuf.asarray([[1, 2], [3, 4]])
        >>> x[:, 0] = 0
        >>> x * 10
        Tensor([[ 0, 20],
                [ 0, 40]], shape=(2, 2), dtype=int64)
    """

    # As for NumPy's own arrays. Dask reads it, to choose whose function to call.
    __array_priority__ = 0.0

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
        """The size of each axis, as a tuple."""
        note_sizes_read(self)
        return dims_tuple(self.handle.shape, self.handle.ndim, 1)

    @property
    def _shape_for_checks(self):
        """For code that only checks or chooses by the sizes, and builds none into a trace."""
        return dims_tuple(self.handle.shape, self.handle.ndim, 1)

    @property
    def ndim(self):
        """The number of axes, which is 0 for a scalar."""
        return self.handle.ndim

    @property
    def size(self):
        """The number of elements, which is the product of `shape`."""
        note_sizes_read(self)
        return self.handle.count

    @property
    def dtype(self):
        """The type of the elements, as a `tfbuf.DType`."""
        return dtype_object(self.handle.dtype)

    @property
    def device(self):
        """Where the memory is: "cpu", "cuda:0" and so on."""
        return device_text(self.handle.device)

    @property
    def itemsize(self):
        """The size of one element in bytes."""
        return itemsize(self.handle)

    @property
    def nbytes(self):
        """The size of the elements in bytes, as it would be if they were compact."""
        note_sizes_read(self)
        return byte_size(self.handle)

    @property
    def strides(self):
        """For each axis, the distance in bytes from one element to the next, as in NumPy."""
        note_sizes_read(self)
        return dims_tuple(self.handle.strides, self.handle.ndim, itemsize(self.handle))

    @property
    def element_strides(self):
        """For each axis, the distance in elements from one to the next, as in DLPack and C."""
        note_sizes_read(self)
        return dims_tuple(self.handle.strides, self.handle.ndim, 1)

    @property
    def is_compact(self):
        """Whether the elements are adjacent and in row-major order."""
        return self.handle.compact

    @property
    def is_aligned(self):
        """Whether the first element's address is a multiple of 64, as some frameworks need."""
        return is_aligned(self.handle.data, ALIGNMENT)

    @property
    def readonly(self):
        """Whether writing to the tensor would raise, as for read-only memory or a broadcast."""
        return is_readonly(self)

    def data_ptr(self):
        """Returns the address of the element whose indices are all zero, as an integer.

        The address does not keep the memory alive, so hold on to the tensor while it is in use.

        Examples:
            >>> x = tfbuf.zeros(4, dtype=tfbuf.float32)
            >>> x[1:].data_ptr() - x.data_ptr()
            4
        """
        return <uintptr_t>native_hooks.export(self, True).data

    def __sizeof__(self):
        # As in NumPy, the elements count for their owner, and not for a view or an import.
        cdef size_t size = Py_TYPE(self).tp_basicsize + sizeof(Handle)
        size += 2 * self.handle.ndim * sizeof(int64_t)
        if owns_its_elements(self):
            size += self.handle.storage.owner.nbytes
            if self.handle.dtype == TF_STRING:
                size += text_outside_elements(self.handle)
        return size

    # Exchange

    def numpy(self):
        """Returns a NumPy array that shares this tensor's memory, in any layout.

        Strings are the exception: they become an array of `bytes` objects, which is a counted copy.
        A tape takes whatever is computed from the array for a constant.

        Raises:
            TypeError: If NumPy lacks the dtype, as it does bfloat16, and `ml_dtypes` is missing.
            BufferError: If the tensor is not on the CPU.

        Examples:
            >>> x = tfbuf.zeros(2)
            >>> x.numpy()[0] = 5
            >>> x.tolist()
            [5.0, 0.0]
        """
        return native_hooks.to_ndarray(self, None)

    def __array__(self, dtype=None, copy=None):
        return native_hooks.to_ndarray_as(self, dtype, copy_flag(copy))

    @property
    def __array_interface__(self):
        """NumPy's description of the memory, which is valid for as long as the tensor lives."""
        # NumPy asks only if the buffer protocol fails. If this is missing, it tries `__array__`.
        name = dtype_object(self.handle.dtype).name
        if name not in NUMPY_NAMES:
            raise AttributeError(f"__array_interface__ cannot describe {name}: cast it first")
        try:
            return native_hooks.to_ndarray_as(self, None, False).__array_interface__
        except (BadType, BadBuffer) as refusal:
            raise NoInterface(*refusal.args) from None

    def __getbuffer__(self, Py_buffer* view, int flags):
        native_hooks.export_tensor_buffer(self, view, flags)

    def __releasebuffer__(self, Py_buffer* view):
        native_hooks.release_buffer(view)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return native_hooks.to_capsule(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self):
        return self.handle.device.kind, self.handle.device.index

    def to_c(self, *, copy=None, readonly=False):
        """Returns a reference that owns a `TF_Tensor*` over this tensor's memory.

        Compact memory is shared, at any alignment. C gets a counted copy of a strided tensor, and
        what it writes there is written back: after each ctypes call that takes the reference, and
        when the reference goes.

        Args:
            copy: True gives C a copy of its own, with no writing back. False never copies.
            readonly: A promise that C will not write. Without it, read-only memory is copied.

        Returns:
            An object that ctypes takes as an argument, and that has `address` and `release()`.

        Raises:
            errors.CopyError: If a copy is needed, and `copy=False` or `no_copy` forbids it.

        Examples:
            >>> x = tfbuf.ones(3)
            >>> reference = x.to_c()
            >>> tfbuf.from_c(reference).data_ptr() == x.data_ptr()
            True
        """
        return native_hooks.tensor_to_c(self, copy, readonly)

    def to_handle(self, *, readonly=False):
        """Returns a reference that owns a `TFE_TensorHandle*` over this tensor's memory.

        A handle has strides, a device and a read-only flag, so this never copies. C must ask
        `TFBUF_HandleIsReadOnly` before it writes. The flag is set if the tensor is read-only, or
        while an array of JAX, TensorFlow or Arrow shares its memory.

        Args:
            readonly: Whether to set the flag in any case. A tape that has saved the tensor then
                needs no snapshot of it.

        Returns:
            An object that ctypes takes as an argument, and that has `address` and `release()`.

        Examples:
            >>> padded = tfbuf.zeros((4, 8), dtype=tfbuf.uint8)[:, :6]
            >>> back = tfbuf.from_c(padded.to_handle())
            >>> back.strides, back.data_ptr() == padded.data_ptr()
            ((8, 1), True)
        """
        return native_hooks.tensor_to_handle(self, readonly)

    def to_device(self, device, /, *, stream=None):
        """Returns the tensor itself, if it is on `device`. tfbuf moves nothing between devices.

        The method exists because the Array API standard asks for it.

        Raises:
            ValueError: If `device` is another one, or a `stream` is given.

        Examples:
            >>> x = tfbuf.ones(3)
            >>> x.to_device("cpu") is x
            True
        """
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
        """Returns the only element as a Python number, bool or `bytes`.

        A tape takes the result for a constant.

        Raises:
            ValueError: If the tensor does not have exactly one element.

        Examples:
            >>> tfbuf.asarray([[2.5]]).item()
            2.5
        """
        return only_element(self, "item()")

    def tolist(self):
        """Returns the elements as nested lists of Python numbers, bools or `bytes`.

        A tensor with no axes gives its element. A tape takes the result for a constant.

        Examples:
            >>> tfbuf.asarray([["a"], ["b"]]).tolist()
            [[b'a'], [b'b']]
        """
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
        note_sizes_read(self)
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
        """A view of the real parts. See `tfbuf.real`."""
        return hooks.namespace.real(self)

    @property
    def imag(self):
        """A view of the imaginary parts, or zeros for a real tensor. See `tfbuf.imag`."""
        return hooks.namespace.imag(self)

    def transpose(self, *axes):
        """Returns a view with the axes in another order.

        Args:
            *axes: For each axis of the result, the axis that it comes from, as separate arguments
                or one tuple. With none, the order is reversed.

        Raises:
            ValueError: If `axes` does not name each axis exactly once.

        Examples:
            >>> tfbuf.zeros((2, 3, 4)).transpose(1, 0, 2).shape
            (3, 2, 4)
        """
        if len(axes) == 0 or (len(axes) == 1 and axes[0] is None):
            return native_hooks.permuted(self, tuple(range(self.handle.ndim - 1, -1, -1)))
        return native_hooks.permuted(self, axes[0] if len(axes) == 1 else axes)

    def reshape(self, *shape, copy=None):
        """Returns the same elements with another shape: a view, or else a counted copy.

        The sizes may be separate arguments or one tuple. See `tfbuf.reshape` for the rest.

        Examples:
            >>> tfbuf.arange(6).reshape(2, -1).shape
            (2, 3)
        """
        return native_hooks.reshape_view(self, shape[0] if len(shape) == 1 else shape, copy)

    def bitcast(self, dtype):
        """Returns the same bytes, read as another dtype.

        As in TensorFlow, a narrower dtype adds a last axis, and a wider one takes it away. The
        result is a view if the strides allow one, and otherwise a counted copy.

        Raises:
            ValueError: If the dtype is wider, and the last axis is not exactly one of its elements.

        Examples:
            >>> hex(tfbuf.asarray(1.0, dtype=tfbuf.float32).bitcast(tfbuf.uint32).item())
            '0x3f800000'
            >>> tfbuf.zeros(3, dtype=tfbuf.float32).bitcast(tfbuf.uint8).shape
            (3, 4)
        """
        return native_hooks.bitcast(self, dtype_code(dtype))

    def compact(self):
        """Returns this tensor if it is compact, and otherwise a counted copy that is.

        A compact tensor has its elements adjacent and in row-major order.

        Raises:
            errors.CopyError: If a copy is needed within `no_copy`.

        Examples:
            >>> transposed = tfbuf.ones((2, 3)).T
            >>> transposed.is_compact, transposed.compact().is_compact
            (False, True)
        """
        if self.handle.compact:
            return self
        return native_hooks.counted_copy(self, COPY_STRIDED, "the tensor is not compact")

    def copy(self):
        """Returns a compact, aligned and writable copy. Gradients flow through it.

        The copy is an op's result and no exchange, so it is not counted, and `no_copy` allows it.

        Examples:
            >>> x = tfbuf.zeros(2)
            >>> y = x.copy()
            >>> y[0] = 1
            >>> x.tolist(), y.tolist()
            ([0.0, 0.0], [1.0, 0.0])
        """
        return native_hooks.duplicate(self)

    def astype(self, dtype, *, copy=True):
        """Returns the elements in another dtype. See `tfbuf.astype`.

        Examples:
            >>> tfbuf.asarray([0.0, 2.5]).astype(tfbuf.bool)
            Tensor([False,  True], shape=(2,), dtype=bool)
        """
        return hooks.namespace.astype(self, dtype, copy=copy)

    # Reductions

    def sum(self, axis=None, dtype=None, out=None, keepdims=False):
        """Returns the sum along some axes, or of all elements. See `tfbuf.sum`.

        Examples:
            >>> tfbuf.asarray([[1, 2], [3, 4]]).sum(0)
            Tensor([4, 6], shape=(2,), dtype=int64)
        """
        result = native_hooks.try_reduce("Sum", self, axis, dtype, keepdims, out)
        if result is not None:
            return result
        return hooks.namespace.sum(self, axis=axis, dtype=dtype, keepdims=keepdims, out=out)

    def prod(self, axis=None, dtype=None, out=None, keepdims=False):
        """Returns the product along some axes, or of all elements. See `tfbuf.prod`.

        Examples:
            >>> tfbuf.asarray([[1, 2], [3, 4]]).prod(0)
            Tensor([3, 8], shape=(2,), dtype=int64)
        """
        return hooks.namespace.prod(self, axis=axis, dtype=dtype, keepdims=keepdims, out=out)

    def mean(self, axis=None, dtype=None, out=None, keepdims=False):
        """Returns the mean along some axes, or of all elements. See `tfbuf.mean`.

        Examples:
            >>> tfbuf.asarray([[1, 2], [3, 4]]).mean(0)
            Tensor([2., 3.], shape=(2,), dtype=float64)
        """
        result = native_hooks.try_reduce("TfbufMean", self, axis, dtype, keepdims, out)
        if result is not None:
            return result
        return hooks.namespace.mean(self, axis=axis, dtype=dtype, keepdims=keepdims, out=out)

    def max(self, axis=None, out=None, keepdims=False):
        """Returns the greatest element along some axes, or of all. See `tfbuf.max`.

        Examples:
            >>> tfbuf.asarray([[1, 9], [7, 2]]).max(0)
            Tensor([7, 9], shape=(2,), dtype=int64)
        """
        result = native_hooks.try_reduce("TfbufMax", self, axis, None, keepdims, out)
        if result is not None:
            return result
        return hooks.namespace.max(self, axis=axis, keepdims=keepdims, out=out)

    def min(self, axis=None, out=None, keepdims=False):
        """Returns the least element along some axes, or of all. See `tfbuf.min`.

        Examples:
            >>> tfbuf.asarray([[1, 9], [7, 2]]).min(0)
            Tensor([1, 2], shape=(2,), dtype=int64)
        """
        result = native_hooks.try_reduce("TfbufMin", self, axis, None, keepdims, out)
        if result is not None:
            return result
        return hooks.namespace.min(self, axis=axis, keepdims=keepdims, out=out)

    def all(self, axis=None, out=None, keepdims=False):
        """Returns whether every element along some axes is true. See `tfbuf.all`.

        Examples:
            >>> tfbuf.asarray([[1, 0], [1, 1]]).all(0)
            Tensor([ True, False], shape=(2,), dtype=bool)
        """
        return hooks.namespace.all(self, axis=axis, keepdims=keepdims, out=out)

    def any(self, axis=None, out=None, keepdims=False):
        """Returns whether at least one element along some axes is true. See `tfbuf.any`.

        Examples:
            >>> tfbuf.asarray([[1, 0], [0, 0]]).any(0)
            Tensor([ True, False], shape=(2,), dtype=bool)
        """
        return hooks.namespace.any(self, axis=axis, keepdims=keepdims, out=out)

    def argmax(self, axis=None, out=None, keepdims=False):
        """Returns the position of the greatest element along an axis. See `tfbuf.argmax`.

        Examples:
            >>> tfbuf.asarray([[1, 9], [7, 2]]).argmax(0)
            Tensor([1, 0], shape=(2,), dtype=int64)
        """
        return hooks.namespace.argmax(self, axis=axis, keepdims=keepdims, out=out)

    def argmin(self, axis=None, out=None, keepdims=False):
        """Returns the position of the least element along an axis. See `tfbuf.argmin`.

        Examples:
            >>> tfbuf.asarray([[1, 9], [7, 2]]).argmin(0)
            Tensor([0, 1], shape=(2,), dtype=int64)
        """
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


def add_methods(*functions):
    """Makes each function a method of `Tensor`, whose attributes Python itself cannot set."""
    for function in functions:
        function.__qualname__ = f"Tensor.{function.__name__}"
        function.__module__ = "tfbuf"
        (<dict>(<TypeObject*>Tensor).tp_dict)[function.__name__] = function
    PyType_Modified(Tensor)
