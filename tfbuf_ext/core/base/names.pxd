# A hash table from names to numbers. It borrows the names, and all zero is an empty one.

from libc.stdint cimport uint64_t
from libc.string cimport strlen

from tfbuf_ext.core.base.status cimport TF_Status

# The same text in two scopes makes two names.
cdef struct Name:
    const char* text
    size_t length
    int scope

cdef struct NameSlot:
    Name name  # its text is NULL while the slot is free
    uint64_t hash
    int number

cdef struct Names:
    NameSlot* slots
    size_t capacity
    size_t count

cdef extern nogil:
    # -1 if there is none.
    int look_up_name "tfbuf_look_up_name"(const Names* names, Name name) noexcept
    # Returns 1 if the name is new, 0 if it was there (and keeps its number), or -1.
    int add_name "tfbuf_add_name"(Names* names, Name name, int number, TF_Status* status) noexcept
    void clear_names "tfbuf_clear_names"(Names* names) noexcept


cdef inline Name name_of(const char* text, int scope) noexcept nogil:
    return Name(text, strlen(text), scope)
