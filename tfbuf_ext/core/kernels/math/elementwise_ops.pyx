"""The definitions of the elementwise ops. docs/kernels.md says how the Tfbuf ones differ."""

from tfbuf_ext.core.kernels.loops cimport element_loops as fn
from tfbuf_ext.core.kernels.math.elementwise cimport (
    NO_INTEGERS, add_n_kernel, bias_add_kernel, cast_kernel, clip_kernel, clipped_shape,
    equality_kernel, equality_shape, map_kernel, same_shape_kernel
)
from tfbuf_ext.core.ops.definitions cimport define_op
from tfbuf_ext.core.ops.flags cimport (
    OP_COMMUTATIVE, OP_CONVERTS, OP_ELEMENTWISE, OP_IGNORES_MINUS_ZERO, OP_IGNORES_ONE,
    OP_IGNORES_ZERO, OP_INVOLUTION, OP_SELECTS
)
from tfbuf_ext.core.ops.shape_function cimport (
    broadcast_of_inputs, same_as_all_inputs, same_as_input
)

cdef extern from *:
    """
    #define FLOAT_TYPES "half, bfloat16, float, double"
    #define SIGNED_TYPES "int8, int16, int32, int64"
    #define INTEGER_TYPES SIGNED_TYPES ", uint8, uint16, uint32, uint64"
    #define INEXACT_TYPES FLOAT_TYPES ", complex64, complex128"

    #define T_FLOAT "T: {" FLOAT_TYPES "}"
    #define T_INEXACT "T: {" INEXACT_TYPES "}"
    #define T_INTEGER "T: {" INTEGER_TYPES "}"
    #define T_REAL "T: realnumbertype"
    #define T_NUMBER "T: {" INEXACT_TYPES ", " INTEGER_TYPES "}"
    #define T_SIGNED_REAL "T: {" FLOAT_TYPES ", " SIGNED_TYPES "}"
    #define T_SIGNED "T: {" INEXACT_TYPES ", " SIGNED_TYPES "}"
    #define T_ADD "T: {" INEXACT_TYPES ", " SIGNED_TYPES ", uint8, string}"
    #define T_DIFFERENCE "T: {" INEXACT_TYPES ", int32, int64}"
    """
    const char* T_FLOAT
    const char* T_INEXACT
    const char* T_INTEGER
    const char* T_REAL
    const char* T_NUMBER
    const char* T_SIGNED_REAL
    const char* T_SIGNED
    const char* T_ADD
    const char* T_DIFFERENCE


cdef void define_map(
    const char* name, const char* inputs, const char* outputs, const char* attrs, int variant,
    int flags
) noexcept nogil:
    define_op(
        name, inputs, outputs, attrs, map_kernel, variant,
        broadcast_of_inputs, OP_ELEMENTWISE | flags
    )


cdef void unary(const char* name, const char* types, int variant) noexcept nogil:
    define_map(name, "x: T", "y: T", types, variant, 0)


cdef void involution(const char* name, const char* types, int variant) noexcept nogil:
    define_map(name, "x: T", "y: T", types, variant, OP_INVOLUTION)


cdef void binary(const char* name, const char* types, int variant) noexcept nogil:
    binary_with_laws(name, types, variant, 0)


cdef void binary_with_laws(
    const char* name, const char* types, int variant, int flags
) noexcept nogil:
    define_map(name, "x: T; y: T", "z: T", types, variant, flags)


cdef void ordering(const char* name, int function) noexcept nogil:
    define_map(name, "x: T; y: T", "z: bool", T_REAL, function, 0)


cdef void equality(const char* name, int function) noexcept nogil:
    define_op(
        name, "x: T; y: T", "z: bool", "T: type; incompatible_shape_error: bool = true",
        equality_kernel, function, equality_shape, OP_ELEMENTWISE
    )


cdef void float_test(const char* name, int function) noexcept nogil:
    define_map(name, "x: T", "y: bool", T_FLOAT, function, 0)


cdef void register_arithmetic() noexcept nogil:
    binary_with_laws("Add", T_ADD, fn.FN_ADD, OP_COMMUTATIVE | OP_IGNORES_MINUS_ZERO)
    binary_with_laws("AddV2", T_NUMBER, fn.FN_ADD, OP_COMMUTATIVE | OP_IGNORES_MINUS_ZERO)
    binary_with_laws("Sub", T_NUMBER, fn.FN_SUB, OP_IGNORES_ZERO)
    binary_with_laws("Mul", T_NUMBER, fn.FN_MUL, OP_COMMUTATIVE | OP_IGNORES_ONE)
    binary("Div", T_NUMBER, fn.FN_DIV)
    binary_with_laws("RealDiv", T_NUMBER, fn.FN_DIV + NO_INTEGERS, OP_IGNORES_ONE)
    binary("DivNoNan", T_INEXACT, fn.FN_DIV_NO_NAN)
    binary("FloorDiv", T_NUMBER, fn.FN_FLOOR_DIV)
    binary("FloorMod", T_REAL, fn.FN_FLOOR_MOD)
    binary("Pow", T_SIGNED, fn.FN_POW)
    binary("Maximum", T_REAL, fn.FN_MAXIMUM)
    binary("Minimum", T_REAL, fn.FN_MINIMUM)
    binary("SquaredDifference", T_DIFFERENCE, fn.FN_SQUARED_DIFFERENCE)
    define_op(
        "AddN", "inputs: N * T", "sum: T", "N: int >= 1; T: numbertype", add_n_kernel, fn.FN_ADD,
        same_as_all_inputs, 0
    )
    define_op(
        "ClipByValue", "t: T; clip_value_min: T; clip_value_max: T", "output: T", "T: numbertype",
        clip_kernel, fn.FN_CLIP, clipped_shape, 0
    )
    define_op(
        "BiasAdd", "value: T; bias: T", "output: T",
        "T: numbertype; data_format: {'NHWC', 'NCHW'} = 'NHWC'", bias_add_kernel, fn.FN_ADD,
        same_as_input, 0
    )
    define_op(
        "ReluGrad", "gradients: T; features: T", "backprops: T", T_REAL, same_shape_kernel,
        fn.FN_RELU_GRAD, same_as_all_inputs, 0
    )
    define_op(
        "TanhGrad", "y: T; dy: T", "z: T", T_INEXACT, same_shape_kernel, fn.FN_TANH_GRAD,
        same_as_all_inputs, 0
    )


cdef void register_logic() noexcept nogil:
    equality("Equal", fn.FN_EQUAL)
    equality("NotEqual", fn.FN_NOT_EQUAL)
    ordering("Less", fn.FN_LESS)
    ordering("LessEqual", fn.FN_LESS_EQUAL)
    ordering("Greater", fn.FN_GREATER)
    ordering("GreaterEqual", fn.FN_GREATER_EQUAL)
    float_test("IsNan", fn.FN_IS_NAN)
    float_test("IsInf", fn.FN_IS_INF)
    float_test("IsFinite", fn.FN_IS_FINITE)
    define_map(
        "LogicalAnd", "x: bool; y: bool", "z: bool", "", fn.FN_AND, OP_COMMUTATIVE | OP_IGNORES_ONE
    )
    define_map(
        "LogicalOr", "x: bool; y: bool", "z: bool", "", fn.FN_OR, OP_COMMUTATIVE | OP_IGNORES_ZERO
    )
    define_map("LogicalNot", "x: bool", "y: bool", "", fn.FN_NOT, OP_INVOLUTION)
    binary("BitwiseAnd", T_INTEGER, fn.FN_AND)
    binary("BitwiseOr", T_INTEGER, fn.FN_OR)
    binary("BitwiseXor", T_INTEGER, fn.FN_XOR)
    involution("Invert", T_INTEGER, fn.FN_NOT)
    binary("LeftShift", T_INTEGER, fn.FN_LEFT_SHIFT)
    binary("RightShift", T_INTEGER, fn.FN_RIGHT_SHIFT)
    define_map(
        "SelectV2", "condition: bool; t: T; e: T", "output: T", "T: type", fn.FN_SELECT, OP_SELECTS
    )


cdef void register_unary() noexcept nogil:
    involution("Neg", T_SIGNED, fn.FN_NEG)
    unary("Abs", T_SIGNED_REAL, fn.FN_ABS)
    unary("Sign", T_SIGNED, fn.FN_SIGN)
    unary("Square", T_NUMBER, fn.FN_SQUARE)
    unary("Reciprocal", T_SIGNED, fn.FN_RECIPROCAL)
    unary("Floor", T_FLOAT, fn.FN_FLOOR)
    unary("Ceil", T_FLOAT, fn.FN_CEIL)
    unary("Round", T_SIGNED, fn.FN_ROUND)
    unary("Sqrt", T_INEXACT, fn.FN_SQRT)
    unary("Rsqrt", T_INEXACT, fn.FN_RSQRT)
    unary("Exp", T_INEXACT, fn.FN_EXP)
    unary("Expm1", T_INEXACT, fn.FN_EXPM1)
    unary("Log", T_INEXACT, fn.FN_LOG)
    unary("Log1p", T_INEXACT, fn.FN_LOG1P)
    unary("Sin", T_INEXACT, fn.FN_SIN)
    unary("Cos", T_INEXACT, fn.FN_COS)
    unary("Tanh", T_INEXACT, fn.FN_TANH)
    unary("Sigmoid", T_INEXACT, fn.FN_SIGMOID)
    unary("Erf", T_FLOAT, fn.FN_ERF)
    unary("Erfc", T_FLOAT, fn.FN_ERFC)
    define_map("Relu", "features: T", "activations: T", "T: {realnumbertype, qint8}", fn.FN_RELU, 0)
    define_op(
        "Cast", "x: SrcT", "y: DstT", "SrcT: type; DstT: type; Truncate: bool = false",
        cast_kernel, fn.CAST_ROUND, same_as_input, OP_ELEMENTWISE | OP_CONVERTS
    )


cdef void register_numpy_variants() noexcept nogil:
    binary("TfbufFloorDiv", T_REAL, fn.FN_NUMPY_FLOOR_DIV)
    binary("TfbufFloorMod", T_REAL, fn.FN_NUMPY_FLOOR_MOD)
    binary("TfbufPow", T_REAL, fn.FN_POW)
    binary("TfbufLeftShift", T_INTEGER, fn.FN_NUMPY_LEFT_SHIFT)
    binary("TfbufRightShift", T_INTEGER, fn.FN_NUMPY_RIGHT_SHIFT)
    involution("TfbufNeg", T_NUMBER, fn.FN_NEG)
    unary("TfbufAbs", T_REAL, fn.FN_ABS)
    unary("TfbufSign", T_REAL, fn.FN_SIGN)
    define_map("TfbufClip", "x: T; low: T; high: T", "y: T", T_REAL, fn.FN_NUMPY_CLIP, 0)
    define_op(
        "TfbufCast", "x: SrcT", "y: DstT", "SrcT: type; DstT: type", cast_kernel, fn.CAST_NUMPY,
        same_as_input, OP_ELEMENTWISE | OP_CONVERTS
    )


cdef void register_elementwise_ops() noexcept nogil:
    register_arithmetic()
    register_logic()
    register_unary()
    register_numpy_variants()
