from tfbuf_ext.core.handle cimport Handle

cdef enum Refold:
    REFOLD_SUM, REFOLD_MEAN, REFOLD_PROD

cdef extern nogil:
    # `output` is compact, and holds the reduction of `source` over the axes marked in `reduced`.
    void refold_lost_results "tfbuf_refold_lost_results"(
        Refold kind, const Handle* source, const char* reduced, Handle* output
    ) noexcept
