"""Building programs and running them. program.pyi documents the methods."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc

from tfbuf_ext.bindings.base.dtypes cimport dtype_code
from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.graph.steps cimport (
    StepState, int_array, poll_signals, set_attrs, take_python_error
)
from tfbuf_ext.bindings.ops.dispatch cimport Op
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.core.base.status cimport TF_Status, clear_status, init_status
from tfbuf_ext.core.base.types cimport TF_STRING
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.ops.runner cimport end_call
from tfbuf_ext.core.runtime.executor cimport blame_node, run_program
from tfbuf_ext.core.runtime.nested_steps cimport add_cond_step
from tfbuf_ext.core.runtime.program cimport (
    add_constant, add_input, add_kernel_step, add_op_step, begin_op_step, check_values,
    finish_program, int_count, new_program, release_program, release_value, value_at, value_count
)
from tfbuf_ext.core.tensor.handle cimport Handle, release

from tfbuf_ext.bindings.base.errors import BadState, BadType, OutOfMemory
from tfbuf_ext.bindings.graph.fusion import FusedStep, has_loop
from tfbuf_ext.bindings.graph.steps import PythonStep, ViewStep

cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void* obj)

cdef enum:
    INLINE_HANDLES = 32


@cython.final
cdef class Program:
    def __init__(self):
        raise BadType("use ProgramBuilder")

    def __dealloc__(self):
        release_program(self.native)

    def run(self, inputs, /):
        cdef tuple tensors = tuple(inputs)
        cdef int input_count = len(tensors)
        cdef int output_count = int_count(&finished(self).outputs)
        cdef Handle* inline_handles[INLINE_HANDLES]
        cdef Handle** handles = inline_handles
        cdef Handle* output
        cdef int index
        if input_count + output_count > INLINE_HANDLES:
            handles = <Handle**>PyMem_Malloc((<size_t>input_count + output_count) * sizeof(Handle*))
            if handles == NULL:
                raise OutOfMemory("out of memory")
        for index in range(output_count):
            handles[index] = NULL
        try:
            execute(self, tensors, handles + output_count, handles)
            results = []
            for index in range(output_count):
                output = handles[index]
                handles[index] = NULL
                results.append(wrap(output))
            return tuple(results)
        finally:
            for index in range(output_count):
                release(handles[index])
            if handles != inline_handles:
                PyMem_Free(handles)


cdef NativeProgram* finished(Program program) except NULL:
    if program.native == NULL:
        raise BadType("use ProgramBuilder")
    return program.native


cdef int execute(Program program, tuple tensors, Handle** inputs, Handle** outputs) except -1:
    cdef const NativeProgram* native = program.native
    cdef int count = len(tensors)
    cdef TF_Status status
    cdef int index, outcome
    init_status(&status)
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise BadType(f"a program takes tensors, not {type(tensor).__name__}")
    for index in range(count):
        inputs[index] = (<Tensor>tensors[index]).handle
    if program.keeps_gil:
        outcome = run_program(native, inputs, count, outputs, NULL, poll_signals, &status)
    else:
        with nogil:
            outcome = run_program(native, inputs, count, outputs, NULL, poll_signals, &status)
    if outcome == 0:
        return 0
    error = take_python_error()
    if error is None:
        raise_status(&status)
    clear_status(&status)
    raise error


cdef Program wrap_program(NativeProgram* native, list kept):
    cdef Program program
    cdef int index
    try:
        program = Program.__new__(Program)
    except MemoryError:
        release_program(native)
        raise
    program.native = native
    program.kept = kept
    # Assigning a string frees the old one, so its readers hold the GIL.
    for index in range(value_count(native)):
        program.keeps_gil |= value_at(native, index).dtype == TF_STRING
    for branch in kept or ():
        if isinstance(branch, Program):
            program.keeps_gil |= (<Program>branch).keeps_gil
    return program


@cython.final
cdef class ProgramBuilder:
    cdef NativeProgram* native
    cdef TF_Status status
    cdef list kept

    def __cinit__(self):
        self.kept = []
        self.native = new_program(&self.status)
        if self.native == NULL:
            raise_status(&self.status)

    def __dealloc__(self):
        release_program(self.native)

    cdef NativeProgram* program(self) except NULL:
        if self.native == NULL:
            raise BadState("the program has been finished")
        return self.native

    cdef int checked(self, int outcome, str node=None) except -1:
        if outcome < 0:
            if node is not None:
                blame_node(&self.status, node.encode())
            raise_status(&self.status)
        return outcome

    cdef list dtypes_of(self, list values):
        memory = []
        cdef int* array = int_array(values, memory)
        self.checked(check_values(self.program(), array, len(values), &self.status))
        return [value_at(self.native, array[index]).dtype for index in range(len(values))]

    cdef tuple values_from(self, int first):
        return tuple(range(first, value_count(self.native)))

    cdef tuple add(self, str name, StepState step, list inputs):
        cdef bytes encoded = None if name is None else name.encode()
        cdef const char* text = NULL
        if encoded is not None:
            text = encoded
        memory = []
        cdef int* numbers = int_array(inputs + step.dtypes, memory)
        self.kept.append(step)
        # No step leads back to its program, and the collector's time would grow with them all.
        for part in (step, step.dtypes, step.memory):
            PyObject_GC_UnTrack(<void*>part)
        return self.values_from(self.checked(
            add_kernel_step(
                self.program(), text, step.kernel, step.state, numbers, len(inputs),
                numbers + len(inputs), len(step.dtypes), &self.status
            ),
            name,
        ))

    def input(self, dtype):
        return self.checked(add_input(self.program(), dtype_code(dtype), &self.status))

    def constant(self, Tensor tensor not None):
        return self.checked(add_constant(self.program(), tensor.handle, &self.status))

    def op(self, str name not None, Op op not None, inputs, attrs=None, dtypes=()):
        cdef list values = list(inputs)
        if op.native == NULL:
            codes = [dtype_code(dtype) for dtype in dtypes]
            return self.add(name, PythonStep(name, op, attrs, codes), values)
        cdef Call call
        memory = []
        cdef int* numbers = int_array(values, memory)
        cdef int outcome = begin_op_step(
            self.program(), &call, op.native, numbers, len(values), &self.status
        )
        try:
            self.checked(outcome, name)
            set_attrs(&call, attrs, memory)
            outcome = add_op_step(self.program(), name.encode(), &call, numbers)
            return self.values_from(self.checked(outcome, name))
        finally:
            end_call(&call)

    def view(self, str name not None, source, shape, tuple key not None):
        (dtype,) = self.dtypes_of([source])
        return self.add(name, ViewStep(dtype, tuple(shape), key), [source])[0]

    def cond(
        self, str name not None, predicate, inputs, Program if_true not None,
        Program if_false not None
    ):
        cdef list values = [predicate, *inputs]
        self.kept += [if_true, if_false]
        memory = []
        cdef int* numbers = int_array(values, memory)
        cdef int outcome = add_cond_step(
            self.program(), name.encode(), finished(if_true), finished(if_false), numbers,
            len(values), &self.status
        )
        return self.values_from(self.checked(outcome, name))

    def fused(self, shape, inputs, instructions, outputs):
        cdef list values = list(inputs)
        step = FusedStep(shape, values, self.dtypes_of(values), list(instructions), list(outputs))
        return self.add(None, step, values)

    def release(self, values, /):
        for value in values:
            self.checked(release_value(self.program(), value, &self.status))

    def finish(self, outputs, /):
        cdef list values = list(outputs)
        memory = []
        cdef int* numbers = int_array(values, memory)
        cdef NativeProgram* native = self.program()
        self.checked(finish_program(native, numbers, len(values), False, &self.status))
        self.native = NULL
        return wrap_program(native, self.kept)


def can_fuse(op, dtypes, attrs=None):
    return has_loop(op, [dtype_code(dtype) for dtype in dtypes], attrs)
