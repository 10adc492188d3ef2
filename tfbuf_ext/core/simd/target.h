/* How Cython reaches loops that are compiled once per CPU target. Valid as C and as C++.
 *
 * A kernel family's header describes a struct of function pointers, and declares it:
 *     TFBUF_DECLARE_LOOPS(SumLoops, sum_loops)
 * Its .cpp defines this target's copy, outside any namespace:
 *     const SumLoops TFBUF_PER_TARGET(sum_loops) = {...};
 * Its .pyx calls `const SumLoops* sum_loops()` for the copy that suits this CPU. */
#ifndef TFBUF_SIMD_TARGET_H_
#define TFBUF_SIMD_TARGET_H_

typedef enum CpuTarget { CPU_BASELINE = 1, CPU_AVX2, CPU_AVX512 } CpuTarget;

/* Two steps, so that TFBUF_TARGET is expanded before it is pasted. */
#define TFBUF_PASTE_NAME(name, target) tfbuf_##name##_##target
#define TFBUF_TARGET_NAME(name, target) TFBUF_PASTE_NAME(name, target)
#define TFBUF_PER_TARGET(name) TFBUF_TARGET_NAME(name, TFBUF_TARGET)

#if defined(__cplusplus)

#define TFBUF_DECLARE_LOOPS(Type, name) extern "C" const Type TFBUF_PER_TARGET(name);

#elif defined(__x86_64__) && !defined(TFBUF_BASELINE_ONLY)

int tfbuf_cpu_target(void);

#define TFBUF_DECLARE_LOOPS(Type, name)                                                  \
  extern const Type tfbuf_##name##_baseline, tfbuf_##name##_avx2, tfbuf_##name##_avx512; \
  static inline const Type* name(void) {                                                 \
    int target = tfbuf_cpu_target();                                                     \
    if (target == CPU_AVX512) return &tfbuf_##name##_avx512;                             \
    return target == CPU_AVX2 ? &tfbuf_##name##_avx2 : &tfbuf_##name##_baseline;         \
  }

#else

#define TFBUF_DECLARE_LOOPS(Type, name)      \
  extern const Type tfbuf_##name##_baseline; \
  static inline const Type* name(void) { return &tfbuf_##name##_baseline; }

#endif

#endif
