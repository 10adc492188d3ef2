"""Reading the capsules of Arrow's PyCapsule interface. What their formats mean is left to Python.

A type or an array is given as a list of *levels*: the struct itself, its only child, and so on.
"""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.stdint cimport int32_t, uintptr_t
from libc.string cimport memcpy

from tfbuf_ext.bindings.exchange.arrow_structs cimport ArrowArray, ArrowArrayStream, ArrowSchema
from tfbuf_ext.core.base.types cimport MAX_RANK

import os

from tfbuf_ext.bindings.base.errors import BadBuffer, BadType, BadValue, quoted


cdef void* struct_in(object capsule, const char* name) except NULL:
    if not PyCapsule_IsValid(capsule, name):
        raise BadType(f"expected a capsule named {name.decode()!r}, not {quoted(capsule)}")
    return PyCapsule_GetPointer(capsule, name)


cdef object already_used():
    return BadValue("the Arrow capsule has already been used, and can be used only once")


cdef Py_ssize_t read_count(const char** cursor) except -1:
    cdef int32_t count
    memcpy(&count, cursor[0], sizeof(count))
    cursor[0] += sizeof(count)
    if count < 0:
        raise BadValue("the Arrow schema's metadata has a negative length")
    return count


cdef bytes read_bytes(const char** cursor):
    cdef Py_ssize_t length = read_count(cursor)
    cdef bytes found = cursor[0][:length]
    cursor[0] += length
    return found


cdef dict read_metadata(const char* cursor):
    cdef dict metadata = {}
    if cursor != NULL:
        for _ in range(read_count(&cursor)):
            key = read_bytes(&cursor)
            metadata[key] = read_bytes(&cursor)
    return metadata


cdef list schema_levels(const ArrowSchema* schema):
    cdef list levels = []
    if schema.release == NULL:
        raise already_used()
    while len(levels) < MAX_RANK:
        if schema == NULL or schema.format == NULL:
            raise BadValue("the Arrow schema is incomplete")
        code = "dictionary" if schema.dictionary != NULL else schema.format.decode("latin-1")
        levels.append((code, read_metadata(schema.metadata)))
        if schema.n_children != 1:
            return levels
        schema = NULL if schema.children == NULL else schema.children[0]
    raise BadValue(f"the Arrow type is nested more deeply than the highest rank, {<int>MAX_RANK}")


def read_schema(capsule):
    """The format and the metadata of each level. The capsule keeps its struct."""
    return schema_levels(<ArrowSchema*>struct_in(capsule, "arrow_schema"))


@cython.final
cdef class Chunk:
    """Owns an `ArrowArray`, and so keeps its buffers alive."""

    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)

    def levels(self, int depth):
        """Each level's length, offset, count of nulls and addresses of buffers."""
        cdef const ArrowArray* array = &self.array
        cdef list levels = []
        for _ in range(depth):
            if array == NULL or (array.n_buffers > 0 and array.buffers == NULL):
                raise BadValue("the Arrow array does not match its schema")
            buffers = [<uintptr_t>array.buffers[index] for index in range(min(array.n_buffers, 3))]
            levels.append((array.length, array.offset, array.null_count, buffers))
            array = array.children[0] if array.n_children == 1 and array.children != NULL else NULL
        return levels


def take_array(capsule):
    """Moves the struct out of the capsule."""
    cdef ArrowArray* array = <ArrowArray*>struct_in(capsule, "arrow_array")
    cdef Chunk chunk = Chunk.__new__(Chunk)
    if array.release == NULL:
        raise already_used()
    chunk.array = array[0]
    array.release = NULL
    return chunk


@cython.final
cdef class Stream:
    """Owns an `ArrowArrayStream`, moved out of a capsule, and iterates over its chunks.

    The producer runs without the GIL, since it may wait for threads of its own that need it.
    """

    cdef ArrowArrayStream stream

    def __cinit__(self, capsule):
        cdef ArrowArrayStream* given = <ArrowArrayStream*>struct_in(capsule, "arrow_array_stream")
        if given.release == NULL:
            raise already_used()
        self.stream = given[0]
        given.release = NULL

    def __dealloc__(self):
        if self.stream.release != NULL:
            with nogil:
                self.stream.release(&self.stream)

    cdef int check(self, int code) except -1:
        if code == 0:
            return 0
        cdef const char* text = self.stream.get_last_error(&self.stream)
        reason = os.strerror(code) if text == NULL else text.decode("utf-8", "replace")
        raise BadBuffer(f"the Arrow stream failed: {reason}")

    def schema(self):
        """As `read_schema` gives it."""
        cdef ArrowSchema schema
        cdef int code
        schema.release = NULL
        with nogil:
            code = self.stream.get_schema(&self.stream, &schema)
        self.check(code)
        try:
            return schema_levels(&schema)
        finally:
            if schema.release != NULL:
                schema.release(&schema)

    def __iter__(self):
        return self

    def __next__(self):
        cdef Chunk chunk = Chunk.__new__(Chunk)
        cdef ArrowArray array
        cdef int code
        array.release = NULL
        with nogil:
            code = self.stream.get_next(&self.stream, &array)
        self.check(code)
        if array.release == NULL:
            raise StopIteration
        chunk.array = array
        return chunk
