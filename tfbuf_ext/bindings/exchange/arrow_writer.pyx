"""Making the capsules of Arrow's PyCapsule interface, for numbers in fixed-size lists.

A consumer may release a struct on any thread, and may move a child out of its parent first. So each
struct has a block of its own, which holds all that it points to.
"""

from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF, PyObject
from libc.errno cimport ENOMEM
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, strlen

cimport numpy as cnp

from tfbuf_ext.bindings.base.owner cimport release_object
from tfbuf_ext.bindings.exchange.arrow_structs cimport (
    FLAG_NULLABLE, ArrowArray, ArrowArrayStream, ArrowSchema
)

from tfbuf_ext.bindings.base.errors import OutOfMemory

cnp.import_array()

cdef extern from "Python.h":
    # A capsule's destructor gets an object that has no references left, so it must not be counted.
    ctypedef void (*CapsuleDestructor "PyCapsule_Destructor")(PyObject* capsule) noexcept
    object new_capsule "PyCapsule_New"(void* pointer, const char* name, CapsuleDestructor destroy)
    void* capsule_pointer "PyCapsule_GetPointer"(PyObject* capsule, const char* name)

# The metadata, and then the format, follow it in the same allocation.
cdef struct SchemaBlock:
    ArrowSchema child
    ArrowSchema* children[1]
    size_t metadata_size

cdef struct ArrayBlock:
    ArrowArray child
    ArrowArray* children[1]
    const void* buffers[2]
    void* keeper  # the Python object that holds the values, in the innermost array

cdef struct StreamBlock:
    ArrowSchema schema
    ArrowArray array  # until it is handed out


cdef void* zeroed(size_t size) except NULL:
    cdef void* memory = calloc(1, size)
    if memory == NULL:
        raise OutOfMemory("out of memory")
    return memory


cdef object capsule_of_zeros(size_t size, const char* name, CapsuleDestructor destroy):
    cdef void* memory = zeroed(size)
    try:
        return new_capsule(memory, name, destroy)
    except MemoryError:
        free(memory)
        raise


# Schemas

cdef void release_schema(ArrowSchema* schema) noexcept nogil:
    cdef SchemaBlock* block = <SchemaBlock*>schema.private_data
    if block.child.release != NULL:
        block.child.release(&block.child)
    free(block)
    schema.release = NULL


cdef ArrowSchema* fill_schema(
    ArrowSchema* schema, const char* format, const char* metadata, size_t metadata_size
) noexcept nogil:
    """Returns the place for its child, or NULL if memory has run out."""
    cdef size_t format_size = strlen(format) + 1
    cdef SchemaBlock* block = <SchemaBlock*>calloc(
        1, sizeof(SchemaBlock) + metadata_size + format_size
    )
    if block == NULL:
        return NULL
    cdef char* text = <char*>(block + 1)
    block.children[0] = &block.child
    block.metadata_size = metadata_size
    schema.metadata = NULL
    if metadata_size > 0:
        schema.metadata = <char*>memcpy(text, metadata, metadata_size)
    schema.format = <char*>memcpy(text + metadata_size, format, format_size)
    schema.name = ""
    schema.flags = FLAG_NULLABLE  # as Arrow's libraries set it, so that the types compare equal
    schema.n_children = format[0] == c"+"
    schema.children = block.children
    schema.dictionary = NULL
    schema.release = release_schema
    schema.private_data = block
    return &block.child


cdef int copy_schema(const ArrowSchema* source, ArrowSchema* target) noexcept nogil:
    cdef SchemaBlock* block
    cdef ArrowSchema* level = target
    cdef ArrowSchema* child
    target.release = NULL
    while source.release != NULL:
        block = <SchemaBlock*>source.private_data
        child = fill_schema(level, source.format, source.metadata, block.metadata_size)
        if child == NULL:
            if target.release != NULL:
                target.release(target)
            return ENOMEM
        level.name = source.name
        level, source = child, &block.child
    return 0


cdef void destroy_schema_capsule(PyObject* capsule) noexcept:
    cdef ArrowSchema* schema = <ArrowSchema*>capsule_pointer(capsule, "arrow_schema")
    if schema.release != NULL:
        schema.release(schema)
    free(schema)


def schema_capsule(list levels not None):
    """From the format and the encoded metadata of each list, and last those of the numbers."""
    cdef bytes format, metadata
    capsule = capsule_of_zeros(sizeof(ArrowSchema), "arrow_schema", destroy_schema_capsule)
    cdef ArrowSchema* outermost = <ArrowSchema*>PyCapsule_GetPointer(capsule, "arrow_schema")
    cdef ArrowSchema* level = outermost
    cdef ArrowSchema* child
    for format, metadata in levels:
        child = fill_schema(level, format, metadata, len(metadata))
        if child == NULL:
            raise OutOfMemory("out of memory")
        if level != outermost:
            level.name = "item"
        level = child
    return capsule


# Arrays

cdef void release_array(ArrowArray* array) noexcept nogil:
    cdef ArrayBlock* block = <ArrayBlock*>array.private_data
    if block.child.release != NULL:
        block.child.release(&block.child)
    if block.keeper != NULL:
        release_object(NULL, 0, block.keeper)
    free(block)
    array.release = NULL


cdef void destroy_array_capsule(PyObject* capsule) noexcept:
    cdef ArrowArray* array = <ArrowArray*>capsule_pointer(capsule, "arrow_array")
    if array.release != NULL:
        array.release(array)
    free(array)


def array_capsule(list lengths not None, cnp.ndarray values not None):
    """From the length of each level, and compact values, which it keeps alive."""
    capsule = capsule_of_zeros(sizeof(ArrowArray), "arrow_array", destroy_array_capsule)
    cdef ArrowArray* level = <ArrowArray*>PyCapsule_GetPointer(capsule, "arrow_array")
    cdef ArrayBlock* block
    cdef bint is_list
    for depth, length in enumerate(lengths, 1):
        is_list = depth < len(lengths)
        level.length = length
        block = <ArrayBlock*>zeroed(sizeof(ArrayBlock))
        block.children[0] = &block.child
        level.n_buffers = 1 if is_list else 2
        level.n_children = is_list
        level.buffers = block.buffers
        level.children = block.children
        level.release = release_array
        level.private_data = block
        if not is_list:
            Py_INCREF(values)
            block.keeper = <void*>values
            block.buffers[1] = cnp.PyArray_DATA(values)
        level = &block.child
    return capsule


# Streams

cdef int get_schema(ArrowArrayStream* stream, ArrowSchema* out) noexcept nogil:
    return copy_schema(&(<StreamBlock*>stream.private_data).schema, out)


cdef int get_next(ArrowArrayStream* stream, ArrowArray* out) noexcept nogil:
    cdef StreamBlock* block = <StreamBlock*>stream.private_data
    out[0] = block.array
    block.array.release = NULL  # which the next call hands out, to mark the end
    return 0


cdef const char* get_last_error(ArrowArrayStream* stream) noexcept nogil:
    return NULL


cdef void release_stream(ArrowArrayStream* stream) noexcept nogil:
    cdef StreamBlock* block = <StreamBlock*>stream.private_data
    block.schema.release(&block.schema)
    if block.array.release != NULL:
        block.array.release(&block.array)
    free(block)
    stream.release = NULL


cdef void destroy_stream_capsule(PyObject* capsule) noexcept:
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>capsule_pointer(
        capsule, "arrow_array_stream"
    )
    if stream.release != NULL:
        stream.release(stream)
    free(stream)


def stream_capsule(new_schema, new_array):
    """A stream of one chunk. It moves the structs out of two capsules that this module has made."""
    cdef ArrowSchema* schema = <ArrowSchema*>PyCapsule_GetPointer(new_schema, "arrow_schema")
    cdef ArrowArray* array = <ArrowArray*>PyCapsule_GetPointer(new_array, "arrow_array")
    capsule = capsule_of_zeros(
        sizeof(ArrowArrayStream), "arrow_array_stream", destroy_stream_capsule
    )
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(
        capsule, "arrow_array_stream"
    )
    cdef StreamBlock* block = <StreamBlock*>zeroed(sizeof(StreamBlock))
    block.schema, block.array = schema[0], array[0]
    schema.release = NULL
    array.release = NULL
    stream[0] = ArrowArrayStream(get_schema, get_next, get_last_error, release_stream, block)
    return capsule
