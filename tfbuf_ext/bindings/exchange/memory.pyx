"""Exchange of raw memory, through the buffer protocol."""

from cpython.buffer cimport (
    PyBUF_ANY_CONTIGUOUS, PyBUF_C_CONTIGUOUS, PyBUF_F_CONTIGUOUS, PyBUF_FORMAT, PyBUF_ND,
    PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_IsContiguous, PyObject_CheckBuffer, PyObject_GetBuffer
)
from cpython.exc cimport PyErr_Clear
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

from tfbuf_ext.bindings.base.dtypes cimport dtype_code, dtype_object
from tfbuf_ext.bindings.base.owner cimport wrap_object_bytes
from tfbuf_ext.bindings.base.shapes cimport read_dims, read_integer
from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.exchange.callers cimport called_by, jax_or_tensorflow_is_calling
from tfbuf_ext.bindings.exchange.handoff cimport for_immutable_consumer
from tfbuf_ext.bindings.exchange.ndarray cimport frozen_array, memory_owner, our_export, secure
from tfbuf_ext.bindings.exchange.provenance cimport note_export
from tfbuf_ext.bindings.tensor.export_check cimport check_export
from tfbuf_ext.bindings.tensor.freezing cimport is_frozen, thaw
from tfbuf_ext.bindings.tensor.sharing cimport export
from tfbuf_ext.bindings.tensor.tensor cimport wrap
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.tensor.dtype cimport DTYPES, is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport (
    Handle, Layout, byte_size, check_on_host, host_layout, itemsize, release, retain, wrap_storage
)
from tfbuf_ext.core.tensor.strides cimport is_aligned

import sys
import warnings

from tfbuf_ext.bindings.base.errors import BadBuffer, BadType, BadValue, Error, OutOfMemory, quoted

cdef extern from "Python.h":
    enum:
        PyBUF_MAX_NDIM

# What a view holds. Its own count on the handle tells cycles.pyx that the memory is in use.
cdef struct Held:
    Handle* handle
    Py_ssize_t strides[1]

cdef bint torch_was_refused = False

# The struct module's formats: the native one, which promises alignment, and one that does not.
cdef dict FORMATS = {
    "bool": (b"?", b"?"),
    "int8": (b"b", b"b"),
    "uint8": (b"B", b"B"),
    "int16": (b"h", b"=h"),
    "uint16": (b"H", b"=H"),
    "int32": (b"i", b"=i"),
    "uint32": (b"I", b"=I"),
    "int64": (b"l", b"=q"),
    "uint64": (b"L", b"=Q"),
    "float16": (b"e", b"=e"),
    "float32": (b"f", b"=f"),
    "float64": (b"d", b"=d"),
    "complex64": (b"Zf", b"=Zf"),
    "complex128": (b"Zd", b"=Zd"),
}


cdef char* buffer_format(Handle* handle, int flags) except? NULL:
    name = dtype_object(handle.dtype).name
    if is_plain_dtype(handle.dtype) and not flags & PyBUF_FORMAT:
        return NULL
    if name not in FORMATS:
        raise BadBuffer(f"the buffer protocol has no format for {name}: use numpy() or bitcast()")
    cdef bytes text = FORMATS[name][not is_aligned(handle.data, min(itemsize(handle), 8))]
    return text  # FORMATS keeps it alive


cdef bint has_order(Py_buffer* view, int flags) noexcept:
    if flags & PyBUF_STRIDES != PyBUF_STRIDES or flags & PyBUF_C_CONTIGUOUS == PyBUF_C_CONTIGUOUS:
        return PyBuffer_IsContiguous(view, b"C")
    if flags & PyBUF_F_CONTIGUOUS == PyBUF_F_CONTIGUOUS:
        return PyBuffer_IsContiguous(view, b"F")
    if flags & PyBUF_ANY_CONTIGUOUS == PyBUF_ANY_CONTIGUOUS:
        return PyBuffer_IsContiguous(view, b"A")
    return True


cdef int refuse_torch_asarray(int flags) except -1:
    """`torch.asarray` takes any buffer for flat float32, and asks for it as a file would.

    Only the C stack tells them apart. That is dear to read, so we go by torch's habit of asking
    for a writable buffer first, and for a plain one only when that is refused.
    """
    global torch_was_refused
    if not (flags & PyBUF_WRITABLE or torch_was_refused):
        return 0
    cdef bint is_retry = torch_was_refused
    torch_was_refused = False
    if not called_by(getattr(sys.modules.get("torch"), "asarray", None)):
        return 0
    why = "torch.asarray would read a tfbuf tensor as raw bytes: use tfbuf.to(x, 'torch')"
    if is_retry:
        warnings.warn(why, stacklevel=1)  # torch replaces our error with one that names no cause
    torch_was_refused = not is_retry
    raise BadBuffer(why)


cdef int export_tensor_buffer(Tensor tensor, Py_buffer* view, int flags) except -1:
    """`export_buffer`, with the care that some consumers of a `Tensor` need."""
    if flags & PyBUF_FORMAT:
        check_export(tensor, "the buffer protocol")
        if not flags & PyBUF_WRITABLE and jax_or_tensorflow_is_calling():
            buffer_format(tensor.handle, flags)  # refuses before there is a copy
            given = for_immutable_consumer(tensor, False, None)
            if given is not None:
                return PyObject_GetBuffer(frozen_array(given), view, flags)
    elif not flags & PyBUF_ND:
        PyErr_Clear()  # torch asks a second time with the first refusal still set
        refuse_torch_asarray(flags)
    return export_buffer(tensor, view, flags)


cdef void release_buffer(Py_buffer* view) noexcept:
    release((<Held*>view.internal).handle)
    free(view.internal)


cdef int export_buffer(Tensor tensor, Py_buffer* view, int flags) except -1:
    """Fills `view`, which `release_buffer` releases."""
    cdef TF_Status status
    init_status(&status)
    if check_on_host(tensor.handle, &status) < 0:
        raise_status(&status)
    if tensor.handle.ndim > PyBUF_MAX_NDIM:
        raise BadBuffer(f"rank {tensor.handle.ndim} is more than the buffer protocol allows")
    if flags & PyBUF_WRITABLE and tensor.handle.readonly:
        raise BadBuffer("the tensor is read-only")
    cdef bint frozen = is_frozen(tensor.handle)
    if flags & PyBUF_WRITABLE and frozen:
        thaw(tensor)
        frozen = False
    view.format = buffer_format(tensor.handle, flags)
    cdef Handle* handle = export(tensor, True)
    view.obj = wrap(retain(handle)) if tensor.saved else tensor
    if not handle.storage.allocated:
        note_export(handle)
    cdef Held* held = <Held*>malloc(sizeof(Held) + handle.ndim * sizeof(Py_ssize_t))
    if held == NULL:
        raise OutOfMemory("out of memory")
    cdef Py_ssize_t* strides = &held.strides[0]
    cdef int axis
    for axis in range(handle.ndim):
        strides[axis] = handle.strides[axis] * itemsize(handle)
    view.buf = <void*>handle if handle.data == NULL else <void*>handle.data
    view.len = byte_size(handle)
    view.itemsize = itemsize(handle)
    view.readonly = handle.readonly or frozen
    view.ndim = handle.ndim
    view.shape = <Py_ssize_t*>handle.shape if handle.ndim > 0 else NULL
    view.strides = strides if handle.ndim > 0 else NULL
    view.suboffsets = NULL
    view.internal = held
    if not has_order(view, flags):
        free(held)
        raise BadBuffer("the consumer needs contiguous memory: pass it tensor.compact()")
    held.handle = retain(handle)
    if flags & PyBUF_STRIDES != PyBUF_STRIDES:
        view.strides = NULL
    if not flags & PyBUF_ND:
        view.ndim = 1
        view.shape = NULL
    return 0


cpdef object checked_view(object obj):
    try:
        return memoryview(obj)
    except Error:
        raise
    except (ValueError, BufferError) as error:
        kind = BadBuffer if isinstance(error, BufferError) else BadValue
        raise kind(f"cannot read the buffer of {type(obj).__name__}: {error}") from None


cdef object contiguous_view(object obj):
    """A memoryview of our own, which stops the exporter from moving or freeing the bytes."""
    if not PyObject_CheckBuffer(obj):
        raise BadType(f"expected an object with the buffer protocol, not {type(obj).__name__}")
    view = checked_view(obj)
    if not view.c_contiguous:
        raise BadBuffer("the buffer is not contiguous in row-major order: use tfbuf.asarray")
    if "O" in view.format and "O" in "".join(view.format.split(":")[::2]):
        raise BadType("the buffer holds Python objects, not plain bytes")
    return view


cdef int plain_dtype(object dtype) except -1:
    cdef int code = dtype_code(dtype)
    if not is_plain_dtype(code):
        name = dtype_object(code).name
        raise BadType(f"a {name} tensor cannot be laid over raw bytes: use tfbuf.asarray")
    return code


cdef int read_byte_strides(object strides, int ndim, int64_t size, int64_t* result) except -1:
    if read_dims(strides, result, "strides") != ndim:
        raise BadValue(f"strides {quoted(strides)} do not match a shape of rank {ndim}")
    cdef int axis
    for axis in range(ndim):
        if result[axis] % size != 0:
            raise BadValue(f"strides {quoted(strides)} count bytes, so must be multiples of {size}")
        result[axis] //= size
    return 0


cdef Tensor tensor_over_view(
    object view, int dtype, object shape, object offset, object strides=None, bint readonly=False
):
    cdef Py_buffer* memory = PyMemoryView_GET_BUFFER(view)
    cdef int64_t dims[MAX_RANK]
    cdef int64_t steps[MAX_RANK]
    cdef int64_t start = read_integer(offset, "offset")
    cdef int ndim = 1
    if not 0 <= start <= memory.len:
        raise BadValue(f"offset {start} is outside the buffer's {memory.len} bytes")
    if shape is not None:
        ndim = read_dims(shape, dims, "shape")
    elif strides is not None:
        raise BadValue("strides need a shape to go with them")
    elif (memory.len - start) % DTYPES[dtype].size == 0:
        dims[0] = (memory.len - start) // DTYPES[dtype].size
    else:
        raise BadValue(
            f"{memory.len - start} bytes are not a whole number of {dtype_object(dtype)} elements"
        )
    cdef Layout layout = host_layout(dtype, dims, NULL, ndim, <char*>memory.buf + start)
    layout.readonly = memory.readonly or readonly
    if strides is not None:
        read_byte_strides(strides, ndim, DTYPES[dtype].size, steps)
        layout.strides = steps
    cdef Tensor tensor = wrap(wrap_object_bytes(&layout, view, memory.buf, memory.len))
    owner = <object>memory_owner(view)
    cdef Handle* origin = our_export(owner)
    if origin == NULL:
        return secure(tensor, owner)
    # The bounds have been checked. Now hold our own storage directly, to build no chain.
    cdef TF_Status status
    init_status(&status)
    return wrap(checked(wrap_storage(&layout, origin.storage, &status), &status))


def from_buffer(obj, dtype, shape=None, *, offset=0, strides=None, readonly=False):
    """Returns a tensor over the bytes of any contiguous buffer, with no copy.

    The tensor is read-only if the buffer is. While it lives, the buffer cannot be resized or
    closed.

    Args:
        obj: An object with the buffer protocol, such as `bytes`, a `bytearray` or an `mmap`.
        dtype: How to read the bytes. It cannot be `string`.
        shape: By default, a vector of all the bytes after `offset`.
        offset: How many bytes lie before the element whose indices are all zero. It needs no
            alignment.
        strides: For each axis, the distance in bytes between elements, which may be negative. By
            default, the layout is compact and row-major.
        readonly: Whether writing through the tensor is forbidden, even if the buffer allows it.

    Raises:
        TypeError: If `obj` is not a buffer, or the dtype is `string`.
        ValueError: If the bytes are too few for `shape` and `strides`, or they or the strides are
            not a whole number of elements.

    Examples:
        >>> tfbuf.from_buffer(bytearray([9, 1, 2, 3, 4]), tfbuf.uint8, (2, 2), offset=1).tolist()
        [[1, 2], [3, 4]]
        >>> padded_rows = bytes([1, 2, 0, 3, 4, 0])
        >>> tfbuf.from_buffer(padded_rows, tfbuf.uint8, (2, 2), strides=(3, 1)).tolist()
        [[1, 2], [3, 4]]
    """
    view = contiguous_view(obj)
    return tensor_over_view(view, plain_dtype(dtype), shape, offset, strides, readonly)
