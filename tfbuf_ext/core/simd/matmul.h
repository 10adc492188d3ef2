/* The inner loops of matrix products. */
#ifndef TFBUF_SIMD_MATMUL_H_
#define TFBUF_SIMD_MATMUL_H_

#include <stddef.h>
#include <stdint.h>

#include "core/simd/target.h"

/* Steps are in bytes, and nothing need be aligned. */
typedef struct Matrix {
  const char* data;
  int64_t row_step, column_step;
  int conjugate;
} Matrix;

/* target = left (rows x depth) times right (depth x columns). No size is zero. */
typedef struct Product {
  Matrix left, right;
  int64_t rows, depth, columns;
  char* target; /* its columns are adjacent */
  int64_t target_row_step;
} Product;

/* A block of this many rows of the left stays in the second-level cache. */
enum { PRODUCT_MAX_ROWS = 264, PRODUCT_MAX_COLUMNS = 1024 };

typedef void (*VectorLoop)(const Product* tile);

/* However a product is cut into tiles, each element is summed in the same order. */
typedef struct Multiplier {
  size_t (*scratch_size)(const Product* tile);
  void (*multiply)(const Product* tile, char* scratch);
  /* Products with a vector have their own order, and need no scratch. Either may be NULL. */
  VectorLoop dot;          /* one column, with both sides adjacent along the depth */
  VectorLoop combine_rows; /* one row, with the right's columns adjacent */
} Multiplier;

typedef struct MatmulLoops {
  const Multiplier* (*multiplier)(int dtype);
} MatmulLoops;

TFBUF_DECLARE_LOOPS(MatmulLoops, matmul_loops)

#endif
