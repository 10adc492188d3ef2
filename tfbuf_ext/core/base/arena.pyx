"""Allocating from an arena."""

from libc.stdint cimport INT64_MAX
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from tfbuf_ext.core.base.status cimport out_of_memory

cdef extern from "core/base/sanitizer.h":
    const bint UNDER_ASAN

cdef enum:
    GRANULE = 8
    SMALLEST_CHUNK = 1 << 10
    LARGEST_SHARED_CHUNK = 1 << 20


cdef void* arena_array(
    Arena* arena, size_t count, size_t item_size, TF_Status* status
) noexcept nogil:
    if item_size != 0 and count > <size_t>INT64_MAX // item_size:
        out_of_memory(status, INT64_MAX)
        return NULL
    cdef size_t nbytes = (count * item_size + GRANULE - 1) // GRANULE * GRANULE
    cdef size_t room
    cdef void** chunk
    if UNDER_ASAN or arena.next == NULL or nbytes > arena.room:
        room = max(nbytes, min(SMALLEST_CHUNK + arena.total, <size_t>LARGEST_SHARED_CHUNK))
        if UNDER_ASAN:
            room = nbytes = count * item_size  # a chunk to itself, so that an overrun shows
        chunk = <void**>calloc(1, GRANULE + room)
        if chunk == NULL:
            out_of_memory(status, room)
            return NULL
        chunk[0] = arena.chunks
        arena[0] = Arena(chunk, <char*>chunk + GRANULE, room, arena.total + room)
    arena.next += nbytes
    arena.room -= nbytes
    return arena.next - nbytes


cdef char* arena_copy(
    Arena* arena, const void* data, size_t nbytes, TF_Status* status
) noexcept nogil:
    cdef char* copy = <char*>arena_array(arena, nbytes + 1, 1, status)
    if copy != NULL and nbytes > 0:
        memcpy(copy, data, nbytes)
    return copy


cdef void clear_arena(Arena* arena) noexcept nogil:
    cdef void* chunk
    while arena.chunks != NULL:
        chunk = arena.chunks
        arena.chunks = (<void**>chunk)[0]
        free(chunk)
    arena[0] = Arena(NULL, NULL, 0, 0)
