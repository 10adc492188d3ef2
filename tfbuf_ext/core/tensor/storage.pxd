from libc.stdint cimport int64_t, uint64_t

from tfbuf_ext.core.base.builtins cimport atomic_add, drop_reference
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.types cimport TFBUF_Deallocator

# Foreign memory, and how to give it back: deallocator(data, nbytes, arg).
cdef struct Owner:
    void* data
    size_t nbytes
    TFBUF_Deallocator deallocator
    void* arg

# Bytes, a count and one deallocator. The first handle lies in the same block, just after this
# struct, and so do the bytes if we allocated them: making a tensor costs one allocation.
cdef struct Storage:
    int64_t references
    Owner owner
    size_t block_size
    bint allocated  # by us, so that a sole holder may reuse the bytes
    int constructed_dtype  # that of elements which must be destroyed with the storage, or 0
    Storage* next_to_free
    # The rest belongs to the bindings, and is guarded by the GIL.
    bint exposed  # foreign or ever exported, so the bytes can change without our knowing
    bint collectable  # its owner is a Python object that can be part of a cycle
    bint changing  # known to be written, so that a consumer of immutable arrays gets a copy
    void* first_view  # of all the Python tensors that were made over these bytes
    int64_t live_views  # Python tensors over these bytes, other than those that tapes hold
    void* saved_views  # the first of those that tapes hold
    uint64_t written_at  # the tick of tfbuf's last write
    int writers  # tfbuf's writes that are under way, on threads that have let go of the GIL

cdef extern nogil:
    # Both return one reference, with `extra` bytes of room after the struct.
    Storage* allocate_storage "tfbuf_allocate_storage"(
        size_t nbytes, size_t extra, TF_Status* status
    ) noexcept
    # On failure the memory is still the caller's.
    Storage* adopt_storage "tfbuf_adopt_storage"(
        const Owner* owner, size_t extra, TF_Status* status
    ) noexcept
    # Fills newly allocated bytes with empty elements of a dtype that is not plain.
    void construct_elements "tfbuf_construct_elements"(Storage* storage, int dtype) noexcept
    void destroy_storage "tfbuf_destroy_storage"(Storage* storage) noexcept


cdef inline void retain_storage(Storage* storage) noexcept nogil:
    atomic_add(&storage.references, 1)


cdef inline void release_storage(Storage* storage) noexcept nogil:
    if drop_reference(&storage.references):
        destroy_storage(storage)


cdef inline void give_back(const Owner* owner) noexcept nogil:
    if owner.deallocator != NULL:
        owner.deallocator(owner.data, owner.nbytes, owner.arg)
