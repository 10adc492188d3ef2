from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.tensor.foreign_library cimport Foreign
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern from "tfbuf/foreign.h":
    enum:
        TFBUF_FOREIGN_NO_COPY, TFBUF_FOREIGN_READ_ONLY

# A copy that TFBUF_FOREIGN_NO_COPY forbids fails with COPY_FORBIDDEN.
cdef enum:
    COPY_FORBIDDEN = 9  # TF_FAILED_PRECONDITION

cdef extern nogil:
    # Refuses what the library could not hold, or would abort on.
    int check_exportable "tfbuf_check_exportable"(
        const Foreign* foreign, const Handle* handle, TF_Status* status
    ) noexcept
    # Whether the library would copy a compact handle because of its address.
    bint is_misaligned "tfbuf_is_misaligned"(const Handle* handle) noexcept
    # Refuses NULL, and a struct of ours.
    int check_foreign_tensor "tfbuf_check_foreign_tensor"(
        const Foreign* foreign, const void* tensor, TF_Status* status
    ) noexcept

    # TFBUF_HandleToForeign, TFBUF_HandleFromForeign and TFBUF_HandleTakeForeign, with a status.
    void* to_foreign "tfbuf_to_foreign"(
        const Foreign* foreign, Handle* handle, int flags, TF_Status* status
    ) noexcept
    Handle* from_foreign "tfbuf_from_foreign"(
        const Foreign* foreign, const void* tensor, int flags, TF_Status* status
    ) noexcept
    Handle* take_foreign "tfbuf_take_foreign"(
        const Foreign* foreign, void* tensor, int flags, TF_Status* status
    ) noexcept
