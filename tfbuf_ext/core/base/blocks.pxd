# Memory for storages and for kernels' scratch. A block is freed with the size it was asked for.

from libc.stdlib cimport free, malloc

cdef enum:
    LARGE_BLOCK = 1 << 16

cdef extern nogil:
    void* allocate_large_block "tfbuf_allocate_large_block"(size_t size) noexcept
    void free_large_block "tfbuf_free_large_block"(void* block, size_t size) noexcept
    # Gives every cached block back.
    void purge_blocks "tfbuf_purge_blocks"() noexcept
    # For when malloc has failed: does that, and tries once more.
    void* allocate_after_purge "tfbuf_allocate_after_purge"(size_t size) noexcept


cdef inline void* allocate_block(size_t size) noexcept nogil:
    if size >= LARGE_BLOCK:
        return allocate_large_block(size)
    cdef void* block = malloc(size)
    return block if block != NULL else allocate_after_purge(size)


cdef inline void free_block(void* block, size_t size) noexcept nogil:
    if size >= LARGE_BLOCK:
        free_large_block(block, size)
    else:
        free(block)
