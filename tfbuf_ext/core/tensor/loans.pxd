from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern nogil:
    # Takes a reference to the compact `handle`. Returns the `arg` for end_loan, or NULL.
    void* start_loan "tfbuf_start_loan"(Handle* handle, bint readonly, TF_Status* status) noexcept
    # Records the borrowed tensor that the library made over a loan.
    void name_borrower "tfbuf_name_borrower"(void* loan, const void* tensor) noexcept
    # A TFBUF_Deallocator.
    void end_loan "tfbuf_end_loan"(void* data, size_t length, void* arg) noexcept
    # A reference to the lent handle that keeps these bytes of the borrowed `tensor` alive, or NULL.
    # It sets `readonly` either way. A writable loan is found only by its first byte.
    Handle* find_lender "tfbuf_find_lender"(
        const void* tensor, const void* data, size_t nbytes, bint* readonly
    ) noexcept
