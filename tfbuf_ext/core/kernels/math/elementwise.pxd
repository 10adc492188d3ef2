from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.kernels.loops.element_loops cimport ElementLoop
from tfbuf_ext.core.ops.op cimport Call, Inference, OpDef
from tfbuf_ext.core.tensor.handle cimport Handle

# An op's variant is its FN_ function, plus these. For a cast it is the CAST_ mode.
cdef enum:
    FUNCTION_BITS = 0xFF
    NO_INTEGERS = 0x100  # the definition allows them, but TensorFlow has no kernel

cdef extern nogil:
    # The loop that computes a prepared call from its inputs, in order, once they are broadcast.
    # It is for running chains of ops block by block, and does not check shapes. NULL if the op is
    # not one such loop, or has none for these dtypes.
    ElementLoop loop_of_call "tfbuf_loop_of_call"(const Call* call) noexcept
    # Returns the rank, or -1 if the shapes do not broadcast.
    int broadcast_shape "tfbuf_broadcast_shape"(Handle** inputs, int count, int64_t* shape) noexcept
    int fail_broadcast "tfbuf_fail_broadcast"(
        Handle** inputs, int count, TF_Status* status
    ) noexcept
    # Says why the op's loop found an element with no result.
    int fail_element "tfbuf_fail_element"(TF_Status* status, const OpDef* op) noexcept

# Shape functions.
cdef extern nogil:
    int equality_shape "tfbuf_equality_shape"(Inference* inference) noexcept
    int clipped_shape "tfbuf_clipped_shape"(Inference* inference) noexcept

# The kernels. Each takes a destination of any layout, which may be one of the inputs.
cdef extern nogil:
    int map_kernel "tfbuf_map_kernel"(Call* call) noexcept
    int equality_kernel "tfbuf_equality_kernel"(Call* call) noexcept
    int clip_kernel "tfbuf_clip_kernel"(Call* call) noexcept
    int bias_add_kernel "tfbuf_bias_add_kernel"(Call* call) noexcept
    int same_shape_kernel "tfbuf_same_shape_kernel"(Call* call) noexcept
    int add_n_kernel "tfbuf_add_n_kernel"(Call* call) noexcept
    int cast_kernel "tfbuf_cast_kernel"(Call* call) noexcept
