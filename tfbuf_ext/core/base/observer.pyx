"""The home of the one observer."""

cdef extern from *:
    "void* tfbuf_current_observer;"
