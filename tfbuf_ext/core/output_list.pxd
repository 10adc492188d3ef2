from tfbuf_ext.core.status cimport TF_Status
from tfbuf_ext.core.unified cimport Symbol
from tfbuf_ext.core.vector cimport Vector

cdef struct OutputList "TF_OutputList":
    Vector tensors  # Symbol*, borrowed

cdef extern nogil:
    void TF_OutputListSetNumOutputs(OutputList* outputs, int count, TF_Status* status) noexcept
    int TF_OutputListNumOutputs(OutputList* outputs) noexcept


cdef inline Symbol** tensors_of(const OutputList* outputs) noexcept nogil:
    return <Symbol**>outputs.tensors.data
