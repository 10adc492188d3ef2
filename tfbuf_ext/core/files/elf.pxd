from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.vector cimport Vector

# What a shared library asks of the loader. Each vector holds texts, with a NUL after each.
cdef struct Needs:
    Vector libraries  # DT_NEEDED
    Vector run_paths  # DT_RUNPATH or DT_RPATH: folders, with colons between

cdef extern nogil:
    # Fills in `needs`, which must start as all zero. Clear its vectors, after a failure too.
    int read_needs "tfbuf_read_needs"(const char* path, Needs* needs, TF_Status* status) noexcept
