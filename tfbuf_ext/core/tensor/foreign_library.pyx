"""Finding the tensor calls of another library with TensorFlow's C ABI."""

from libc.stdlib cimport free
from libc.string cimport memset
from posix.dlfcn cimport RTLD_LAZY, RTLD_LOCAL, RTLD_NOW, dlclose, dlerror, dlopen, dlsym

from tfbuf_ext.core.base.status cimport (
    BAD_VALUE, CAUSE_MISSING_FILE, check_given, fail, new_zeroed
)
from tfbuf_ext.core.base.types cimport TF_NOT_FOUND

cdef extern from "<dlfcn.h>" nogil:
    ctypedef struct Dl_info:
        const char* dli_fname
    enum:
        RTLD_NOLOAD, RTLD_NODELETE
    int dladdr(const void* address, Dl_info* info) noexcept


cdef inline bint find(void* library, const char* name, void* slot) noexcept nogil:
    (<void**>slot)[0] = dlsym(library, name)
    return (<void**>slot)[0] != NULL


cdef int require(void* library, const char* name, void* slot, TF_Status* status) noexcept nogil:
    if find(library, name, slot):
        return 0
    return fail(status, BAD_VALUE, "the library lacks TensorFlow's C ABI: it has no %s", name)


cdef void* file_of(const void* function) noexcept nogil:
    """Opens the library that holds `function`, for good. NULL if that is the program itself."""
    cdef Dl_info info
    if dladdr(function, &info) == 0:
        return NULL
    return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)


cdef void drop_unless_in(void* home, void* slot) noexcept nogil:
    """Forgets a function of another file than `home`: a library may link tfbuf, and not be it."""
    cdef void* function = (<void**>slot)[0]
    if function != NULL and file_of(function) != home:
        (<void**>slot)[0] = NULL


cdef int bind_foreign(void* library, Foreign* foreign, TF_Status* status) noexcept nogil:
    memset(foreign, 0, sizeof(Foreign))
    if check_given(library, "the library", status) < 0:
        return -1
    if require(library, "TF_NewTensor", &foreign.new_tensor, status) < 0:
        return -1
    # The other calls must be those of the same runtime, whatever else `library` links.
    cdef void* home = file_of(<void*>foreign.new_tensor)
    if home != NULL:
        library = home
    if (
        require(library, "TF_DeleteTensor", &foreign.delete_tensor, status) < 0
        or require(library, "TF_TensorType", &foreign.dtype_of, status) < 0
        or require(library, "TF_NumDims", &foreign.rank_of, status) < 0
        or require(library, "TF_Dim", &foreign.dim_of, status) < 0
        or require(library, "TF_TensorByteSize", &foreign.length_of, status) < 0
        or require(library, "TF_TensorData", &foreign.data_of, status) < 0
    ):
        return -1
    find(library, "TF_DataTypeSize", &foreign.dtype_size)
    if (
        find(library, "TF_NewStatus", &foreign.new_status)
        and find(library, "TF_DeleteStatus", &foreign.delete_status)
        and find(library, "TF_GetCode", &foreign.code_of)
    ):
        find(library, "TF_TensorBitcastFrom", &foreign.bitcast)
    find(library, "TFBUF_TensorIsReadOnly", &foreign.is_read_only)
    drop_unless_in(home, &foreign.bitcast)
    drop_unless_in(home, &foreign.is_read_only)
    foreign.has_old_strings = dlsym(library, "TF_StringEncode") != NULL
    dlerror()  # which would otherwise report a call that we can do without
    return 0


cdef int open_foreign(const char* path, Foreign* foreign, TF_Status* status) noexcept nogil:
    cdef void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL)
    if library == NULL:
        return fail(status, TF_NOT_FOUND + 256 * CAUSE_MISSING_FILE, "%s", dlerror())
    if bind_foreign(library, foreign, status) < 0:
        dlclose(library)
        return -1
    return 0


cdef public Foreign* TFBUF_OpenForeign(const char* path) noexcept nogil:
    cdef Foreign* foreign = <Foreign*>new_zeroed(sizeof(Foreign), NULL)
    if foreign != NULL and open_foreign(path, foreign, NULL) < 0:
        free(foreign)
        return NULL
    return foreign


cdef public Foreign* TFBUF_NewForeign(void* library) noexcept nogil:
    cdef Foreign* foreign = <Foreign*>new_zeroed(sizeof(Foreign), NULL)
    if foreign != NULL and bind_foreign(library, foreign, NULL) < 0:
        free(foreign)
        return NULL
    return foreign


cdef public void TFBUF_DeleteForeign(Foreign* foreign) noexcept nogil:
    free(foreign)
