from libc.stdint cimport int64_t

from tfbuf_ext.core.kernel_cache cimport KernelCache
from tfbuf_ext.core.library cimport Library
from tfbuf_ext.core.pthread cimport pthread_mutex_t
from tfbuf_ext.core.types cimport Placement

cdef struct ThreadPlacement:
    ThreadPlacement* next
    int64_t thread
    Placement placement

cdef struct Context "TFE_Context":
    Placement placement
    pthread_mutex_t lock
    ThreadPlacement* overrides
    Library library
    KernelCache kernels
