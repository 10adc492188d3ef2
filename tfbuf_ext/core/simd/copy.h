/* Loops that move elements of any type. Valid as C and as C++. */
#ifndef TFBUF_SIMD_COPY_H_
#define TFBUF_SIMD_COPY_H_

#include <stdint.h>

#include "core/simd/target.h"

/* The part of the target that a large transpose writes at a time. */
enum { COPY_TILE_ROWS = 192, COPY_TILE_ROW_BYTES = 512 };

/* One dimension of a copy, with its strides in bytes. */
typedef struct CopyAxis {
  int64_t size;
  int64_t target_step;
  int64_t source_step;
} CopyAxis;

/* An element is `width` bytes, at any address. The two sides never overlap. */
typedef struct CopyLoops {
  /* The columns are the axis along which the target is denser. `streams` says that the whole
   * copy is too large to be worth keeping in the cache. */
  void (*plane)(char* target, const char* source, const CopyAxis* rows, const CopyAxis* columns,
                int64_t width, int streams);
  /* Packs the elements at `source + offsets[i]`. */
  void (*gather)(char* target, const char* source, const int64_t* offsets, int64_t count,
                 int64_t width);
} CopyLoops;

TFBUF_DECLARE_LOOPS(CopyLoops, copy_loops)

#endif
