"""A cache of large blocks.

malloc hands these back to the system, and faulting their pages in again costs more than most ops.
"""

from libc.stdint cimport uintptr_t
from libc.string cimport memmove
from posix.mman cimport MADV_HUGEPAGE, madvise

from tfbuf_ext.core.base.locks cimport lock_unless_forking, unlock
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t

cdef extern from "core/base/sanitizer.h":
    """
    #include <unistd.h>
    /* A cached block would hide a use after free from AddressSanitizer. */
    #define CACHE_BYTES (UNDER_ASAN ? 0 : (size_t)256 << 20)
    """
    const size_t CACHE_BYTES
    int leading_zeros "__builtin_clzl"(size_t value) noexcept nogil
    int getpagesize() noexcept nogil

cdef enum:
    CACHE_BLOCKS = 64
    HUGE_PAGES_FROM = 4 << 20

cdef struct Block:
    void* start
    size_t size

cdef struct Cache:
    pthread_mutex_t lock
    size_t nbytes
    int count
    Block blocks[CACHE_BLOCKS]  # oldest first

cdef Cache cache


cdef inline size_t size_class(size_t size) noexcept nogil:
    """Sixteen sizes to each doubling, so that tensors of nearly one size share blocks."""
    cdef size_t step = <size_t>1 << (63 - 4 - leading_zeros(size))
    return (size + step - 1) & ~(step - 1)


cdef void* remove(int index) noexcept nogil:
    cdef Block block = cache.blocks[index]
    cache.count -= 1
    cache.nbytes -= block.size
    memmove(&cache.blocks[index], &cache.blocks[index] + 1, (cache.count - index) * sizeof(Block))
    return block.start


cdef void* take_cached(size_t size) noexcept nogil:
    """The newest, which is the likeliest to be in the processor's cache."""
    cdef void* block = NULL
    cdef int index
    if not lock_unless_forking(&cache.lock):
        return NULL
    for index in range(cache.count - 1, -1, -1):
        if cache.blocks[index].size == size:
            block = remove(index)
            break
    unlock(&cache.lock)
    return block


cdef void purge_blocks() noexcept nogil:
    if not lock_unless_forking(&cache.lock):
        return
    while cache.count > 0:
        free(remove(cache.count - 1))
    unlock(&cache.lock)


cdef void* allocate_after_purge(size_t size) noexcept nogil:
    purge_blocks()
    return malloc(size)


cdef void* allocate_large_block(size_t size) noexcept nogil:
    cdef void* block = NULL
    if size <= CACHE_BYTES:
        size = size_class(size)
        block = take_cached(size)
        if block != NULL:
            return block
    block = malloc(size)
    if block == NULL:
        block = allocate_after_purge(size)
    cdef size_t to_next_page = -<uintptr_t>block & (getpagesize() - 1)
    if block != NULL and size >= HUGE_PAGES_FROM:
        madvise(<char*>block + to_next_page, size - to_next_page, MADV_HUGEPAGE)
    return block


cdef void free_large_block(void* block, size_t size) noexcept nogil:
    if size > CACHE_BYTES or not lock_unless_forking(&cache.lock):
        free(block)
        return
    size = size_class(size)
    while cache.count == CACHE_BLOCKS or cache.nbytes + size > CACHE_BYTES:
        free(remove(0))
    cache.blocks[cache.count] = Block(block, size)
    cache.count += 1
    cache.nbytes += size
    unlock(&cache.lock)
