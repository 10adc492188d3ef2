# Chooses, once, which build of the inner loops to run.

from libc.stdint cimport int64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport getenv
from libc.string cimport strcmp

from tfbuf_ext.core.base.builtins cimport atomic_load, atomic_store
from tfbuf_ext.core.base.log cimport print_warning
from tfbuf_ext.core.base.pthread cimport pthread_once, pthread_once_t

cdef extern from * nogil:
    """
    static const char* const TARGET_NAMES[] = {"", "baseline", "avx2", "avx512"};
    #if defined(__x86_64__)
    /* This also checks that the operating system saves the registers. */
    #define HAS(feature) (__builtin_cpu_init(), __builtin_cpu_supports(feature))
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2() (HAS("avx2") && HAS("fma") && HAS("f16c"))
    #define HAS_AVX512() (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))
    """
    const char** TARGET_NAMES
    bint HAS_AVX2() noexcept
    bint HAS_AVX512() noexcept

cdef pthread_once_t once
cdef int64_t chosen


cdef int best_target() noexcept nogil:
    if not HAS_AVX2():
        return CPU_BASELINE
    return CPU_AVX512 if HAS_AVX512() else CPU_AVX2


cdef int highest_allowed() noexcept nogil:
    cdef const char* wanted = getenv("TFBUF_CPU")
    cdef char warning[160]
    cdef int target
    if wanted == NULL or wanted[0] == 0:
        return CPU_AVX512
    for target in range(CPU_BASELINE, CPU_AVX512 + 1):
        if strcmp(wanted, TARGET_NAMES[target]) == 0:
            return target
    snprintf(
        warning, sizeof(warning), "ignoring TFBUF_CPU=%.80s: use baseline, avx2 or avx512", wanted
    )
    print_warning(warning)  # a listener that ran an op would wait for this very choice
    return CPU_AVX512


cdef void choose() noexcept nogil:
    atomic_store(&chosen, min(best_target(), highest_allowed()))


cdef int cpu_target() noexcept nogil:
    if atomic_load(&chosen) == 0:
        pthread_once(&once, choose)
    return <int>chosen


cdef const char* cpu_target_name() noexcept nogil:
    return TARGET_NAMES[cpu_target()]
