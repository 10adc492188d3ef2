from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern nogil:
    # Takes a reference to the compact `handle`. Returns the `arg` for end_loan, or NULL.
    void* start_loan "tfbuf_start_loan"(Handle* handle, bint readonly, TF_Status* status) noexcept
    # A TFBUF_Deallocator.
    void end_loan "tfbuf_end_loan"(void* data, size_t length, void* arg) noexcept
    # A reference to the handle whose loan holds these bytes, or NULL. A writable loan is found only
    # by its first byte.
    Handle* find_lender "tfbuf_find_lender"(
        const void* data, size_t nbytes, bint* readonly
    ) noexcept
