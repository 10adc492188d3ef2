from tfbuf_ext.core.status cimport TF_Status

cdef enum:
    NEEDS_TFBUF = 1
    NEEDS_TENSORFLOW = 2

cdef extern nogil:
    # Which runtimes a shared library names in DT_NEEDED, as a set of the bits above, or -1.
    int needed_runtimes "tfbuf_needed_runtimes"(const char* path, TF_Status* status) noexcept
