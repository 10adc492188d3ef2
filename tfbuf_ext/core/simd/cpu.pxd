cdef extern from "core/simd/target.h":
    enum:
        CPU_BASELINE, CPU_AVX2, CPU_AVX512

cdef extern nogil:
    # The best target that this CPU runs and that TFBUF_CPU allows. It never changes.
    int cpu_target "tfbuf_cpu_target"() noexcept
    # As TFBUF_CPU spells it.
    const char* cpu_target_name "tfbuf_cpu_target_name"() noexcept
