# The one arena: many allocations that never move, and are freed together. All zero is empty.

from tfbuf_ext.core.base.status cimport TF_Status

cdef struct Arena:
    void* chunks  # each begins with a pointer to the one before
    char* next
    size_t room
    size_t total

# Both give NULL on failure.
cdef extern nogil:
    # Zeroed, and aligned for any number or pointer.
    void* arena_array "tfbuf_arena_array"(
        Arena* arena, size_t count, size_t item_size, TF_Status* status
    ) noexcept
    # A copy with a NUL after it.
    char* arena_copy "tfbuf_arena_copy"(
        Arena* arena, const void* data, size_t nbytes, TF_Status* status
    ) noexcept

cdef extern nogil:
    void clear_arena "tfbuf_clear_arena"(Arena* arena) noexcept
