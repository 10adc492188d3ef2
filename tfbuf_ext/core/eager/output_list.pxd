from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.vector cimport Vector
from tfbuf_ext.core.eager.unified_types cimport Symbol

cdef struct OutputList "TF_OutputList":
    Vector tensors  # Symbol*, borrowed

cdef extern nogil:
    void TF_OutputListSetNumOutputs(OutputList* outputs, int count, TF_Status* status) noexcept
    int TF_OutputListNumOutputs(OutputList* outputs) noexcept


cdef inline Symbol** tensors_of(const OutputList* outputs) noexcept nogil:
    return <Symbol**>outputs.tensors.data
