from libc.stdint cimport uint64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.tensor.copy cimport CopyAxis

cdef extern nogil:
    # The axes' source steps must be 0. A string's zero is empty.
    int fill_with_zeros "tfbuf_fill_with_zeros"(
        char* target, const CopyAxis* axes, int count, int dtype, TF_Status* status
    ) noexcept
    void register_filling_ops "tfbuf_register_filling_ops"() noexcept
    # For a dtype that OnesLike takes. Of a complex number, these are the bits of the real part.
    uint64_t bits_of_one "tfbuf_bits_of_one"(int dtype) noexcept
