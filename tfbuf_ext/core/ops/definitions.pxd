# Defining the built-in ops. Each family in kernels/ has a function that kernels/catalog.pyx calls.

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport Compute, Kernel, ShapeFunction

# Both pass over a name that is taken, and do nothing once one has failed.
cdef extern nogil:
    #     define_op("Sum", "input: T; reduction_indices: Tidx", "output: T",
    #               "keep_dims: bool = false; T: numbertype; Tidx: {int32, int64} = DT_INT32",
    #               reduce_kernel, FOLD_SUM, reduced_shape, OP_SIZED_BY_VALUES)
    # A name that begins with "Tfbuf" also gets OP_PRIVATE.
    void define_op "tfbuf_define_op"(
        const char* name, const char* inputs, const char* outputs, const char* attrs,
        Compute compute, int variant, ShapeFunction infer_shapes, int flags
    ) noexcept
    void define_untyped_op "tfbuf_define_untyped_op"(const char* name, Kernel kernel) noexcept

cdef extern nogil:
    # Moves the first failure since the last call, if any, to `status`. Returns 0 or -1.
    int finish_definitions "tfbuf_finish_definitions"(TF_Status* status) noexcept
