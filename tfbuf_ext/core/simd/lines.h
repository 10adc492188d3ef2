/* The inner loops of ops that work along one axis: reductions, searches, running sums, softmax. */
#ifndef TFBUF_SIMD_LINES_H_
#define TFBUF_SIMD_LINES_H_

#include <stdint.h>

#include "core/simd/target.h"

/* `lines` parallel runs of `length` elements. Steps are in bytes, and nothing need be aligned. */
typedef struct Lines {
  const char* source;
  int64_t length, step;
  int64_t lines, line_step;
  char* target;
  int64_t target_step; /* only where a line gives a line */
  int64_t target_line_step;
  int option; /* each kind of loop has its own */
} Lines;

typedef void (*LineLoop)(const Lines* lines);

/* Most work has two loops: `along` takes the lines in turn, and `across` side by side. */
typedef struct LineLoops {
  LineLoop along, across;
} LineLoops;

/* A wide sum of integers or bools has 64 bits, and a wide mean is a double. Of 16-bit floats, both
 * are floats. The others give the type that they read. */
typedef enum FoldKind {
  FOLD_SUM,
  FOLD_MEAN,
  FOLD_PROD,
  FOLD_MAX,
  FOLD_MIN,
  FOLD_WIDE_SUM,
  FOLD_WIDE_MEAN,
  /* Roughly the base-2 logarithm of the size of a real product, as an accumulator. For each element
   * it may be 0.1 too low or 0.01 too high. It is NaN if one is subnormal. */
  FOLD_LOG_SIZE
} FoldKind;

typedef struct Folder {
  /* They write one accumulator for each line. `across` is only pairwise for short lines. */
  LineLoops loops;
  /* Turns adjacent accumulators, each of `length` elements, into results. It may work in place,
   * and is NULL if they are results already. */
  void (*finish)(const char* source, char* target, int64_t count, int64_t length);
  int accumulator; /* a dtype */
} Folder;

typedef struct ReduceLoops {
  const Folder* (*folder)(FoldKind kind, int dtype);
} ReduceLoops;

TFBUF_DECLARE_LOOPS(ReduceLoops, reduce_loops)

/* A search's option is the size of the integers it writes, plus this or not. */
enum { SEARCH_NAN_WINS = 16 };

typedef struct ScanLoops {
  /* They write the position of each line's first extreme. No line is empty. */
  LineLoops (*search)(int dtype, int greatest);
  /* The option is whether each sum excludes its own element. */
  LineLoops (*running_sum)(int dtype);
} ScanLoops;

TFBUF_DECLARE_LOOPS(ScanLoops, scan_loops)

/* No line is empty, and the elements of each target line are adjacent. */
typedef struct Normalizer {
  LineLoop softmax; /* the option is whether to take the logarithm */
  /* The target gets the gradients. Each line has a valid label, and gets a loss. */
  void (*cross_entropy)(const Lines* lines, const int64_t* labels, char* losses);
} Normalizer;

typedef struct SoftmaxLoops {
  Normalizer (*normalizer)(int dtype);
} SoftmaxLoops;

TFBUF_DECLARE_LOOPS(SoftmaxLoops, softmax_loops)

#endif
