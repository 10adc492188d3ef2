# Watching the processor's sticky flags, which tell at no cost whether any arithmetic of this thread
# overflowed or underflowed. <fenv.h> would take ten times as long, since it also does the x87 unit.

cdef extern from * nogil:
    """
    #include <stdint.h>

    #if defined(__x86_64__)
    typedef uint32_t FloatFlags;
    enum { RANGE_FLAGS = 0x08 | 0x10 };
    #define read_flags(flags) __asm__ volatile("stmxcsr %0" : "=m"(flags) : : "memory")
    #define write_flags(flags) __asm__ volatile("ldmxcsr %0" : : "m"(flags) : "memory")
    #else
    typedef uint64_t FloatFlags;
    enum { RANGE_FLAGS = 0x04 | 0x08 };
    #define read_flags(flags) __asm__ volatile("mrs %0, fpsr" : "=r"(flags) : : "memory")
    #define write_flags(flags) __asm__ volatile("msr fpsr, %0" : : "r"(flags) : "memory")
    #endif

    static inline int begin_range_watch(void) {
      FloatFlags flags;
      read_flags(flags);
      int earlier = flags & RANGE_FLAGS;
      flags ^= earlier;
      if (earlier != 0) write_flags(flags);
      return earlier;
    }

    static inline int end_range_watch(int earlier) {
      FloatFlags flags;
      read_flags(flags);
      int left_range = (flags & RANGE_FLAGS) != 0;
      flags |= earlier;
      if (earlier != 0) write_flags(flags);
      return left_range;
    }
    """
    # Returns the flags that were up, for end_range_watch to put back.
    int begin_range_watch() noexcept
    bint end_range_watch(int earlier) noexcept
