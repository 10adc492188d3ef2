# A hash table of structs that begin with a Link. It borrows them, and its user compares their
# keys. Inserting cannot fail: a table that finds no memory to grow into only gets slower. All zero
# is an empty one.

from libc.stdint cimport uint64_t
from libc.string cimport strlen

cdef struct Link:
    Link* next  # in the same bucket
    uint64_t hash

cdef struct HashTable:
    Link** buckets  # or NULL, while `only_bucket` holds everything
    Link* only_bucket
    size_t capacity
    size_t count

cdef extern nogil:
    # Adds some bytes to a hash. Start with any number.
    uint64_t mix_bytes "tfbuf_mix_bytes"(uint64_t hash, const void* data, size_t nbytes) noexcept
    void insert_link "tfbuf_insert_link"(HashTable* table, Link* link, uint64_t hash) noexcept
    void remove_link "tfbuf_remove_link"(HashTable* table, Link* link) noexcept
    # Enumerates in no particular order: NULL gives the first, and the last gives NULL.
    Link* next_link "tfbuf_next_link"(const HashTable* table, const Link* link) noexcept
    # Empties the table, and returns all that it held as one list.
    Link* take_links "tfbuf_take_links"(HashTable* table) noexcept


cdef inline uint64_t mix_word(uint64_t hash, uint64_t word) noexcept nogil:
    hash = (hash ^ word) * 0x9E3779B97F4A7C15ULL
    return hash ^ (hash >> 32)


cdef inline uint64_t hash_text(const char* text) noexcept nogil:
    return mix_bytes(0, text, strlen(text))


cdef inline Link* first_in_bucket(const HashTable* table, uint64_t hash) noexcept nogil:
    """The list that holds every link with this hash, and maybe others."""
    if table.buckets == NULL:
        return table.only_bucket
    return table.buckets[hash & (table.capacity - 1)]
