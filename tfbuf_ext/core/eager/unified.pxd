from libc.stdint cimport int64_t, uint64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.eager.context cimport Context
from tfbuf_ext.core.graph.function_writer cimport Tracer
from tfbuf_ext.core.tensor.handle cimport Handle

# Its ops and symbols hold references, so that using one late is an error and not a crash.
cdef struct Execution "TF_ExecutionContext":
    int64_t references
    Context* eager  # or NULL when tracing
    Tracer tracer
    const char* name
    bint is_deleted

# An eager abstract tensor is a Handle, which begins with a tag too.
cdef struct Symbol "TF_AbstractTensor":
    uint64_t tag
    Execution* execution
    int value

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
    # The tracer's numbers for the symbols, for free() to release, or NULL.
    int* values_of "tfbuf_values_of_symbols"(
        const Execution* execution, Symbol* const* symbols, int count, TF_Status* status
    ) noexcept

    Handle* TF_AbstractTensorGetEagerTensor(Symbol* tensor, TF_Status* status) noexcept
    void TF_DeleteAbstractTensor(Symbol* tensor) noexcept
