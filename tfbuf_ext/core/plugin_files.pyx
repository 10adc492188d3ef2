"""Finding a plugin's file, and checking which runtime it was linked against."""

from libc.stdio cimport snprintf
from libc.stdlib cimport free
from posix.dlfcn cimport RTLD_NOW, dlclose, dlopen
from posix.unistd cimport F_OK, access

from tfbuf_ext.core.elf cimport NEEDS_TFBUF, needed_runtimes
from tfbuf_ext.core.status cimport CAUSE_MISSING_FILE, fail, new_zeroed, prefix_failure
from tfbuf_ext.core.types cimport TF_FAILED_PRECONDITION, TF_NOT_FOUND

cdef extern from "<limits.h>":
    enum:
        PATH_MAX

cdef extern from "<dlfcn.h>" nogil:
    ctypedef struct Dl_info:
        const char* dli_fname
    ctypedef struct Dl_serpath:
        char* dls_name
    ctypedef struct Dl_serinfo:
        size_t dls_size
        unsigned int dls_cnt
        Dl_serpath* dls_serpath
    enum:
        RTLD_DI_SERINFO, RTLD_DI_SERINFOSIZE, RTLD_NOLOAD
    int dladdr(const void* address, Dl_info* info) noexcept
    int dlinfo(void* handle, int request, void* result) noexcept
    void* dlvsym(void* handle, const char* name, const char* version) noexcept


cdef bint is_drop_in() noexcept nogil:
    """The two libraries are links of the same objects, and differ in their version tags."""
    cdef Dl_info info
    dladdr(<void*>check_binding, &info)
    cdef void* runtime = dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD)
    if runtime == NULL:
        return False
    cdef bint result = dlvsym(runtime, "TF_LoadLibrary", "tensorflow") != NULL
    dlclose(runtime)
    return result


cdef int refuse_build(const char* problem, TF_Status* status) noexcept nogil:
    cdef const char* option = ""
    if is_drop_in():
        option = " --tensorflow"
    return fail(
        status, TF_FAILED_PRECONDITION,
        "the plugin %s. Build it with the flags from `tfbuf config%s --cflags --libs`", problem,
        option
    )


cdef int check_binding(const char* path, TF_Status* status) noexcept nogil:
    cdef int runtimes = needed_runtimes(path, status)
    if runtimes < 0:
        return -1
    if is_drop_in():
        # One that names no runtime binds to the program's, which is this one.
        if not runtimes & NEEDS_TFBUF:
            return 0
        refuse_build("is linked against libtfbuf.so, but this is the TensorFlow drop-in", status)
    elif runtimes == NEEDS_TFBUF:
        return 0
    elif runtimes == 0:
        refuse_build("is not linked against libtfbuf.so", status)
    else:
        refuse_build("is linked against TensorFlow, but this is libtfbuf.so", status)
    return prefix_failure(status, path)


cdef int search_library_path(const char* name, char* path, TF_Status* status) noexcept nogil:
    cdef void* program = dlopen(NULL, RTLD_NOW)
    cdef Dl_serinfo size
    cdef Dl_serinfo* directories = NULL
    cdef bint is_found = False
    cdef unsigned int index
    if dlinfo(program, RTLD_DI_SERINFOSIZE, &size) == 0:
        directories = <Dl_serinfo*>new_zeroed(max(size.dls_size, sizeof(size)), NULL)
    if directories != NULL:
        directories[0] = size
        if dlinfo(program, RTLD_DI_SERINFO, directories) != 0:
            size.dls_cnt = 0
        for index in range(size.dls_cnt):
            snprintf(path, PATH_MAX, "%s/%s", directories.dls_serpath[index].dls_name, name)
            is_found = access(path, F_OK) == 0
            if is_found:
                break
    free(directories)
    dlclose(program)
    if is_found:
        return 0
    return fail(
        status, TF_NOT_FOUND + 256 * CAUSE_MISSING_FILE,
        "%s is not on the library path; for the current directory, write ./%s", name, name
    )
