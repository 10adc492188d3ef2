"""A hash table with chained buckets."""

from libc.stdint cimport uint8_t, uintptr_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

cdef enum:
    ONLY_BUCKET_LIMIT = 4
    FIRST_CAPACITY = 16


cdef uint64_t mix_bytes(uint64_t hash, const void* data, size_t nbytes) noexcept nogil:
    cdef const uint8_t* bytes = <const uint8_t*>data
    cdef uint64_t word
    cdef size_t index
    # The seed is where the loader put us, so that a file cannot be written to collide.
    hash = mix_word(hash ^ <uintptr_t><void*>mix_bytes, nbytes)
    while nbytes >= sizeof(word):
        memcpy(&word, bytes, sizeof(word))
        hash = mix_word(hash, word)
        bytes += sizeof(word)
        nbytes -= sizeof(word)
    word = 0
    for index in range(nbytes):
        word = word << 8 | bytes[index]
    return mix_word(mix_word(hash, word), 0)


cdef inline Link** bucket_of(HashTable* table, uint64_t hash) noexcept nogil:
    if table.buckets == NULL:
        return &table.only_bucket
    return &table.buckets[hash & (table.capacity - 1)]


cdef inline void push(HashTable* table, Link* link) noexcept nogil:
    cdef Link** bucket = bucket_of(table, link.hash)
    link.next = bucket[0]
    bucket[0] = link
    table.count += 1


cdef void grow(HashTable* table) noexcept nogil:
    cdef size_t capacity = max(2 * table.capacity, <size_t>FIRST_CAPACITY)
    cdef Link** buckets = <Link**>calloc(capacity, sizeof(Link*))
    cdef Link* link
    if buckets == NULL:
        return
    cdef Link* waiting = take_links(table)
    table.buckets = buckets
    table.capacity = capacity
    while waiting != NULL:
        link = waiting
        waiting = link.next
        push(table, link)


cdef void insert_link(HashTable* table, Link* link, uint64_t hash) noexcept nogil:
    if table.count >= max(table.capacity, <size_t>ONLY_BUCKET_LIMIT):
        grow(table)
    link.hash = hash
    push(table, link)


cdef void remove_link(HashTable* table, Link* link) noexcept nogil:
    cdef Link** slot = bucket_of(table, link.hash)
    while slot[0] != link:
        slot = &slot[0].next
    slot[0] = link.next
    table.count -= 1


cdef Link* next_link(const HashTable* table, const Link* link) noexcept nogil:
    if link != NULL and link.next != NULL:
        return link.next
    if table.buckets == NULL:
        return table.only_bucket if link == NULL else NULL
    cdef size_t index = 0 if link == NULL else (link.hash & (table.capacity - 1)) + 1
    while index < table.capacity and table.buckets[index] == NULL:
        index += 1
    return table.buckets[index] if index < table.capacity else NULL


cdef Link* take_links(HashTable* table) noexcept nogil:
    cdef Link* taken = NULL
    cdef Link* link = next_link(table, NULL)
    cdef Link* following
    while link != NULL:
        following = next_link(table, link)
        link.next = taken
        taken = link
        link = following
    free(table.buckets)
    table[0] = HashTable(NULL, NULL, 0, 0)
    return taken
