from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.runtime.function_table cimport Entry, Library
from tfbuf_ext.core.runtime.program cimport Program

cdef extern nogil:
    # The entry's program, borrowed, which this makes if need be, or NULL. The caller holds the
    # library's lock. `depth` counts the functions that wait for this one.
    Program* compile_entry "tfbuf_compile_entry"(
        Library* library, Entry* entry, int depth, TF_Status* status
    ) noexcept
