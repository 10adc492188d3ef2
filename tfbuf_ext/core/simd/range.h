/* The arithmetic of Range, in the precision of each dtype. Valid as C and as C++. */
#ifndef TFBUF_SIMD_RANGE_H_
#define TFBUF_SIMD_RANGE_H_

#include <stdint.h>

#include "core/simd/target.h"

/* Element i is start + i * delta, with each operation rounded or wrapped to the element type. */
typedef struct RangeLoops {
  double (*read_float)(int dtype, const char* source);
  double (*round_float)(int dtype, double value);
  void (*fill_floats)(int dtype, char* target, int64_t count, double start, double delta);
  void (*fill_integers)(int64_t size, char* target, int64_t count, uint64_t start, uint64_t delta);
} RangeLoops;

TFBUF_DECLARE_LOOPS(RangeLoops, range_loops)

#endif
