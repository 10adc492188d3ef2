from tfbuf_ext.core.base.status cimport TF_Status

cdef extern nogil:
    # Finds a bare file name in the directories of the program's library path. `path` has room for
    # PATH_MAX bytes.
    int search_library_path "tfbuf_search_library_path"(
        const char* name, char* path, TF_Status* status
    ) noexcept
    # Refuses a file that is no shared library for this runtime. None of its code runs.
    int check_binding "tfbuf_check_binding"(const char* path, TF_Status* status) noexcept
    # Fails with "the plugin PROBLEM", and the flags to build it with.
    int refuse_build "tfbuf_refuse_build"(const char* problem, TF_Status* status) noexcept
