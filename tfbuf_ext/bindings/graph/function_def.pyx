"""Writing and loading FunctionDefs. function_def.pyi documents the functions."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t
from libc.string cimport memset

from tfbuf_ext.bindings.base.dtypes cimport dtype_code
from tfbuf_ext.bindings.base.shapes cimport read_dims
from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.graph.program cimport wrap_program
from tfbuf_ext.bindings.graph.steps cimport int_array, set_attrs
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.graph.function cimport Function, blame_function, read_function, release_function
from tfbuf_ext.core.graph.function_writer cimport (
    Tracer, begin_node, clear_tracer, finish_trace, trace_node, trace_parameter
)
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.ops.runner cimport end_call
from tfbuf_ext.core.runtime.executor cimport blame_node
from tfbuf_ext.core.runtime.function_table cimport Library, add_function, clear_library, program_of
from tfbuf_ext.core.runtime.program cimport Program as NativeProgram

from tfbuf_ext.bindings.base.errors import BadValue


@cython.final
cdef class Draft:
    cdef Tracer tracer
    cdef TF_Status status
    cdef dict values

    def __cinit__(self):
        self.values = {}

    def __dealloc__(self):
        clear_tracer(&self.tracer)

    cdef int checked(self, int outcome, str name) except -1:
        if outcome < 0:
            blame_node(&self.status, name.encode())
            raise_status(&self.status)
        return outcome

    cdef int define(self, object key, int value) except -1:
        if self.values.setdefault(key, value) != value:
            raise BadValue(f"{key!r} is defined twice")
        return 0

    cdef int* numbers(self, object keys, list memory) except NULL:
        try:
            return int_array([self.values[key] for key in keys], memory)
        except KeyError as error:
            raise BadValue(f"{error} is no parameter and no earlier node's output") from None

    cdef int add_parameter(self, str name, object dtype, object shape) except -1:
        cdef int64_t dims[MAX_RANK]
        cdef int ndim = -1
        if shape is not None:
            ndim = read_dims([-1 if size is None else size for size in shape], dims, name)
        cdef int value = trace_parameter(
            &self.tracer, name.encode(), dtype_code(dtype), dims, ndim, &self.status
        )
        return self.define(name, self.checked(value, name))

    cdef int add_node(
        self, str name, str op, tuple inputs, object attrs, bint has_effects
    ) except -1:
        cdef Call call
        cdef int first, index
        memory = []
        cdef int* values = self.numbers(inputs, memory)
        self.checked(
            begin_node(&self.tracer, &call, op.encode(), values, len(inputs), &self.status), name
        )
        try:
            set_attrs(&call, attrs, memory)
            first = trace_node(&self.tracer, name.encode(), &call, values, has_effects)
            self.checked(first, name)
            for index in range(call.output_count):
                self.define((name, index), first + index)
        finally:
            end_call(&call)
        return 0

    cdef bytes finish(self, str name, tuple outputs):
        memory = []
        cdef int* values = self.numbers(outputs, memory)
        if finish_trace(&self.tracer, name.encode(), values, len(outputs), &self.status) < 0:
            raise_status(&self.status)
        return PyBytes_FromStringAndSize(self.tracer.body.bytes.data, self.tracer.body.bytes.size)


def build_function_def(str name not None, parameters, nodes, outputs, effects=()):
    cdef Draft draft = Draft()
    for parameter, dtype, shape in parameters:
        draft.add_parameter(<str?>parameter, dtype, shape)
    for node, op, inputs, attrs in nodes:
        draft.add_node(<str?>node, <str?>op, tuple(inputs), attrs, node in effects)
    return draft.finish(name, tuple(outputs))


cdef Function* register(Library* library, bytes data) except NULL:
    """The function is borrowed from the library, which may have had its like already."""
    cdef TF_Status status
    init_status(&status)
    cdef Function* function = read_function(<const char*>data, len(data), &status)
    cdef bint failed = function == NULL or add_function(library, function, &status) < 0
    release_function(function)
    if failed:
        raise_status(&status)
    return function


def load_function_def(bytes data not None, library=()):
    cdef Library functions
    cdef TF_Status status
    cdef Function* function
    cdef NativeProgram* program
    memset(&functions, 0, sizeof(Library))
    init_status(&status)
    try:
        function = register(&functions, data)  # first, so that the library keeps this very one
        for other in library:
            register(&functions, <bytes?>other)
        program = program_of(&functions, function, &status)
        if program == NULL:
            blame_function(&status, function)
            raise_status(&status)
        return wrap_program(program, [])
    finally:
        clear_library(&functions)
