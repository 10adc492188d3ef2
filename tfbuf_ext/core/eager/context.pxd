from libc.stdint cimport int64_t

from tfbuf_ext.core.base.pthread cimport pthread_mutex_t
from tfbuf_ext.core.base.types cimport Placement
from tfbuf_ext.core.ops.kernel_cache cimport KernelCache
from tfbuf_ext.core.runtime.function_table cimport FunctionTable

cdef struct ThreadPlacement:
    ThreadPlacement* next
    int64_t thread
    Placement placement

cdef struct Context "TFE_Context":
    Placement placement
    pthread_mutex_t lock
    ThreadPlacement* overrides
    FunctionTable functions
    KernelCache kernels
