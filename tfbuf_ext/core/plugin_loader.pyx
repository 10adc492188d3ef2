"""TF_LoadLibrary."""

from libc.stdio cimport snprintf
from libc.stdlib cimport free
from libc.string cimport strchr
from posix.dlfcn cimport RTLD_LOCAL, RTLD_NOW, dlclose, dlerror, dlopen, dlsym
from posix.unistd cimport F_OK, access

from tfbuf_ext.core.elf cimport NEEDS_TFBUF, needed_runtimes
from tfbuf_ext.core.pthread cimport pthread_mutex_lock, pthread_mutex_t, pthread_mutex_unlock
from tfbuf_ext.core.status cimport (
    CAUSE_MISSING_FILE, check_given, clear_status, fail, keep_first_failure, move_status,
    new_zeroed, prefix_failure
)
from tfbuf_ext.core.types cimport TF_FAILED_PRECONDITION, TF_NOT_FOUND, TF_OK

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

cdef extern from *:
    """
    static __thread void* thread_load;
    """
    void* thread_load  # the Library that this thread is loading

ctypedef void (*InitKernel)() noexcept nogil

cdef Library* loaded
cdef pthread_mutex_t load_lock


cdef void note_registration(const OpDef* op, TF_Status* outcome, TF_Status* status) noexcept nogil:
    cdef Library* library = <Library*>thread_load
    cdef PluginOp* entry
    if library != NULL:
        library.registrations += 1
        keep_first_failure(&library.failure, outcome)
    if library != NULL and op != NULL:
        entry = <PluginOp*>new_zeroed(sizeof(PluginOp), &library.failure)
        if entry != NULL:
            entry[0] = PluginOp(library.ops, op)
            library.ops = entry
    move_status(status, outcome)


cdef bint is_drop_in() noexcept nogil:
    """The two libraries are links of the same objects, and differ in their version tags."""
    cdef Dl_info info
    dladdr(&load_lock, &info)
    cdef void* runtime = dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD)
    if runtime == NULL:
        return False
    cdef bint result = dlvsym(runtime, "TF_LoadLibrary", "tensorflow") != NULL
    dlclose(runtime)
    return result


cdef int refuse(const char* problem, TF_Status* status) noexcept nogil:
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
        refuse("is linked against libtfbuf.so, but this is the TensorFlow drop-in", status)
    elif runtimes == NEEDS_TFBUF:
        return 0
    elif runtimes == 0:
        refuse("is not linked against libtfbuf.so", status)
    else:
        refuse("is linked against TensorFlow, but this is libtfbuf.so", status)
    return prefix_failure(status, path)


cdef int search(const char* name, char* path, TF_Status* status) noexcept nogil:
    """Finds a bare file name in the directories of the program's library path."""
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


cdef void initialise(Library* library, const char* path, bint was_loaded) noexcept nogil:
    cdef InitKernel init = <InitKernel>dlsym(library.handle, "TF_InitKernel")
    if init != NULL:
        init()
    # If something else loaded it first, its constructors ran unobserved.
    if library.registrations == 0 and not was_loaded:
        refuse("registered no op or kernel with this runtime", &library.failure)
    if library.failure.code != TF_OK:
        prefix_failure(&library.failure, path)


cdef Library* load(const char* path, TF_Status* status) noexcept nogil:
    global loaded, thread_load
    cdef void* present = dlopen(path, RTLD_NOW | RTLD_NOLOAD)
    cdef Library* library = loaded
    while library != NULL and library.handle != present:
        library = library.next
    if library != NULL:
        return library
    library = <Library*>new_zeroed(sizeof(Library), status)
    if library == NULL:
        return NULL
    thread_load = library
    library.handle = dlopen(path, RTLD_NOW | RTLD_LOCAL)
    if library.handle == NULL:
        fail(status, TF_NOT_FOUND, "%s", dlerror())
        free(library)
        return NULL
    library.next = loaded
    loaded = library
    initialise(library, path, present != NULL)
    return library


cdef Library* TF_LoadLibrary(const char* path, TF_Status* status) noexcept nogil:
    global thread_load
    cdef char found[PATH_MAX]
    clear_status(status)
    if check_given(path, "the path", status) < 0:
        return NULL
    if strchr(path, c"/") == NULL:
        if search(path, found, status) < 0:
            return NULL
        path = found
    if check_binding(path, status) < 0:
        return NULL
    # A plugin may load another, and this thread then holds the lock already.
    cdef void* outer = thread_load
    if outer == NULL:
        pthread_mutex_lock(&load_lock)
    cdef Library* library = load(path, status)
    thread_load = outer
    if outer == NULL:
        pthread_mutex_unlock(&load_lock)
    if library != NULL and library.failure.code != TF_OK:
        keep_first_failure(status, &library.failure)
        return NULL
    return library


cdef public void TF_DeleteLibraryHandle(Library* library) noexcept nogil:
    pass
