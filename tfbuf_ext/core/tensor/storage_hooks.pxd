# How the bindings take part in the life of storages. A hook that is NULL costs one load.
# Each `storage` is a `Storage*`, whose module uses this one.

# Offered each storage with a deallocator, on the thread that has dropped its last reference.
# Returns true to take the storage, and must then call `destroy_storage` on another thread.
ctypedef bint (*Deferrer)(void* storage, bint is_real_time_thread) noexcept nogil

# Told of each storage once it is made, and again before it is destroyed or deferred.
ctypedef void (*Tracker)(void* storage, bint is_new) noexcept nogil

cdef extern void* current_deferrer "tfbuf_current_deferrer"
cdef extern void* current_tracker "tfbuf_current_tracker"
