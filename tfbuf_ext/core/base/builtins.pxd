# What the compiler provides and Cython cannot spell: atomics and checked arithmetic.

from libc.stdint cimport int64_t

cdef extern from * nogil:
    """
    #define tfbuf_atomic_load(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
    #define tfbuf_atomic_store(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)
    #define tfbuf_load_pointer(p) tfbuf_atomic_load((void* const*)(p))
    #define tfbuf_store_pointer(p, v) tfbuf_atomic_store((void**)(p), (void*)(v))
    #define tfbuf_atomic_add(p, n) __atomic_add_fetch(p, n, __ATOMIC_SEQ_CST)
    #define tfbuf_atomic_exchange(p, v) __atomic_exchange_n(p, v, __ATOMIC_SEQ_CST)
    """
    int64_t atomic_load "tfbuf_atomic_load"(const int64_t* value) noexcept
    void atomic_store "tfbuf_atomic_store"(int64_t* value, int64_t new) noexcept
    # `slot` is the address of a pointer of any type.
    void* atomic_load_pointer "tfbuf_load_pointer"(const void* slot) noexcept
    void atomic_store_pointer "tfbuf_store_pointer"(void* slot, void* new) noexcept
    # Returns the new value.
    int64_t atomic_add "tfbuf_atomic_add"(int64_t* value, int64_t amount) noexcept
    # Returns the old value.
    int64_t atomic_exchange "tfbuf_atomic_exchange"(int64_t* value, int64_t new) noexcept

    bint add_overflows "__builtin_add_overflow"(int64_t a, int64_t b, int64_t* result) noexcept
    bint sub_overflows "__builtin_sub_overflow"(int64_t a, int64_t b, int64_t* result) noexcept
    bint mul_overflows "__builtin_mul_overflow"(int64_t a, int64_t b, int64_t* result) noexcept


cdef inline bint drop_reference(int64_t* count) noexcept nogil:
    """Gives up one reference, and tells whether it was the last."""
    # Nobody can add to a count of one but its holder, so the locked instruction can be skipped.
    return atomic_load(count) == 1 or atomic_add(count, -1) == 0
