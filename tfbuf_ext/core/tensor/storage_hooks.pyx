"""The home of the hooks on storages."""

cdef extern from *:
    """
    void* tfbuf_current_deferrer;
    void* tfbuf_current_tracker;
    """
