# Op definitions, and the one registry of them. A registered OpDef never changes or dies.

from libc.stdint cimport int64_t, uint64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.tensor.dtype cimport DTYPE_LIMIT
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    MAX_ATTRS = 32
    INLINE_OUTPUTS = 8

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

# Returns 0 with every output set, or -1 with call.status set; the runner adds the op's name to the
# message, and releases the outputs of a kernel that fails.
ctypedef int (*Kernel)(Call* call) noexcept nogil

cdef struct OpDef:
    const char* name
    Kernel kernel
    int variant  # for a kernel that serves many ops
    void* state  # for a kernel that needs more than a number
    int input_count
    int output_count
    int attr_count
    ArgDef* inputs
    ArgDef* outputs
    AttrDef* attrs
    bint is_simple  # no lists, one output, and no attr that a caller must give
    bint is_stateful
    OpDef* next_in_bucket
    OpDef* next_in_order

# One run of one op. It lives on the stack: see call.pxd for kernels, and runner.pxd for callers.
cdef struct Call:
    const OpDef* op
    Handle** inputs  # borrowed, with lists flattened; on the host, in any layout
    int input_count
    int output_count
    Handle** outputs  # owned, with lists flattened
    TF_Status* status
    bint may_reuse_inputs  # the caller is about to drop its references to them
    # Borrowed, or NULL: where the caller would like output 0. The caller vouches that it is
    # writable, on the host and safe to write while the inputs are read. If outputs[0] turns out to
    # be another handle, copying it there is up to the caller.
    Handle* destination
    const void* context  # the TFE_Context, or NULL: each has plugin kernels of its own
    AttrValue attrs[MAX_ATTRS]  # borrowed, in the order of op.attrs
    # The rest is the runner's.
    bint is_prepared
    int64_t* inferred_types
    Handle* inline_outputs[INLINE_OUTPUTS]

cdef extern nogil:
    # Declares a built-in op, from a register function that core/kernels/catalog.pyx calls:
    #     define_op("Sum", "input: T; reduction_indices: Tidx", "output: T",
    #               "keep_dims: bool = false; T: numbertype; Tidx: {int32, int64} = DT_INT32",
    #               reduce_kernel, SUM)
    # A name that is taken is passed over. A bad spec fails every later find_op.
    void define_op "tfbuf_define_op"(
        const char* name, const char* inputs, const char* outputs, const char* attrs,
        Kernel kernel, int variant
    ) noexcept
    # Publishes an op from parse_op (op_spec.pxd) whose kernel is set. Consumes it, on failure too.
    int register_op "tfbuf_register_op"(OpDef* op, TF_Status* status) noexcept
    # NULL with UNKNOWN_NAME if there is none.
    const OpDef* find_op "tfbuf_find_op"(const char* name, TF_Status* status) noexcept
    # The same, but a name that no op has gives NULL with no failure. Returns 0 or -1.
    int look_for_op "tfbuf_look_for_op"(
        const char* name, const OpDef** op, TF_Status* status
    ) noexcept
    # Enumerates in order of registration: NULL gives the first, and the last gives NULL.
    const OpDef* next_op "tfbuf_next_op"(const OpDef* op) noexcept
    # The attr's index, or -1.
    int find_attr "tfbuf_find_attr"(const OpDef* op, const char* name) noexcept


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
