from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.base.vector cimport Vector
from tfbuf_ext.core.ops.op cimport Call

# -1 stands for a rank or a dimension that is unknown.
cdef struct Shape "TF_ShapeHandle":
    int rank
    int64_t dims[MAX_RANK]

cdef struct Inference "TF_ShapeInferenceContext":
    const Call* call
    # First, for each output, the index here of its shape, or 0 if that is unknown. Then the shapes,
    # each a rank and its dimensions. All are int64_t.
    Vector outputs

ctypedef public void (*ShapeFunction)(Inference* context, TF_Status* status) noexcept nogil

# These report failure to call.status, which must not be NULL.
cdef extern nogil:
    # Runs the op's shape function. clear_inference must follow, after a failure too.
    void infer_output_shapes "tfbuf_infer_output_shapes"(
        Inference* context, const Call* call
    ) noexcept
    void check_output_shapes "tfbuf_check_output_shapes"(const Inference* context) noexcept
    void clear_inference "tfbuf_clear_inference"(Inference* context) noexcept
