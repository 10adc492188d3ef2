from tfbuf_ext.core.ops.op cimport Call

cdef extern nogil:
    # The kernel of every op that a plugin defines. In a plan, an output that the plugin did not set
    # stays NULL.
    int run_plugin "tfbuf_run_plugin"(Call* call) noexcept
