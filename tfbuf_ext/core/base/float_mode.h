/* The floating-point environment, which belongs to the calling thread and may be anything.
 *
 * Kernels and the C library's functions assume the default one: rounding to nearest, subnormals
 * kept, and no traps. Reading the processor's control register tells whether it is in force.
 */
#ifndef TFBUF_CORE_FLOAT_MODE_H_
#define TFBUF_CORE_FLOAT_MODE_H_

#include <stdint.h>

#if defined(__x86_64__)

/* The x87 unit matters too: casts of 64-bit integers use it, and `strtod` rounds by its mode. */
typedef struct {
  unsigned sse;
  uint16_t x87;
} FloatMode;

enum { SSE_FLAGS = 0x3F, SSE_DEFAULT = 0x1F80, X87_TRAP_MASKS = 0x3F, X87_DEFAULT = 0x37F };

static inline FloatMode float_mode(void) {
  FloatMode mode;
  __asm__ volatile("fnstcw %0; stmxcsr %1" : "=m"(mode.x87), "=m"(mode.sse));
  return mode;
}

static inline int has_default_float_mode(void) {
  FloatMode mode = float_mode();
  return __builtin_expect((mode.sse & ~SSE_FLAGS) == SSE_DEFAULT && mode.x87 == X87_DEFAULT, 1);
}

static inline void set_float_mode(FloatMode mode) {
  /* An exception that was raised while it was masked would trap once it is not. */
  if (~mode.x87 & X87_TRAP_MASKS) __asm__ volatile("fnclex");
  __asm__ volatile("fldcw %0; ldmxcsr %1" : : "m"(mode.x87), "m"(mode.sse) : "memory");
}

static inline FloatMode set_default_float_mode(void) {
  FloatMode previous = float_mode();
  set_float_mode((FloatMode){SSE_DEFAULT, X87_DEFAULT});
  return previous;
}

#elif defined(__aarch64__)

typedef uint64_t FloatMode; /* the FPCR register, whose default is 0 */

static inline FloatMode float_mode(void) {
  FloatMode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static inline int has_default_float_mode(void) { return __builtin_expect(float_mode() == 0, 1); }

static inline void set_float_mode(FloatMode mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

static inline FloatMode set_default_float_mode(void) {
  FloatMode previous = float_mode();
  set_float_mode(0);
  return previous;
}

#else
#error "tfbuf runs on x86-64 and aarch64"
#endif

/* `volatile` keeps the compiler from moving the conversion past a change of mode. */
#define TFBUF_DEFINE_CONVERSION(name, From, To)    \
  static inline To name(From value) {              \
    volatile From source = value;                  \
    if (has_default_float_mode()) return source;   \
    FloatMode previous = set_default_float_mode(); \
    volatile To result = source;                   \
    set_float_mode(previous);                      \
    return result;                                 \
  }

TFBUF_DEFINE_CONVERSION(double_to_float, double, float)
TFBUF_DEFINE_CONVERSION(float_to_double, float, double)

#endif
