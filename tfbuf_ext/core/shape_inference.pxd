from libc.stdint cimport int64_t

from tfbuf_ext.core.op cimport Call
from tfbuf_ext.core.status cimport TF_Status
from tfbuf_ext.core.types cimport MAX_RANK

# -1 stands for a rank or a dimension that is unknown.
cdef struct Shape "TF_ShapeHandle":
    int rank
    int64_t dims[MAX_RANK]

cdef struct Inference "TF_ShapeInferenceContext":
    const Call* call
    Shape* outputs

ctypedef public void (*ShapeFunction)(Inference* context, TF_Status* status) noexcept nogil

# Both report failure to call.status, which must not be NULL.
cdef extern nogil:
    # Runs the op's shape function. The result is for free(), after a failure too.
    Shape* infer_output_shapes "tfbuf_infer_output_shapes"(const Call* call) noexcept
    void check_output_shapes "tfbuf_check_output_shapes"(
        const Call* call, const Shape* expected
    ) noexcept
