/* The inner loops of the elementwise ops. Valid as C and as C++. */
#ifndef TFBUF_SIMD_ELEMENTWISE_H_
#define TFBUF_SIMD_ELEMENTWISE_H_

#include <stdint.h>

#include "core/simd/target.h"

enum { MAX_LOOP_INPUTS = 3 };

/* Computes `count` > 0 adjacent elements. If bit i of `repeated` is set, input i is one element
 * that stands for all. No pointer need be aligned, and `out` may equal an input of its element
 * size. Returns non-zero if an element had no result: an integer division by zero, or an integer
 * to a negative power. */
typedef int (*ElementLoop)(char* out, const char* const* inputs, int64_t count, unsigned repeated);

/* A NUMPY_ function gives NumPy's result where the one before it gives TensorFlow's. */
typedef enum ElementFunction {
  FN_ADD,
  FN_SUB,
  FN_MUL,
  FN_DIV,
  FN_DIV_NO_NAN,
  FN_FLOOR_DIV,
  FN_NUMPY_FLOOR_DIV,
  FN_FLOOR_MOD,
  FN_NUMPY_FLOOR_MOD,
  FN_POW,
  FN_MAXIMUM,
  FN_MINIMUM,
  FN_SQUARED_DIFFERENCE,
  FN_RELU_GRAD,
  FN_TANH_GRAD,
  FN_CLIP,
  FN_NUMPY_CLIP,

  FN_EQUAL,
  FN_NOT_EQUAL,
  FN_LESS,
  FN_LESS_EQUAL,
  FN_GREATER,
  FN_GREATER_EQUAL,
  FN_IS_NAN,
  FN_IS_INF,
  FN_IS_FINITE,
  FN_AND,
  FN_OR,
  FN_XOR,
  FN_NOT,
  FN_LEFT_SHIFT,
  FN_NUMPY_LEFT_SHIFT,
  FN_RIGHT_SHIFT,
  FN_NUMPY_RIGHT_SHIFT,
  FN_SELECT,

  FN_NEG,
  FN_ABS,
  FN_SIGN,
  FN_SQUARE,
  FN_RECIPROCAL,
  FN_RELU,
  FN_FLOOR,
  FN_CEIL,
  FN_ROUND,
  FN_SQRT,
  FN_RSQRT,
  FN_EXP,
  FN_EXPM1,
  FN_LOG,
  FN_LOG1P,
  FN_SIN,
  FN_COS,
  FN_TANH,
  FN_SIGMOID,
  FN_ERF,
  FN_ERFC,

  FN_LIMIT,
  FN_FIRST_LOGIC = FN_EQUAL,
  FN_FIRST_UNARY = FN_NEG
} ElementFunction;

typedef enum CastMode { CAST_ROUND, CAST_TRUNCATE, CAST_NUMPY } CastMode;

/* Each `find` gives NULL if there is no such loop. */
typedef struct FunctionLoops {
  ElementLoop (*find)(int function, int dtype);
} FunctionLoops;

typedef struct CastLoops {
  ElementLoop (*find)(int source_dtype, int target_dtype, int mode);
} CastLoops;

TFBUF_DECLARE_LOOPS(FunctionLoops, arithmetic_loops)
TFBUF_DECLARE_LOOPS(FunctionLoops, logic_loops)
TFBUF_DECLARE_LOOPS(FunctionLoops, unary_loops)
TFBUF_DECLARE_LOOPS(CastLoops, cast_loops)

#endif
