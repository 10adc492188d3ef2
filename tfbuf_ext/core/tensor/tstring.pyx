"""TF_TString. Large strings use libc's allocator, since clients' inline code frees them too."""

from libc.stdint cimport SIZE_MAX, uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memmove, memset

from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, out_of_memory
from tfbuf_ext.core.base.types cimport (
    TF_TSTR_LARGE, TF_TSTR_OFFSET, TF_TSTR_SMALL, TF_TSTR_TYPE_MASK, TF_TSTR_VIEW,
    TF_TString_SmallCapacity, TF_TString_Type
)


cdef inline bint is_missing(const TF_TString* string) noexcept nogil:
    if string == NULL:
        fail(NULL, BAD_VALUE, "the string is NULL")
    return string == NULL


cdef inline TF_TString_Type kind_of(const TF_TString* string) noexcept nogil:
    return <TF_TString_Type>(string.small_size & TF_TSTR_TYPE_MASK)


cdef int check_text(const char* text, size_t size, TF_Status* status) noexcept nogil:
    if text == NULL and size > 0:
        return fail(status, BAD_VALUE, "the text is NULL, but its size is %zu", size)
    if size > SIZE_MAX >> 2:
        return fail(status, BAD_VALUE, "a string cannot hold %zu bytes", size)
    return 0


cdef inline size_t rounded_capacity(size_t size) noexcept nogil:
    """With its NUL, a large string takes a multiple of 16 bytes."""
    return size | 15


cdef size_t next_capacity(const TF_TString* string, size_t size) noexcept nogil:
    """TensorFlow's rule: grow to fit, and halve once less than half is used."""
    if kind_of(string) != TF_TSTR_LARGE or size > string.large_capacity:
        return rounded_capacity(size)
    if size < string.large_size >> 2 and size < string.large_capacity // 2:
        return rounded_capacity(string.large_capacity // 2)
    return string.large_capacity


cdef int assign_string(
    TF_TString* string, const char* text, size_t size, TF_Status* status
) noexcept nogil:
    if check_text(text, size, status) < 0:
        return -1
    # The text may lie inside the old contents, so they go only once the new ones are complete.
    cdef TF_TString fresh
    cdef size_t capacity
    memset(&fresh, 0, sizeof(TF_TString))
    if size <= TF_TString_SmallCapacity:
        fresh.small_size = <uint8_t>(size << 2)
        if size > 0:
            memcpy(fresh.small_text, text, size)
    else:
        capacity = next_capacity(string, size)
        if kind_of(string) == TF_TSTR_LARGE and capacity == string.large_capacity:
            memmove(string.large_text, text, size)
            string.large_text[size] = 0
            string.large_size = size << 2 | TF_TSTR_LARGE
            return 0
        fresh.large_text = <char*>malloc(capacity + 1)
        if fresh.large_text == NULL:
            return out_of_memory(status, capacity + 1)
        memcpy(fresh.large_text, text, size)
        fresh.large_text[size] = 0
        fresh.large_size = size << 2 | TF_TSTR_LARGE
        fresh.large_capacity = capacity
    TF_StringDealloc(string)
    memcpy(string, &fresh, sizeof(TF_TString))
    return 0


cdef public void TF_StringInit(TF_TString* string) noexcept nogil:
    if not is_missing(string):
        memset(string, 0, sizeof(TF_TString))


cdef public void TF_StringCopy(TF_TString* string, const char* text, size_t size) noexcept nogil:
    if not is_missing(string):
        assign_string(string, text, size, NULL)


cdef public void TF_StringAssignView(
    TF_TString* string, const char* text, size_t size
) noexcept nogil:
    if is_missing(string) or check_text(text, size, NULL) < 0:
        return
    TF_StringDealloc(string)
    string.view_size = size << 2 | TF_TSTR_VIEW
    string.view_text = text
    string.view_owner = NULL


cdef const char* TF_StringGetDataPointer(const TF_TString* string) noexcept nogil:
    if is_missing(string):
        return ""
    if kind_of(string) == TF_TSTR_SMALL:
        return string.small_text
    if kind_of(string) == TF_TSTR_LARGE:
        return string.large_text
    if kind_of(string) == TF_TSTR_OFFSET:
        return <const char*>string + string.offset_distance
    return string.view_text


cdef public TF_TString_Type TF_StringGetType(const TF_TString* string) noexcept nogil:
    return TF_TSTR_SMALL if is_missing(string) else kind_of(string)


cdef size_t TF_StringGetSize(const TF_TString* string) noexcept nogil:
    if is_missing(string):
        return 0
    if kind_of(string) == TF_TSTR_SMALL:
        return string.small_size >> 2
    if kind_of(string) == TF_TSTR_OFFSET:
        return string.offset_size >> 2
    return string.large_size >> 2


cdef public size_t TF_StringGetCapacity(const TF_TString* string) noexcept nogil:
    if is_missing(string):
        return 0
    if kind_of(string) == TF_TSTR_SMALL:
        return TF_TString_SmallCapacity
    return string.large_capacity if kind_of(string) == TF_TSTR_LARGE else 0


cdef void TF_StringDealloc(TF_TString* string) noexcept nogil:
    if is_missing(string):
        return
    if kind_of(string) == TF_TSTR_LARGE:
        free(string.large_text)
    elif kind_of(string) == TF_TSTR_VIEW and string.view_owner != NULL:
        string.view_owner.unref(string.view_owner)
    else:
        return
    memset(string, 0, sizeof(TF_TString))


cdef void construct_strings(void* elements, size_t count) noexcept nogil:
    memset(elements, 0, count * sizeof(TF_TString))


cdef int copy_string(void* target, const void* source, TF_Status* status) noexcept nogil:
    cdef const TF_TString* string = <const TF_TString*>source
    return assign_string(
        <TF_TString*>target, TF_StringGetDataPointer(string), TF_StringGetSize(string), status
    )


cdef void destroy_strings(void* elements, size_t count) noexcept nogil:
    cdef size_t index
    for index in range(count):
        TF_StringDealloc(<TF_TString*>elements + index)
