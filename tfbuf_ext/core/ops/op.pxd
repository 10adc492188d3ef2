# What an op is: its definition, its kernels, and one call of it.

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport strcmp

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.vector cimport Vector
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.tensor.dtype cimport DTYPE_LIMIT
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    MAX_ATTRS = 4096
    MAX_CALL_DEPTH = 64  # of graphs that run within graphs
    # A Call has room for this many, and allocates for more.
    INLINE_ATTRS = 8
    INLINE_OUTPUTS = 8

# The types of device that an op can have a kernel for.
cdef enum:
    CPU = 0
    DEVICE_TYPE_COUNT = 1

# An input or output. The `_attr` members index the op's attrs, or are -1.
cdef struct ArgDef:
    const char* name
    int dtype  # if it is fixed, and otherwise 0
    int type_attr  # "x: T"
    int number_attr  # "x: N * T"
    int type_list_attr  # "x: T", where T is a list(type)

cdef struct AttrDef:
    const char* name
    int kind
    bint is_list
    bint inferred  # from the inputs
    int64_t minimum  # of an int, or of a list's length
    uint64_t allowed_types  # bit n stands for TF_DataType n
    AttrValue allowed_strings  # a list, or unset
    AttrValue default "fallback"  # or unset

# Returns 0 with every output set, or -1 with call.status set. The runner adds the op's name to the
# message, and releases the outputs of a kernel that fails.
ctypedef int (*Compute)(Call* call) noexcept nogil

cdef struct Kernel:
    Compute compute
    # Both are NULL unless each node keeps state of its own. `create` finds the node's payload in
    # call.state, and reads only the types of the inputs. It returns the state that `compute` then
    # finds there, or NULL with call.status set.
    void* (*create)(const Call* call) noexcept nogil
    void (*destroy)(void* state) noexcept nogil

# The shapes that an op's shape function has given. See shape_function.pxd.
cdef struct Inference:
    const Call* call
    # First, for each output, the index here of its shape, or 0 if that is unknown. Then the shapes,
    # each a rank and its dimensions. All are int64_t.
    Vector shapes

# Returns 0, or -1 with the call's status set if the inputs cannot be valid.
ctypedef int (*ShapeFunction)(Inference* inference) noexcept nogil

# Once it is registered, it never changes or dies.
cdef struct OpDef:
    const char* name
    int flags  # from flags.pxd
    Kernel kernels[DEVICE_TYPE_COUNT]
    ShapeFunction infer_shapes  # or NULL
    int variant  # for a kernel that serves many ops
    void* state  # for a kernel that needs more than a number
    int input_count
    int output_count
    int attr_count
    ArgDef* inputs
    ArgDef* outputs
    AttrDef* attrs
    bint is_simple  # no lists, one output, few attrs, and none that a caller must give
    OpDef* next_in_bucket
    OpDef* next_in_order

# Called now and then during a run, on the thread that began it. To stop the run, it fails.
ctypedef int (*Poll)(TF_Status* status) noexcept nogil

# What a kernel can know of the run of a plan that it is a step of.
cdef struct RunState:
    Poll poll  # or NULL
    uint64_t work  # since the last poll, in elements
    void* node_kernels  # a KernelCache for the stateful nodes of a function, or NULL
    # The way to the step in hand: at each level, twice a step's number plus the branch taken.
    int64_t path[MAX_CALL_DEPTH + 1]
    int depth

# One run of one op. It lives on the stack: see call.pxd for kernels, and runner.pxd for callers.
cdef struct Call:
    const OpDef* op
    Handle** inputs  # borrowed, with lists flattened; on the host, in any layout
    int input_count
    int output_count
    Handle** outputs  # owned, with lists flattened
    AttrValue* attrs  # borrowed, in the order of op.attrs
    void* state  # see Kernel
    TF_Status* status
    bint may_reuse_inputs  # the caller is about to drop its references to them
    # Borrowed, or NULL: where the caller would like output 0. The caller vouches that it is
    # writable, on the host and safe to write while the inputs are read. If outputs[0] turns out to
    # be another handle, copying it there is up to the caller.
    Handle* destination
    void* kernel_cache  # the KernelCache of a TFE_Context, or NULL for a call from Python
    RunState* run  # or NULL outside a plan
    # The rest is the runner's.
    bint is_prepared
    int64_t* inferred_types
    Handle* inline_outputs[INLINE_OUTPUTS]
    AttrValue inline_attrs[INLINE_ATTRS]


cdef inline int find_attr(const OpDef* op, const char* name) noexcept nogil:
    """The attr's index, or -1."""
    cdef int index
    for index in range(op.attr_count):
        if strcmp(op.attrs[index].name, name) == 0:
            return index
    return -1


cdef inline bint allows_dtype(const AttrDef* attr, int64_t dtype) noexcept nogil:
    return 0 <= dtype < DTYPE_LIMIT and (attr.allowed_types >> dtype) & 1


cdef inline bint accepts_dtype(const OpDef* op, int input, int dtype) noexcept nogil:
    """Whether op.inputs[input] may have this dtype."""
    cdef const ArgDef* arg = &op.inputs[input]
    if arg.dtype != 0:
        return arg.dtype == dtype
    return allows_dtype(&op.attrs[max(arg.type_attr, arg.type_list_attr)], dtype)


cdef inline int length_attr(const ArgDef* arg) noexcept nogil:
    return max(arg.number_attr, arg.type_list_attr)


cdef inline bint is_list_arg(const ArgDef* arg) noexcept nogil:
    return arg.number_attr >= 0 or arg.type_list_attr >= 0


cdef inline int64_t arg_length(const ArgDef* arg, const AttrValue* attrs) noexcept nogil:
    """How many tensors the argument stands for, once its attrs are set."""
    if arg.number_attr >= 0:
        return attrs[arg.number_attr].integer
    return attrs[arg.type_list_attr].count if arg.type_list_attr >= 0 else 1


cdef inline int arg_dtype(const ArgDef* arg, const AttrValue* attrs, int64_t index) noexcept nogil:
    """The dtype of the argument's tensor at `index`, once its attrs are set."""
    if arg.type_attr >= 0:
        return attrs[arg.type_attr].integer
    return attrs[arg.type_list_attr].ints[index] if arg.type_list_attr >= 0 else arg.dtype
