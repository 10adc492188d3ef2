"""Finding a plugin's file, and checking which runtime it was linked against."""

from libc.stdio cimport snprintf
from libc.stdlib cimport free
from libc.string cimport memset, strchr, strcspn, strlen, strncmp, strrchr
from posix.dlfcn cimport RTLD_NOW, dlclose, dlopen
from posix.unistd cimport F_OK, access

from tfbuf_ext.core.base.status cimport (
    CAUSE_MISSING_FILE, clear_status, fail, init_status, new_zeroed, prefix_failure
)
from tfbuf_ext.core.base.types cimport TF_FAILED_PRECONDITION, TF_NOT_FOUND
from tfbuf_ext.core.base.vector cimport Vector, clear_vector
from tfbuf_ext.core.files.elf cimport Needs, read_needs

cdef extern from "<limits.h>":
    enum:
        PATH_MAX

cdef extern from "<link.h>":
    struct link_map:
        char* l_name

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
        RTLD_DI_LINKMAP, RTLD_DI_SERINFO, RTLD_DI_SERINFOSIZE, RTLD_NOLOAD
    int dladdr(const void* address, Dl_info* info) noexcept
    int dlinfo(void* handle, int request, void* result) noexcept
    void* dlvsym(void* handle, const char* name, const char* version) noexcept

cdef enum:
    NEEDS_TFBUF = 1
    NEEDS_TENSORFLOW = 2
    # How far to look for a runtime through the libraries that a plugin needs, and theirs.
    MAX_LINK_DEPTH = 3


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


cdef inline bint starts_with(const char* text, const char* start) noexcept nogil:
    return strncmp(text, start, strlen(start)) == 0


cdef inline bint holds(const Vector* texts, const char* text) noexcept nogil:
    return texts.size > 0 and text < texts.data + texts.size


cdef bint find_on_run_path(
    const char* name, const char* needer, const Vector* run_paths, char* path
) noexcept nogil:
    cdef const char* folder = run_paths.data
    cdef int origin_length, length, skipped
    while holds(run_paths, folder):
        length = strcspn(folder, ":")
        skipped = 0
        if starts_with(folder, "$ORIGIN") or starts_with(folder, "${ORIGIN}"):
            skipped = strlen("${ORIGIN}") if folder[1] == c"{" else strlen("$ORIGIN")
        origin_length = 0 if skipped == 0 else strrchr(needer, c"/") - needer
        snprintf(
            path, PATH_MAX, "%.*s%.*s/%s", origin_length, needer, length - skipped,
            folder + skipped, name
        )
        if access(path, F_OK) == 0:
            return True
        folder += length + 1
    return False


cdef bint find_in_memory(const char* name, char* path) noexcept nogil:
    cdef void* handle = dlopen(name, RTLD_NOW | RTLD_NOLOAD)
    cdef link_map* library
    if handle == NULL:
        return False
    cdef bint is_found = dlinfo(handle, RTLD_DI_LINKMAP, &library) == 0
    if is_found:
        snprintf(path, PATH_MAX, "%s", library.l_name)
    dlclose(handle)
    return is_found and strchr(path, c"/") != NULL


cdef int runtimes_through(
    const char* name, const char* needer, const Needs* needs, int depth
) noexcept nogil:
    """Those of one library that `needer` needs. None if that cannot be read: dlopen will say so."""
    cdef char path[PATH_MAX]
    cdef TF_Status ignored
    cdef int runtimes = 0
    init_status(&ignored)
    if strchr(name, c"/") != NULL:
        runtimes = needed_runtimes(name, depth, &ignored)
    elif (
        find_on_run_path(name, needer, &needs.run_paths, path)
        or search_library_path(name, path, &ignored) == 0
        or find_in_memory(name, path)
    ):
        runtimes = needed_runtimes(path, depth, &ignored)
    clear_status(&ignored)
    return max(runtimes, 0)


cdef int runtimes_named(const Vector* libraries) noexcept nogil:
    cdef const char* name = libraries.data
    cdef int runtimes = 0
    while holds(libraries, name):
        if starts_with(name, "libtfbuf.so"):
            runtimes |= NEEDS_TFBUF
        elif starts_with(name, "libtensorflow") and not starts_with(name, "libtensorflowlite"):
            runtimes |= NEEDS_TENSORFLOW
        name += strlen(name) + 1
    return runtimes


cdef int needed_runtimes(const char* path, int depth, TF_Status* status) noexcept nogil:
    """A set of the NEEDS_ bits, or -1.

    A plugin that calls the runtime only through another library may not name it, since linkers
    drop what is not used directly.
    """
    cdef Needs needs
    memset(&needs, 0, sizeof(needs))
    cdef int runtimes = read_needs(path, &needs, status)
    cdef const char* name = needs.libraries.data
    if runtimes == 0:
        runtimes = runtimes_named(&needs.libraries)
    if runtimes == 0 and depth < MAX_LINK_DEPTH:
        while holds(&needs.libraries, name):
            runtimes |= runtimes_through(name, path, &needs, depth + 1)
            name += strlen(name) + 1
    clear_vector(&needs.libraries)
    clear_vector(&needs.run_paths)
    return runtimes


cdef int check_binding(const char* path, TF_Status* status) noexcept nogil:
    cdef int runtimes = needed_runtimes(path, 0, status)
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
