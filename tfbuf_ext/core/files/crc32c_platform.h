/* The processor's CRC32C instructions. They are spelled in assembly, so that the file that uses
 * them needs no compiler flag and can ask at run time whether they exist. */
#ifndef TFBUF_CORE_CRC32C_PLATFORM_H_
#define TFBUF_CORE_CRC32C_PLATFORM_H_

#include <stdint.h>

#if defined(__x86_64__)

static inline int has_crc_instruction(void) {
  __builtin_cpu_init();
  return __builtin_cpu_supports("sse4.2");
}

static inline uint64_t crc_instruction(uint64_t state, uint64_t word) {
  __asm__("crc32q %1, %0" : "+r"(state) : "rm"(word));
  return state;
}

#elif defined(__aarch64__)

#include <sys/auxv.h>

static inline int has_crc_instruction(void) { return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0; }

static inline uint64_t crc_instruction(uint64_t state, uint64_t word) {
  __asm__(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(state) : "r"(word));
  return state;
}

#else

#define has_crc_instruction() 0
#define crc_instruction(state, word) 0

#endif

#endif
