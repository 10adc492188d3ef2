"""Exchange with NumPy arrays."""

cimport cython
from cpython.object cimport PyTypeObject, traverseproc, visitproc
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t

from tfbuf_ext.bindings.base.copies cimport allow_copy, exchange_clone
from tfbuf_ext.bindings.base.dtypes cimport code_of_numpy, numpy_dtype
from tfbuf_ext.bindings.base.owner cimport exporter_of, may_be_in_a_cycle, wrap_object
from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.exchange.callers cimport jax_or_tensorflow_is_calling
from tfbuf_ext.bindings.exchange.handoff cimport for_immutable_consumer
from tfbuf_ext.bindings.exchange.provenance cimport note_export
from tfbuf_ext.bindings.exchange.strings cimport strings_from_array, strings_to_array, text_bytes
from tfbuf_ext.bindings.exchange.torch_storage cimport hold_torch_memory, is_torch_tensor
from tfbuf_ext.bindings.tensor.export_check cimport check_export
from tfbuf_ext.bindings.tensor.freezing cimport frozen_holder, is_frozen
from tfbuf_ext.bindings.tensor.sharing cimport export
from tfbuf_ext.bindings.tensor.tensor cimport wrap
from tfbuf_ext.bindings.tensor.tracing cimport check_readable
from tfbuf_ext.core.base.counters cimport (
    COPY_BYTE_ORDER, COPY_DTYPE, COPY_REQUESTED, COPY_STRIDED, COPY_STRINGS, CopyReason, count_copy
)
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport TF_STRING
from tfbuf_ext.core.tensor.dlpack cimport (
    DLManagedTensor, DLManagedTensorVersioned, legacy_origin, versioned_origin
)
from tfbuf_ext.core.tensor.dtype cimport DTYPES
from tfbuf_ext.core.tensor.handle cimport (
    Layout, allocate_handle, byte_size, check_on_host, host_layout, itemsize, retain, wrap_storage
)

import sys

import numpy as np

from tfbuf_ext.bindings.base.errors import BadBuffer, BadType, BadValue, OutOfMemory, quoted

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    enum:
        NPY_MAXDIMS
    object new_array "PyArray_NewFromDescr"(
        void* subtype, cnp.dtype stolen_dtype, int ndim, cnp.npy_intp* shape,
        cnp.npy_intp* strides, void* data, int flags, void* like
    )
    PyObject* descr_of "(PyObject*)PyArray_DESCR"(cnp.ndarray array)
    int set_base "PyArray_SetBaseObject"(cnp.ndarray array, object stolen_base) except -1

cdef extern from "Python.h":
    bint PyMemoryView_Check(PyObject* obj)
    bint PyObject_IS_GC(PyObject* obj)
    bint is_plain_array "PyArray_CheckExact"(PyObject* obj)
    Py_ssize_t Py_REFCNT(PyObject* obj)
    int trailing_zeros "__builtin_ctz"(unsigned int value)

cdef extern from *:
    """
    #define counts_exports(obj) \\
        (Py_TYPE(obj)->tp_as_buffer != NULL && Py_TYPE(obj)->tp_as_buffer->bf_releasebuffer != NULL)
    """
    bint counts_exports(object obj)


cdef PyObject* memory_owner(object view) noexcept:
    """The object at the end of a chain of arrays and memoryviews, borrowed."""
    cdef PyObject* owner = <PyObject*>view
    cdef PyObject* below
    while True:
        if cnp.PyArray_Check(<object>owner):
            if cnp.PyArray_CHKFLAGS(<cnp.ndarray>owner, cnp.NPY_ARRAY_OWNDATA):
                return owner
            below = cnp.PyArray_BASE(<cnp.ndarray>owner)
        elif PyMemoryView_Check(owner):
            below = exporter_of(owner)
        else:
            return owner
        if below == NULL:
            return owner
        owner = below


cdef Handle* our_export(object owner) noexcept:
    """The handle behind `owner`, borrowed, if the memory came from us."""
    if isinstance(owner, Tensor):
        return (<Tensor>owner).handle
    # np.from_dlpack keeps the struct that it took in a capsule with one of these names.
    if PyCapsule_IsValid(owner, "numpy_dltensor_versioned"):
        return versioned_origin(
            <DLManagedTensorVersioned*>PyCapsule_GetPointer(owner, "numpy_dltensor_versioned")
        )
    if PyCapsule_IsValid(owner, "numpy_dltensor"):
        return legacy_origin(<DLManagedTensor*>PyCapsule_GetPointer(owner, "numpy_dltensor"))
    return NULL


@cython.final
@cython.no_gc_clear
cdef class ArrayKeeper:
    """Holds an array, which the garbage collector cannot see through, and shows what that holds.

    Holding its base would not do: a `weakref.finalize` on the array may be what frees the memory.
    """

    cdef cnp.ndarray array
    cdef object lock  # keeps the owner from closing or resizing, or is None


cdef int traverse_keeper(PyObject* keeper, visitproc visit, void* arg) noexcept:
    cdef int outcome = 0
    cdef PyObject* link = <PyObject*>(<ArrayKeeper>keeper).array
    # A plain array's reference counts as ours while nothing else holds that array.
    while link != NULL and Py_REFCNT(link) == 1 and is_plain_array(link):
        link = cnp.PyArray_BASE(<cnp.ndarray>link)
    if link != NULL:
        outcome = visit(link, arg)
    link = <PyObject*>(<ArrayKeeper>keeper).lock
    return visit(link, arg) if outcome == 0 and link != NULL else outcome


(<PyTypeObject*>ArrayKeeper).tp_traverse = <traverseproc>traverse_keeper


cdef object keeper_for(cnp.ndarray array, object owner):
    """For an array over the memory of `owner`, which is not a plain array."""
    cdef PyObject* link = <PyObject*>array
    while is_plain_array(link):
        link = cnp.PyArray_BASE(<cnp.ndarray>link)
    lock = None
    # np.ndarray(buffer=...) and np.memmap hold the object, but do not stop its closing or resizing.
    if counts_exports(owner) and not cnp.PyArray_Check(owner) and not PyMemoryView_Check(link):
        try:
            lock = memoryview(owner)
        except ValueError as error:
            raise BadBuffer(f"the memory of this array has gone: {error}") from None
        except BufferError:
            pass
    if lock is None and (link == <PyObject*>array or not may_be_in_a_cycle(link)):
        return array
    cdef ArrayKeeper keeper = ArrayKeeper.__new__(ArrayKeeper)
    keeper.array = array
    keeper.lock = lock
    return keeper


cdef Tensor secure(Tensor imported, object owner):
    """For a new import whose memory is `owner`'s, which may be torch's to free."""
    if PyObject_IS_GC(<PyObject*>owner) and is_torch_tensor(owner):
        imported = hold_torch_memory(imported, owner)
        if imported is None:
            raise BadBuffer("torch has freed or moved the memory of this array: call numpy() again")
    return imported


cdef inline bint warns_on_write(cnp.ndarray array) noexcept:
    """The top flag, as on results of np.broadcast_arrays. NumPy's buffers call these read-only."""
    return cnp.PyArray_FLAGS(array) < 0


cdef inline bint has_row_major_strides(cnp.ndarray array) noexcept:
    """NumPy's flag ignores the strides of axes shorter than 2, which a tensor keeps as they are."""
    cdef int axis
    for axis in range(array.ndim):
        if array.shape[axis] < 2:
            return False
    return cnp.PyArray_IS_C_CONTIGUOUS(array)


cdef inline bint read_element_strides(cnp.ndarray array, int size, int64_t* strides) noexcept:
    cdef int axis
    for axis in range(array.ndim):
        if array.strides[axis] & (size - 1) and array.shape[axis] > 1:
            if cnp.PyArray_SIZE(array) > 0:
                return False
        strides[axis] = array.strides[axis] >> trailing_zeros(size)
    return True


cdef Tensor share(cnp.ndarray array, int dtype):
    """None if the strides are not whole elements."""
    cdef int64_t strides[NPY_MAXDIMS]
    cdef Layout layout = host_layout(dtype, <int64_t*>array.shape, NULL, array.ndim, array.data)
    if not has_row_major_strides(array):  # which would need no checking
        if not read_element_strides(array, DTYPES[dtype].size, strides):
            return None
        layout.strides = strides
    layout.readonly = not cnp.PyArray_ISWRITEABLE(array) or warns_on_write(array)

    if cnp.PyArray_BASE(array) == NULL:
        return wrap(wrap_object(&layout, array))
    owner = <object>memory_owner(array)
    if cnp.PyArray_CheckExact(owner):
        return wrap(wrap_object(&layout, array))
    cdef Handle* origin = our_export(owner)
    if origin == NULL:
        return secure(wrap(wrap_object(&layout, keeper_for(array, owner))), owner)
    cdef TF_Status status
    init_status(&status)
    layout.readonly |= origin.readonly
    return wrap(checked(wrap_storage(&layout, origin.storage, &status), &status))


cdef Tensor copy_with_numpy(cnp.ndarray array, int dtype):
    cdef TF_Status status
    init_status(&status)
    cdef Tensor tensor = wrap(
        checked(allocate_handle(dtype, <int64_t*>array.shape, array.ndim, &status), &status)
    )
    np.copyto(lend(tensor), array, casting="equiv")
    return tensor


cdef int refuse_masked(object array) except -1:
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(array, masked.MaskedArray):
        raise BadType("a tensor cannot keep a masked array's mask: pass array.filled(value)")
    return 0


cdef Tensor import_strings(cnp.ndarray array, object copy):
    if array.dtype.kind not in "OSUT":
        raise BadType(f"unsupported dtype {array.dtype!r}")
    allow_copy("NumPy's strings are laid out differently from a tensor's", copy)
    cdef Tensor tensor = strings_from_array(array)
    count_copy(COPY_STRINGS, text_bytes(tensor.handle))
    return tensor


cdef Tensor from_ndarray(cnp.ndarray array, object copy):
    cdef int dtype
    cdef Layout layout
    # Most arrays are row-major, and own their memory.
    if copy is not True and cnp.PyArray_CheckExact(array) and cnp.PyArray_BASE(array) == NULL:
        dtype = code_of_numpy(<cnp.dtype>descr_of(array))
        if dtype != 0 and cnp.PyArray_ISNOTSWAPPED(array) and has_row_major_strides(array):
            layout = host_layout(dtype, <int64_t*>array.shape, NULL, array.ndim, array.data)
            layout.readonly = not cnp.PyArray_ISWRITEABLE(array) or warns_on_write(array)
            return wrap(wrap_object(&layout, array))
    return from_any_ndarray(array, copy)


cdef Tensor from_any_ndarray(cnp.ndarray array, object copy):
    if not cnp.PyArray_CheckExact(array):
        refuse_masked(array)
    cdef int dtype = code_of_numpy(array.descr)
    if dtype == 0:
        return import_strings(array, copy)
    cdef Tensor tensor
    cdef CopyReason reason = COPY_BYTE_ORDER
    if cnp.PyArray_ISNOTSWAPPED(array):
        tensor = share(array, dtype)
        if tensor is not None and copy is True:
            return wrap(exchange_clone(tensor.handle, COPY_REQUESTED, "copy=True", copy))
        if tensor is not None:
            return tensor
        reason = COPY_STRIDED
        allow_copy(f"strides {(<object>array).strides} are not whole elements", copy)
    else:
        allow_copy(f"dtype {array.dtype.str} has a foreign byte order", copy)
    tensor = copy_with_numpy(array, dtype)
    count_copy(reason, byte_size(tensor.handle))
    return tensor


cdef Tensor adopt(object result):
    """A tensor for what NumPy has just computed for us, and nobody else holds."""
    cdef cnp.ndarray array = result if cnp.PyArray_CheckExact(result) else np.asarray(result)
    cdef int dtype = code_of_numpy(array.descr)
    if dtype == 0 and array.dtype.kind in "OSUT":
        return strings_from_array(array)
    if dtype == 0:
        raise BadType(f"unsupported dtype {array.dtype!r}")
    cdef Tensor tensor = share(array, dtype) if cnp.PyArray_ISNOTSWAPPED(array) else None
    if tensor is None:
        return copy_with_numpy(array, dtype)
    if cnp.PyArray_Check(<object>memory_owner(array)):
        tensor.handle.storage.exposed = False
    return tensor


cdef int check_fits_numpy(Handle* handle) except -1:
    cdef TF_Status status
    init_status(&status)
    if check_on_host(handle, &status) < 0:
        raise_status(&status)
    if handle.ndim > NPY_MAXDIMS:
        raise BadValue(f"rank {handle.ndim} is more than NumPy's limit of {<int>NPY_MAXDIMS}")
    return 0


cdef object array_over(Handle* handle, cnp.dtype dtype, bint readonly, object base):
    cdef cnp.npy_intp strides[NPY_MAXDIMS]
    cdef int axis
    for axis in range(handle.ndim):
        strides[axis] = handle.strides[axis] * itemsize(handle)
    # NumPy takes NULL data, which an empty tensor may have, as a request to allocate.
    cdef void* data = <void*>handle if handle.data == NULL else <void*>handle.data
    Py_INCREF(dtype)
    array = new_array(
        <void*>cnp.ndarray, dtype, handle.ndim, <cnp.npy_intp*>handle.shape, strides, data,
        0 if readonly else cnp.NPY_ARRAY_WRITEABLE, NULL
    )
    Py_INCREF(base)
    set_base(<cnp.ndarray>array, base)
    return array


cdef inline object view_of(Tensor tensor, cnp.dtype dtype, bint readonly):
    # A snapshot can move a saved value to other memory, so that one cannot stand for these bytes.
    cdef Tensor base = wrap(retain(tensor.handle)) if tensor.saved else tensor
    return array_over(base.handle, dtype, readonly, base)


cpdef object frozen_array(Tensor tensor):
    """A read-only NumPy view. Its elements do not change while it lives."""
    check_readable(tensor)
    note_export(tensor.handle)
    holder = frozen_holder(tensor.handle)
    check_fits_numpy(tensor.handle)
    return array_over(tensor.handle, numpy_dtype(tensor.handle.dtype), True, holder)


cpdef object lend(Tensor tensor):
    """The elements for our own brief use: neither an export nor a counted copy."""
    check_readable(tensor)
    check_fits_numpy(tensor.handle)
    if tensor.handle.dtype == TF_STRING:
        try:
            return strings_to_array(tensor.handle)
        except MemoryError:
            raise OutOfMemory(f"out of memory for {tensor.handle.count} strings") from None
    return view_of(tensor, numpy_dtype(tensor.handle.dtype), tensor.handle.readonly)


cdef object to_ndarray(Tensor tensor, object copy):
    check_readable(tensor)
    check_fits_numpy(tensor.handle)
    if tensor.handle.dtype == TF_STRING:
        allow_copy("NumPy holds a tensor's strings as Python objects", copy)
        array = lend(tensor)
        count_copy(COPY_STRINGS, text_bytes(tensor.handle))
        return array
    cdef cnp.dtype dtype = numpy_dtype(tensor.handle.dtype)
    if copy is True:
        tensor = wrap(exchange_clone(tensor.handle, COPY_REQUESTED, "copy=True", copy))
    cdef Handle* handle = export(tensor, True)
    if not handle.storage.allocated:
        note_export(handle)
    return view_of(tensor, dtype, handle.readonly or is_frozen(handle))


cdef object to_ndarray_as(Tensor tensor, object dtype, object copy):
    """For `__array__`, whose dtype may be any of NumPy's."""
    if dtype is not None:
        try:
            dtype = np.dtype(dtype)
        except (TypeError, ValueError):
            raise BadType(f"{quoted(dtype)} is not a dtype") from None
    if dtype is None or dtype.kind not in "biu":
        check_export(tensor, "a NumPy array")
    if dtype is None or dtype == numpy_dtype(tensor.handle.dtype):
        if copy is None and jax_or_tensorflow_is_calling():
            given = for_immutable_consumer(tensor, False, None)
            if given is not None:
                return frozen_array(given)
        return to_ndarray(tensor, copy)
    allow_copy(f"the data is {tensor.dtype}, and {dtype} was asked for", copy)
    array = lend(tensor)
    try:
        array = array.astype(dtype)
    except MemoryError as error:
        raise OutOfMemory(str(error)) from None
    count_copy(COPY_DTYPE, array.nbytes)
    return array


def adopt_array(result):
    return adopt(result)
