from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.op cimport Inference

cdef struct ShapeContext "TF_ShapeInferenceContext":
    Inference inference

ctypedef public void (*PluginShapeFunction)(ShapeContext* context, TF_Status* status) noexcept nogil

cdef extern nogil:
    # The ShapeFunction of an op whose state is a PluginShapeFunction.
    int run_plugin_shape_function "tfbuf_run_plugin_shape_function"(Inference* inference) noexcept
