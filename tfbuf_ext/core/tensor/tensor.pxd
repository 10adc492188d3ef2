from libc.stdint cimport uint64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.tensor.handle cimport Handle

# A slot for one compact host handle. Calls that change a tensor put another handle in the slot,
# so that whoever shares the old one sees no change.
cdef struct TF_Tensor "TF_Tensor":
    uint64_t tag
    Handle* view

cdef extern nogil:
    # Consumes `view`, on failure too. A NULL view gives NULL, and leaves the status alone.
    TF_Tensor* tensor_over "tfbuf_tensor_over"(Handle* view, TF_Status* status) noexcept
    # For a pointer from a C caller: refuses NULL, and what is not ours.
    int check_tensor "tfbuf_check_tensor"(const TF_Tensor* tensor, TF_Status* status) noexcept

    void TF_DeleteTensor(TF_Tensor* tensor) noexcept
