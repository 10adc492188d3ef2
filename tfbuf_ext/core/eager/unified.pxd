from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.eager.unified_types cimport Execution, Symbol
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern nogil:
    void release_execution "tfbuf_release_execution"(Execution* execution) noexcept
    # Both clear the status, and refuse a context that is NULL or has ended.
    int check_execution "tfbuf_check_execution"(
        const Execution* execution, TF_Status* status
    ) noexcept
    int check_tracing "tfbuf_check_tracing"(const Execution* execution, TF_Status* status) noexcept
    # NULL on failure, and for the -1 of a call that has failed.
    Symbol* new_symbol "tfbuf_new_symbol"(
        Execution* execution, int value, TF_Status* status
    ) noexcept
    # The graph's values for the symbols, for free() to release, or NULL.
    int* values_of "tfbuf_values_of_symbols"(
        const Execution* execution, Symbol* const* symbols, int count, TF_Status* status
    ) noexcept

    Handle* TF_AbstractTensorGetEagerTensor(Symbol* tensor, TF_Status* status) noexcept
    void TF_DeleteAbstractTensor(Symbol* tensor) noexcept
