"""NumPy on our aligned memory: for the ops that it computes, and for `tfbuf.aligned_numpy`.

The ops run in a context of their own, where NumPy allocates our memory and, like the native
kernels, does not warn about infinities and NaNs.
"""

from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF, PyObject
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport INT64_MAX, int64_t, uintptr_t
from libc.stdlib cimport calloc
from libc.string cimport memcpy, memset, strcpy
from posix.mman cimport MADV_HUGEPAGE, madvise

cimport numpy as cnp

from tfbuf_ext.bindings.base.dtypes cimport numpy_dtype
from tfbuf_ext.bindings.exchange.ndarray cimport adopt, lend
from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.core.base.blocks cimport allocate_block, free_block
from tfbuf_ext.core.base.float_mode cimport (
    FloatMode, has_default_float_mode, set_default_float_mode, set_float_mode
)
from tfbuf_ext.core.base.observer cimport EVENT_ALLOCATION, finish_op, observe, start_op
from tfbuf_ext.core.base.types cimport TF_STRING
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_QUANTIZED
from tfbuf_ext.core.tensor.strides cimport ALIGNMENT

import re
from contextvars import Context

import numpy as np

from tfbuf_ext.bindings.base.errors import (
    BadState, Error, InvalidArgumentError, OutOfMemory, with_builtin
)

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMem_Handler:
        char* name
        unsigned char version
        void* (*malloc "allocator.malloc")(void*, size_t) noexcept nogil
        void* (*calloc "allocator.calloc")(void*, size_t, size_t) noexcept nogil
        void* (*realloc "allocator.realloc")(void*, void*, size_t) noexcept nogil
        void (*free "allocator.free")(void*, void*, size_t) noexcept nogil
    object PyDataMem_SetHandler(object handler)

cdef extern from "Python.h":
    object PyObject_Call(object function, tuple arguments, PyObject* keywords)
    object PyContext_Copy(object context)
    int PyContext_Enter(object context) except -1
    int PyContext_Exit(object context) except -1

# Lies just before the bytes that NumPy gets.
cdef struct Header:
    void* block
    size_t block_size  # 0 if it came from calloc, so that `free_block` only frees it
    size_t nbytes

cdef size_t PADDING = sizeof(Header) + ALIGNMENT - 1

cdef extern from "<unistd.h>" nogil:
    int getpagesize() noexcept

cdef enum:
    LAZY_ZEROS_FROM = 4 << 20


cdef void* aligned_part(void* block, size_t block_size, size_t nbytes) noexcept nogil:
    if block == NULL:
        return NULL
    cdef Header* data = <Header*>((<uintptr_t>block + PADDING) & ~<uintptr_t>(ALIGNMENT - 1))
    data[-1] = Header(block, block_size, nbytes)
    observe(EVENT_ALLOCATION, "", 0, nbytes)
    return data


cdef void* allocate(void* context, size_t nbytes) noexcept nogil:
    if nbytes > <size_t>INT64_MAX - PADDING:
        return NULL
    return aligned_part(allocate_block(nbytes + PADDING), nbytes + PADDING, nbytes)


cdef void* allocate_zeroed(void* context, size_t count, size_t size) noexcept nogil:
    if size != 0 and count > <size_t>INT64_MAX // size:
        return NULL
    cdef void* data = allocate(context, count * size)
    return NULL if data == NULL else memset(data, 0, count * size)


cdef void* allocate_zeroed_lazily(void* context, size_t count, size_t size) noexcept nogil:
    """As with NumPy's own allocator, a large `np.zeros` takes no memory until it is written."""
    if size != 0 and count > (<size_t>INT64_MAX - PADDING) // size:
        return NULL
    cdef size_t nbytes = count * size
    if nbytes < LAZY_ZEROS_FROM:
        return allocate_zeroed(context, count, size)
    cdef char* block = <char*>calloc(nbytes + PADDING, 1)
    cdef size_t to_next_page = -<uintptr_t>block & (getpagesize() - 1)
    if block != NULL:
        madvise(block + to_next_page, nbytes - to_next_page, MADV_HUGEPAGE)
    return aligned_part(block, 0, nbytes)


cdef void deallocate(void* context, void* data, size_t nbytes) noexcept nogil:
    if data != NULL:
        free_block((<Header*>data)[-1].block, (<Header*>data)[-1].block_size)


cdef void* reallocate(void* context, void* data, size_t nbytes) noexcept nogil:
    cdef void* moved = allocate(context, nbytes)
    if moved != NULL and data != NULL:
        memcpy(moved, data, min(nbytes, (<Header*>data)[-1].nbytes))
        deallocate(context, data, 0)
    return moved


cdef PyDataMem_Handler op_handler, users_handler


cdef object fill_handler(PyDataMem_Handler* handler, bint has_lazy_zeros):
    """Returns the capsule that NumPy takes."""
    strcpy(handler.name, "tfbuf")
    handler.version = 1
    handler.malloc = allocate
    handler.calloc = allocate_zeroed_lazily if has_lazy_zeros else allocate_zeroed
    handler.realloc = reallocate
    handler.free = deallocate
    return PyCapsule_New(handler, "mem_handler", NULL)


cdef object users_capsule = fill_handler(&users_handler, True)


cdef class AlignedBlock:
    """A block in which NumPy allocates our memory. Ctrl-C cannot land inside these methods."""

    cdef object outer  # the handler to go back to, while the block is open

    def __enter__(self):
        if self.outer is not None:
            raise BadState("the block is already open: call aligned_numpy() again to nest another")
        self.outer = PyDataMem_SetHandler(users_capsule)

    def __exit__(self, kind, error, traceback):
        if self.outer is None:
            raise BadState("the block is not open")
        outer, self.outer = self.outer, None
        PyDataMem_SetHandler(outer)


def configure_numpy():
    PyDataMem_SetHandler(fill_handler(&op_handler, False))
    np.seterr(all="ignore")


cdef object numpy_context = Context()
numpy_context.run(configure_numpy)
# A context can be entered only once at a time, so each op takes a copy. This one is free.
cdef object spare_context = None

# The most specific come first.
cdef tuple TRANSLATED = (
    np.exceptions.AxisError, np.linalg.LinAlgError, OverflowError, IndexError, TypeError,
    ValueError, MemoryError
)


def describe_operands(tensors):
    return ", ".join([f"{tensor.dtype} {tensor.shape}" for tensor in tensors])


cdef str function_name(str op_name):
    """Gives "take_along_axis" for "TfbufNumpyTakeAlongAxis", which is no name that users know."""
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", op_name.removeprefix("TfbufNumpy")).lower()


cdef object translate(object error, str op_name, tuple inputs):
    name = function_name(op_name)
    message = f"{name}: {error}" + (f" (inputs: {describe_operands(inputs)})" if inputs else "")
    if isinstance(error, MemoryError):
        return OutOfMemory(message)
    for builtin in TRANSLATED:
        if isinstance(error, builtin):
            return with_builtin(InvalidArgumentError, builtin)(message)


cdef inline int keep_quantized(Tensor source, Tensor result) except -1:
    """NumPy is lent these as plain integers, so the elements that it moved come back as such."""
    cdef int dtype = source.handle.dtype
    if DTYPES[dtype].kind == KIND_QUANTIZED and numpy_dtype(dtype) == result.dtype.dtype:
        result.handle.dtype = dtype
    return 0


cdef inline bint picks_strings(Lending lending, Tensor first) noexcept:
    if first.handle.dtype != TF_STRING or lending == READS_ALL:
        return False
    # A few are quicker to convert than to look up, but an assignment cannot go to a copy.
    return first.handle.count > 256 or lending == ASSIGNS_TO_FIRST


cdef tuple lend_all(Lending lending, tuple tensors):
    cdef tuple arrays = PyTuple_New(len(tensors))
    cdef Py_ssize_t index
    for index in range(len(tensors)):
        if index == 0 and picks_strings(lending, <Tensor>tensors[0]):
            from tfbuf_ext.bindings.exchange.string_arrays import StringArray

            array = StringArray(tensors[0])
        else:
            array = lend(<Tensor>tensors[index])
        Py_INCREF(array)
        PyTuple_SET_ITEM(arrays, index, array)
    return arrays


cdef tuple run_numpy(str name, object forward, tuple inputs, dict attrs, Lending lending=READS_ALL):
    if has_default_float_mode():
        return run_in_context(name, forward, inputs, attrs, lending)
    cdef FloatMode previous = set_default_float_mode()
    try:
        return run_in_context(name, forward, inputs, attrs, lending)
    finally:
        set_float_mode(previous)


cdef tuple run_in_context(str name, object forward, tuple inputs, dict attrs, Lending lending):
    global spare_context
    cdef tuple arrays = lend_all(lending, inputs)
    cdef tuple outputs
    context = PyContext_Copy(numpy_context) if spare_context is None else spare_context
    spare_context = None
    PyContext_Enter(context)
    cdef int64_t started = start_op()
    try:
        result = PyObject_Call(forward, arrays, <PyObject*>attrs if attrs else NULL)
        if isinstance(result, tuple):
            outputs = tuple([adopt(item) for item in result])
        else:
            outputs = (adopt(result),)
        if inputs and outputs:
            keep_quantized(<Tensor>inputs[0], <Tensor>outputs[0])
    except Error:
        raise
    except TRANSLATED as error:
        raise translate(error, name, inputs) from None
    finally:
        PyContext_Exit(context)
        if started != 0:
            finish_op(name.encode(), started)
    spare_context = context  # not after a failure, which may have left it changed
    return outputs
