"""Counted blocks of memory."""

from libc.stdint cimport INT64_MAX, uintptr_t

from tfbuf_ext.core.base.blocks cimport allocate_block, free_block
from tfbuf_ext.core.base.builtins cimport atomic_load_pointer
from tfbuf_ext.core.base.counters cimport count_freed_storage, count_new_storage
from tfbuf_ext.core.base.observer cimport EVENT_ALLOCATION, observe
from tfbuf_ext.core.base.status cimport out_of_memory
from tfbuf_ext.core.base.types cimport cbool
from tfbuf_ext.core.tensor.dtype cimport DTYPES
from tfbuf_ext.core.tensor.storage_hooks cimport (
    Deferrer, Tracker, current_deferrer, current_tracker
)
from tfbuf_ext.core.tensor.strides cimport ALIGNMENT

cdef extern from *:
    """
    typedef struct { int depth; int is_real_time; void* postponed; } Releases;
    static __thread Releases thread_releases;
    """
    ctypedef struct Releases:
        int depth
        bint is_real_time
        void* postponed
    Releases thread_releases

cdef extern from "core/base/loading_thread.h" nogil:
    bint is_loading_thread() noexcept

cdef extern from "core/base/sanitizer.h":
    const bint UNDER_ASAN

cdef enum:
    MAX_NESTED_RELEASES = 32
    MAX_SPARE_BYTES = 1024

# The last small storage that the loading thread freed. A loop tends to ask for that size again.
cdef Storage* spare


cdef public void TFBUF_SetRealTimeThread(cbool is_real_time) noexcept nogil:
    thread_releases.is_real_time = is_real_time


cdef inline void track(Storage* storage, bint is_new) noexcept nogil:
    cdef Tracker tracker = <Tracker>atomic_load_pointer(&current_tracker)
    if tracker != NULL:
        tracker(storage, is_new)


cdef inline bint is_deferred(Storage* storage, const Releases* releases) noexcept nogil:
    cdef Deferrer defer = <Deferrer>atomic_load_pointer(&current_deferrer)
    if defer == NULL or storage.owner.deallocator == NULL:
        return False
    return defer(storage, releases.is_real_time)


cdef inline Storage* take_block(size_t block_size) noexcept nogil:
    global spare
    cdef Storage* block = spare if is_loading_thread() else NULL
    if block == NULL or block.block_size != block_size:
        return <Storage*>allocate_block(block_size)
    spare = NULL
    return block


cdef inline void return_block(Storage* block) noexcept nogil:
    global spare
    # A spare block would hide a use after free from AddressSanitizer.
    if not UNDER_ASAN and block.block_size <= MAX_SPARE_BYTES and is_loading_thread():
        block, spare = spare, block
    if block != NULL:
        free_block(block, block.block_size)


cdef inline Storage* new_storage(size_t block_size, size_t nbytes) noexcept nogil:
    cdef Storage* storage = take_block(block_size)
    if storage != NULL:
        storage.references = 1
        storage.block_size = block_size
        storage.constructed_dtype = 0
        storage.collectable = False
        storage.changing = False
        storage.first_view = NULL
        storage.live_views = 0
        storage.saved_views = NULL
        storage.written_at = 0
        storage.writers = 0
        count_new_storage(nbytes)
    return storage


cdef Storage* allocate_storage(size_t nbytes, size_t extra, TF_Status* status) noexcept nogil:
    cdef size_t header = sizeof(Storage) + extra + ALIGNMENT - 1
    cdef Storage* storage = NULL
    if nbytes <= <size_t>INT64_MAX - header:
        storage = new_storage(header + nbytes, nbytes)
    if storage == NULL:
        out_of_memory(status, nbytes)
        return NULL
    storage.owner.data = <void*>((<uintptr_t>storage + header) & ~<uintptr_t>(ALIGNMENT - 1))
    storage.owner.nbytes = nbytes
    storage.owner.deallocator = NULL
    storage.owner.arg = NULL
    storage.allocated = True
    storage.exposed = False
    observe(EVENT_ALLOCATION, "", 0, nbytes)
    track(storage, True)
    return storage


cdef Storage* adopt_storage(const Owner* owner, size_t extra, TF_Status* status) noexcept nogil:
    cdef Storage* storage = new_storage(sizeof(Storage) + extra, owner.nbytes)
    if storage == NULL:
        out_of_memory(status, sizeof(Storage) + extra)
        return NULL
    storage.owner = owner[0]
    storage.allocated = False
    storage.exposed = True
    track(storage, True)
    return storage


cdef inline void free_storage(Storage* storage) noexcept nogil:
    count_freed_storage(storage.owner.nbytes)
    return_block(storage)


cdef inline void release_contents(Storage* storage) noexcept nogil:
    cdef int dtype = storage.constructed_dtype
    if dtype != 0:
        DTYPES[dtype].steps.destroy(storage.owner.data, storage.owner.nbytes // DTYPES[dtype].size)
    give_back(&storage.owner)


cdef void destroy_with_contents(Storage* storage) noexcept nogil:
    # A deallocator or an element may release another storage, and so on down a chain of any length.
    # Past a small depth the outermost call finishes the work, so that the stack cannot overflow.
    cdef Releases* releases = &thread_releases
    if is_deferred(storage, releases):
        return
    if releases.depth >= MAX_NESTED_RELEASES:
        storage.next_to_free = <Storage*>releases.postponed
        releases.postponed = storage
        return
    releases.depth += 1
    while True:
        release_contents(storage)
        free_storage(storage)
        if releases.depth > 1 or releases.postponed == NULL:
            break
        storage = <Storage*>releases.postponed
        releases.postponed = storage.next_to_free
    releases.depth -= 1


cdef void construct_elements(Storage* storage, int dtype) noexcept nogil:
    DTYPES[dtype].steps.construct(storage.owner.data, storage.owner.nbytes // DTYPES[dtype].size)
    storage.constructed_dtype = dtype


cdef void destroy_storage(Storage* storage) noexcept nogil:
    track(storage, False)
    if storage.owner.deallocator != NULL or storage.constructed_dtype != 0:
        destroy_with_contents(storage)
    else:
        free_storage(storage)
