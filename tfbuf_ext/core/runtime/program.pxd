# A program is a flat list of steps over numbered values. A step calls a kernel or another program.
# Once it is finished its steps never change, and a run keeps its state to itself, so threads can
# share one.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.arena cimport Arena
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.vector cimport Vector
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.kernel_cache cimport KernelCache
from tfbuf_ext.core.ops.op cimport Call, Kernel, OpDef
from tfbuf_ext.core.tensor.handle cimport Handle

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

cdef enum StepKind:
    STEP_KERNEL
    STEP_PLUGIN
    STEP_CALL
    STEP_COND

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
    bint shields_inputs  # it may reuse some, and others are still needed
    bint forbids_reuse
    StepKind kind
    int first_callee  # of a call or cond, in the program's `callees`

cdef struct Constant:
    Handle* tensor
    int value

# An input that takes only some shapes.
cdef struct ShapedInput:
    const char* name
    AttrValue shape
    int input

cdef struct Program:
    int64_t references
    Vector values  # Value
    Vector steps  # Step
    Vector constants  # Constant
    Vector inputs  # int
    Vector outputs  # int
    Vector shaped_inputs  # ShapedInput
    Vector callees  # Program*, with a reference each
    Vector stand_ins  # Handle*, for the step that is being added
    Arena arena
    int widest_step
    int depth
    size_t callee_slots  # the largest slot_count of a callee
    # In a FunctionDef each stateful node has a kernel of its own. A trace from Python shares the
    # kernels of eager calls, since it must give what they would.
    bint is_function
    KernelCache node_kernels  # those of its callees' nodes too, for each place that calls them
    int64_t has_run  # to its end; atomic
    Program* next_dropped  # for a library's list of those that it is about to release

# Building. Those that make values return the first, and all give -1 on failure.
cdef extern nogil:
    Program* new_program "tfbuf_new_program"(TF_Status* status) noexcept
    void release_program "tfbuf_release_program"(Program* program) noexcept
    int check_values "tfbuf_check_values"(
        const Program* program, const int* values, int count, TF_Status* status
    ) noexcept
    int add_input "tfbuf_add_input"(Program* program, int dtype, TF_Status* status) noexcept
    # Makes the latest input refuse what does not fit `shape`, in which -1 is unknown.
    int require_shape "tfbuf_require_shape"(
        Program* program, const char* name, const AttrValue* shape, TF_Status* status
    ) noexcept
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

# Whether a finished program can take these arguments.
cdef extern nogil:
    int check_input_count "tfbuf_check_input_count"(
        const Program* program, int count, TF_Status* status
    ) noexcept
    int check_input "tfbuf_check_program_input"(
        const Program* program, int index, int dtype, TF_Status* status
    ) noexcept


cdef inline Value* value_at(const Program* program, int value) noexcept nogil:
    return <Value*>program.values.data + value


cdef inline int value_count(const Program* program) noexcept nogil:
    return program.values.size // sizeof(Value)


cdef inline int step_count(const Program* program) noexcept nogil:
    return program.steps.size // sizeof(Step)


cdef inline Step* step_at(const Program* program, int number) noexcept nogil:
    return <Step*>program.steps.data + number


cdef inline size_t slot_count(const Program* program) noexcept nogil:
    """The most handles that a run holds at once."""
    return <size_t>value_count(program) + program.widest_step + program.callee_slots


cdef inline int int_count(const Vector* ints) noexcept nogil:
    return ints.size // sizeof(int)


cdef inline Value* listed_value(
    const Program* program, const Vector* values, int index
) noexcept nogil:
    """One of program.inputs or program.outputs."""
    return value_at(program, (<int*>values.data)[index])
