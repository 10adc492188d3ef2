# A program is a flat list of steps over numbered values. Every step is a kernel call. Once it is
# finished it never changes, and a run keeps its state to itself, so threads can share one.

from libc.stdint cimport int64_t

from tfbuf_ext.core.arena cimport Arena
from tfbuf_ext.core.attr cimport AttrValue
from tfbuf_ext.core.handle cimport Handle
from tfbuf_ext.core.op cimport Call, Kernel, OpDef
from tfbuf_ext.core.status cimport TF_Status
from tfbuf_ext.core.vector cimport Vector

cdef enum:
    MAX_PROGRAM_DEPTH = 64  # of programs within programs
    MAX_STEP_OUTPUTS = 1 << 16
    MAX_VALUES = 1 << 22

cdef struct Value:
    int dtype
    int input  # its place among the program's inputs, or -1
    int last_use  # the last step so far that makes or reads it, or -1
    int next_dying  # another value that dies after the same step, or -1
    int death  # the step after which it is released, or -1
    bint is_released

cdef struct Step:
    const char* name  # or NULL, if the kernel's errors name the node
    const OpDef* op
    AttrValue* attrs  # owned and complete
    int* inputs
    int input_count
    int first_output  # the outputs are consecutive values
    int output_count
    int first_dying  # or -1
    bint may_reuse_inputs

cdef struct Constant:
    Handle* tensor
    int value

cdef struct Program:
    int64_t references
    Vector values  # Value
    Vector steps  # Step
    Vector constants  # Constant
    Vector inputs  # int
    Vector outputs  # int
    Vector callees  # Program*, with a reference each
    Vector stand_ins  # Handle*, for the step that is being added
    Arena arena
    int widest_step
    int depth
    int64_t has_run  # to its end; atomic, and the one thing that a run changes

# Building. Those that make values return the first, and all give -1 on failure.
cdef extern nogil:
    Program* new_program "tfbuf_new_program"(TF_Status* status) noexcept
    void release_program "tfbuf_release_program"(Program* program) noexcept
    int check_values "tfbuf_check_values"(
        const Program* program, const int* values, int count, TF_Status* status
    ) noexcept
    int add_input "tfbuf_add_input"(Program* program, int dtype, TF_Status* status) noexcept
    int add_constant "tfbuf_add_constant"(
        Program* program, Handle* tensor, TF_Status* status
    ) noexcept
    # A handle that has only a dtype and a device, which is all that prepare_call reads.
    Handle* stand_in "tfbuf_stand_in"(int dtype) noexcept
    # begin_call on stand-ins for the values. Set attrs, then call add_op_step and end_call.
    int begin_op_step "tfbuf_begin_op_step"(
        Program* program, Call* call, const OpDef* op, const int* inputs, int count,
        TF_Status* status
    ) noexcept
    # prepare_call, with a bound on what a few bytes of attrs can ask for.
    int prepare_step "tfbuf_prepare_step"(Call* call) noexcept
    int add_op_step "tfbuf_add_op_step"(
        Program* program, const char* name, Call* call, const int* inputs
    ) noexcept
    # The kernel finds the borrowed `state` in call.op.state, and must give outputs of `dtypes`.
    int add_kernel_step "tfbuf_add_kernel_step"(
        Program* program, const char* name, Kernel kernel, void* state, const int* inputs,
        int input_count, const int* dtypes, int output_count, TF_Status* status
    ) noexcept
    # The value dies after the last step so far.
    int release_value "tfbuf_release_value"(Program* program, int value, TF_Status* status) noexcept
    # With `plans_memory`, each value that was not released dies after its last use.
    int finish_program "tfbuf_finish_program"(
        Program* program, const int* outputs, int count, bint plans_memory, TF_Status* status
    ) noexcept


cdef inline Value* value_at(const Program* program, int value) noexcept nogil:
    return <Value*>program.values.data + value


cdef inline int value_count(const Program* program) noexcept nogil:
    return program.values.size // sizeof(Value)


cdef inline int step_count(const Program* program) noexcept nogil:
    return program.steps.size // sizeof(Step)


cdef inline int int_count(const Vector* ints) noexcept nogil:
    return ints.size // sizeof(int)


cdef inline Value* listed_value(
    const Program* program, const Vector* values, int index
) noexcept nogil:
    """One of program.inputs or program.outputs."""
    return value_at(program, (<int*>values.data)[index])
