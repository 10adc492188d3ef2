"""Warnings, and those who listen for them."""

from libc.stdio cimport fprintf, stderr
from libc.stdlib cimport malloc

from tfbuf_ext.core.builtins cimport atomic_load_pointer, atomic_store_pointer
from tfbuf_ext.core.locks cimport lock, unlock
from tfbuf_ext.core.pthread cimport pthread_mutex_t
from tfbuf_ext.core.status cimport check_given, out_of_memory

ctypedef public void (*Listen)(const char* text) noexcept nogil

cdef struct Listener:
    Listener* next
    Listen listen

cdef Listener* listeners
cdef pthread_mutex_t writers


cdef public void TF_RegisterLogListener(Listen listen) noexcept nogil:
    if check_given(<void*>listen, "the listener", NULL) < 0:
        return
    cdef Listener* listener = <Listener*>malloc(sizeof(Listener))
    if listener == NULL:
        out_of_memory(NULL, sizeof(Listener))
        return
    lock(&writers)
    listener[0] = Listener(listeners, listen)
    atomic_store_pointer(&listeners, listener)
    unlock(&writers)


cdef void log_warning(const char* text) noexcept nogil:
    cdef Listener* listener = <Listener*>atomic_load_pointer(&listeners)
    if listener == NULL:
        fprintf(stderr, "tfbuf: %s\n", text)
    while listener != NULL:
        listener.listen(text)
        listener = listener.next
