from libc.stdint cimport int64_t

from tfbuf_ext.core.handle cimport Handle
from tfbuf_ext.kernels.element_loops cimport ElementLoop

# The elements that a thread takes at a time: a few microseconds of work.
cdef enum:
    CHEAP_GRAIN = 16384
    COSTLY_GRAIN = 4096

cdef extern nogil:
    # Fills `out` from inputs that broadcast to its shape. All may have any layout, but an input
    # that overlaps `out` must be the same view. Returns non-zero if the loop ever did.
    int traverse "tfbuf_traverse"(
        ElementLoop loop, Handle** inputs, int input_count, Handle* out, int64_t grain
    ) noexcept
