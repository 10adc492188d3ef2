"""TF_LoadLibrary."""

from libc.stdint cimport int64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport free
from libc.string cimport memmove, memset, strchr, strlen, strrchr
from posix.dlfcn cimport RTLD_LOCAL, RTLD_NOW, dlclose, dlerror, dlopen, dlsym
from posix.stat cimport stat, struct_stat

from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.pthread cimport (
    pthread_atfork, pthread_mutex_lock, pthread_mutex_t, pthread_mutex_unlock, pthread_once,
    pthread_once_t
)
from tfbuf_ext.core.base.status cimport (
    BAD_VALUE, check_given, clear_status, fail, keep_first_failure, new_zeroed, prefix_failure
)
from tfbuf_ext.core.base.types cimport TF_FAILED_PRECONDITION, TF_NOT_FOUND, TF_OK
from tfbuf_ext.core.ops.staging cimport (
    current_stage, discard_staged_ops, publish_staged_ops, set_current_stage, unstaged_registrations
)
from tfbuf_ext.core.plugins.kernel_builder cimport delete_kernels, publish_kernels
from tfbuf_ext.core.plugins.plugin_files cimport check_binding, refuse_build, search_library_path

cdef extern from "<limits.h>":
    enum:
        PATH_MAX

cdef extern from "<dlfcn.h>" nogil:
    ctypedef struct Dl_info:
        pass
    enum:
        RTLD_DI_LINKMAP, RTLD_DL_LINKMAP, RTLD_NOLOAD
    int dladdr1(const void* address, Dl_info* info, void** extra, int request) noexcept
    int dlinfo(void* handle, int request, void* result) noexcept

ctypedef void (*InitKernel)() noexcept nogil

cdef Library* loaded
# Held through a whole load. A plugin's code runs under it, so `fork` must not wait for it.
cdef pthread_mutex_t load_lock
cdef pthread_once_t fork_handler_once
# `fork` does wait for this one, so that a child sees all of a plugin or none.
cdef pthread_mutex_t publishing_lock


cdef void abandon_loads() noexcept nogil:
    """In a forked child, which lacks any other thread that was loading a plugin."""
    cdef Library* library = loaded
    if current_stage() != NULL:
        return
    memset(&load_lock, 0, sizeof(load_lock))
    while library != NULL:
        library.is_abandoned = library.progress != LOAD_FINISHED
        library = library.next


cdef void register_fork_handler() noexcept nogil:
    pthread_atfork(NULL, NULL, abandon_loads)


cdef struct_stat facts_of(const char* path) noexcept nogil:
    """All zero if there is no such file."""
    cdef struct_stat facts
    if stat(path, &facts) != 0:
        memset(&facts, 0, sizeof(facts))
    return facts


cdef inline bint same_file(FileId first, FileId second) noexcept nogil:
    return first.device == second.device and first.inode == second.inode


cdef inline uint64_t thread_tally() noexcept nogil:
    """A number that grows by one with each thread of the process."""
    return facts_of("/proc/self/task").st_nlink


cdef void* handle_in_memory(const char* path) noexcept nogil:
    """The handle that dlopen would give without loading anything, or NULL. It is not kept open."""
    cdef void* handle = dlopen(path, RTLD_NOW | RTLD_NOLOAD)
    if handle != NULL:
        dlclose(handle)
    return handle


cdef InitKernel own_init_kernel(void* handle) noexcept nogil:
    """dlsym also finds the TF_InitKernel of another plugin that this one is linked against."""
    cdef void* found = dlsym(handle, "TF_InitKernel")
    cdef void* plugin = NULL
    cdef void* definer = NULL
    cdef Dl_info info
    if found == NULL:
        return NULL
    dlinfo(handle, RTLD_DI_LINKMAP, &plugin)
    dladdr1(found, &info, &definer, RTLD_DL_LINKMAP)
    return <InitKernel>(found if definer == plugin else NULL)


cdef void run_plugin_code(Library* library, const char* path) noexcept nogil:
    """Its constructors, and then its TF_InitKernel."""
    cdef Stage* stage = &library.stage
    # If something else loaded it first, its constructors ran unobserved.
    cdef bint was_loaded = handle_in_memory(path) != NULL
    cdef int64_t unstaged = unstaged_registrations()
    library.handle = dlopen(path, RTLD_NOW | RTLD_LOCAL)
    if library.handle == NULL:
        fail(&stage.failure, TF_NOT_FOUND, "%s", dlerror())
        return
    if stage.registrations == 0:
        library.progress = LOAD_INITIALISING
    cdef InitKernel init = own_init_kernel(library.handle)
    if init != NULL:
        init()
    if unstaged_registrations() != unstaged:
        stage.is_referred_to = True  # a thread of the plugin's may have published its kernels
    elif stage.registrations == 0 and not was_loaded:
        refuse_build("registered no op or kernel with this runtime", &stage.failure)


cdef void forget(Library* library) noexcept nogil:
    cdef Library** slot = &loaded
    while slot[0] != library:
        slot = &slot[0].next
    slot[0] = library.next
    clear_status(&library.stage.failure)
    free(library)


cdef void unload(Library* library, const char* path) noexcept nogil:
    """For a refused plugin. If it has to stay in memory, its record stays to refuse it again."""
    if library.stage.is_referred_to:
        return
    delete_kernels(&library.stage.kernels)
    discard_staged_ops(&library.stage)
    if library.handle != NULL:
        dlclose(library.handle)
        library.handle = dlopen(path, RTLD_NOW | RTLD_NOLOAD)
    if library.handle == NULL:
        forget(library)


cdef Library* load_afresh(const char* path, FileId file, TF_Status* status) noexcept nogil:
    global loaded
    cdef Library* library = <Library*>new_zeroed(sizeof(Library), status)
    if library == NULL:
        return NULL
    cdef Stage* stage = &library.stage
    cdef Stage* outer = current_stage()
    cdef uint64_t threads = thread_tally()
    library.file = file
    library.next = loaded
    loaded = library
    set_current_stage(stage)
    run_plugin_code(library, path)

    lock(&publishing_lock)
    if stage.failure.code == TF_OK and publish_staged_ops(stage) == 0:
        publish_kernels(&stage.kernels)
    library.progress = LOAD_FINISHED
    unlock(&publishing_lock)
    if stage.failure.code == TF_OK:
        library.ops = stage.ops
    else:
        if library.handle != NULL:
            prefix_failure(&stage.failure, path)
        keep_first_failure(status, &stage.failure)
        stage.is_referred_to |= thread_tally() > threads  # one may be running the plugin's code
        unload(library, path)
        library = NULL
    set_current_stage(outer)
    return library


cdef Library* record_of(const char* path, FileId file) noexcept nogil:
    """That of the library which dlopen would give, or NULL."""
    cdef void* handle = handle_in_memory(path)
    cdef Library* library = NULL if handle == NULL else loaded
    while library != NULL:
        if library.handle == handle or (library.handle == NULL and same_file(library.file, file)):
            break
        library = library.next
    return library


cdef int respell(char* path, TF_Status* status) noexcept nogil:
    """From "folder/name" to "folder/./name"."""
    cdef char* name = strrchr(path, c"/")
    if strlen(path) + 2 >= PATH_MAX:
        return fail(status, BAD_VALUE, "this path has held too many refused plugins: use another")
    memmove(name + 2, name, strlen(name) + 1)
    name[1] = c"."
    return 0


cdef Library* load(char* path, TF_Status* status) noexcept nogil:
    cdef struct_stat facts = facts_of(path)
    cdef FileId file = FileId(facts.st_dev, facts.st_ino)
    cdef Library* library = record_of(path, file)
    # dlopen goes by the path first, so a refused plugin in memory hides its corrected successor.
    while library != NULL and library.stage.failure.code != TF_OK:
        if same_file(library.file, file):
            keep_first_failure(status, &library.stage.failure)
            return NULL
        if respell(path, status) < 0:
            return NULL
        library = record_of(path, file)
    if library == NULL or (library.is_abandoned and library.progress == LOAD_INITIALISING):
        return load_afresh(path, file, status)
    if library.is_abandoned:
        fail(
            status, TF_FAILED_PRECONDITION,
            "%s: the process forked while another thread ran this plugin's constructors, which "
            "cannot run again. Finish loading it before the fork", path
        )
        return NULL
    return library


cdef Library* TF_LoadLibrary(const char* path, TF_Status* status) noexcept nogil:
    cdef char found[PATH_MAX]
    clear_status(status)
    if check_given(path, "the path", status) < 0:
        return NULL
    if strchr(path, c"/") == NULL:
        if search_library_path(path, found, status) < 0 or check_binding(found, status) < 0:
            return NULL
    elif check_binding(path, status) < 0:
        return NULL
    else:
        snprintf(found, PATH_MAX, "%s", path)
    # A plugin may load another, and this thread then holds the lock already.
    cdef bint is_outermost = current_stage() == NULL
    if is_outermost:
        pthread_once(&fork_handler_once, register_fork_handler)
        pthread_mutex_lock(&load_lock)
    cdef Library* library = load(found, status)
    if is_outermost:
        pthread_mutex_unlock(&load_lock)
    return library


cdef public void TF_DeleteLibraryHandle(Library* library) noexcept nogil:
    pass
