from libc.stdint cimport int64_t

from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum Refold:
    REFOLD_SUM, REFOLD_MEAN, REFOLD_PROD

cdef extern nogil:
    # The index of the first that partial results out of range could explain, or the count.
    int64_t first_lost_result "tfbuf_first_lost_result"(Refold kind, const Handle* output) noexcept
    # `output` is compact, and holds the reduction of `source` over the axes marked in `reduced`.
    # `log_sizes` holds the same reduction by FOLD_LOG_SIZE, or is NULL.
    void refold_lost_results "tfbuf_refold_lost_results"(
        Refold kind, const Handle* source, const char* reduced, const Handle* log_sizes,
        Handle* output
    ) noexcept
