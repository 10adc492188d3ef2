"""Warnings, and those who listen for them."""

from libc.stdio cimport fprintf, snprintf, stderr
from libc.stdlib cimport malloc

from tfbuf_ext.core.base.builtins cimport atomic_load_pointer, atomic_store_pointer
from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.base.status cimport out_of_memory

cdef enum:
    LONGEST_WARNING = 1024

cdef struct Listener:
    Listener* next
    Listen listen

cdef Listener* listeners
cdef pthread_mutex_t writers


cdef int add_log_listener(Listen listen) noexcept nogil:
    cdef Listener* listener = <Listener*>malloc(sizeof(Listener))
    if listener == NULL:
        return out_of_memory(NULL, sizeof(Listener))
    lock(&writers)
    listener[0] = Listener(listeners, listen)
    atomic_store_pointer(&listeners, listener)
    unlock(&writers)
    return 0


cdef void escape(const char* text, char* escaped, size_t room) noexcept nogil:
    """Leaves only printable ASCII, since a name in the text may hold anything. Cuts it to fit."""
    cdef size_t used = 0
    while text[0] != 0 and used + 5 <= room:
        if c" " <= text[0] <= c"~":
            escaped[used] = text[0]
            used += 1
        else:
            used += snprintf(escaped + used, 5, "\\x%02x", <unsigned char>text[0])
        text += 1
    escaped[used] = 0


cdef void print_warning(const char* text) noexcept nogil:
    cdef char escaped[LONGEST_WARNING]
    escape(text, escaped, sizeof(escaped))
    fprintf(stderr, "tfbuf: %s\n", escaped)


cdef void log_warning(const char* text) noexcept nogil:
    cdef Listener* listener = <Listener*>atomic_load_pointer(&listeners)
    if listener == NULL:
        print_warning(text)
        return
    cdef char escaped[LONGEST_WARNING]
    escape(text, escaped, sizeof(escaped))
    while listener != NULL:
        listener.listen(escaped)
        listener = listener.next
