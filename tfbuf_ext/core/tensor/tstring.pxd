from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.types cimport TF_TString

cdef extern nogil:
    # TF_StringCopy with a status. On failure the string stays as it was.
    int assign_string "tfbuf_assign_string"(
        TF_TString* string, const char* text, size_t size, TF_Status* status
    ) noexcept

    # The dtype's ElementSteps.
    void construct_strings "tfbuf_construct_strings"(void* elements, size_t count) noexcept
    int copy_string "tfbuf_copy_string"(
        void* target, const void* source, TF_Status* status
    ) noexcept
    void destroy_strings "tfbuf_destroy_strings"(void* elements, size_t count) noexcept

    const char* TF_StringGetDataPointer(const TF_TString* string) noexcept
    size_t TF_StringGetSize(const TF_TString* string) noexcept
    void TF_StringDealloc(TF_TString* string) noexcept
