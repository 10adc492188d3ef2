from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.types cimport TF_TString

cdef extern nogil:
    # TF_StringCopy with a status. On failure the string stays as it was.
    int assign_string "tfbuf_assign_string"(
        TF_TString* string, const char* text, size_t size, TF_Status* status
    ) noexcept

    const char* TF_StringGetDataPointer(const TF_TString* string) noexcept
    size_t TF_StringGetSize(const TF_TString* string) noexcept
    void TF_StringDealloc(TF_TString* string) noexcept
