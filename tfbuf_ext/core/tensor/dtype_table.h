/* The one description of each element type, indexed by TF_DataType. */
#ifndef TFBUF_CORE_DTYPE_TABLE_H_
#define TFBUF_CORE_DTYPE_TABLE_H_

#include "tfbuf/tf_datatype.h"

typedef enum DTypeKind {
  KIND_NONE, /* No tensor can have this type. */
  KIND_BOOL,
  KIND_INT,
  KIND_UINT,
  KIND_FLOAT,
  KIND_COMPLEX,
  KIND_QUANTIZED,
  KIND_STRING
} DTypeKind;

typedef struct DTypeInfo {
  const char* name;      /* As in NumPy and ml_dtypes. */
  const char* spec_name; /* As in TensorFlow's op definitions. */
  uint8_t size;          /* Bytes that one element takes in memory. */
  uint8_t kind;
  uint8_t dlpack_code;
  uint8_t dlpack_bits;       /* 0 if DLPack has no such type. */
  bool in_tensorflow_dlpack; /* Whether TensorFlow's own DLPack calls take it. */
} DTypeInfo;

enum { DTYPE_LIMIT = TF_FLOAT4_E2M1FN + 1 };

__attribute__((unused)) static const DTypeInfo DTYPES[DTYPE_LIMIT] = {
    {"invalid", "invalid", 0, KIND_NONE, 0, 0, false},
    {"float32", "float", 4, KIND_FLOAT, 2, 32, true},
    {"float64", "double", 8, KIND_FLOAT, 2, 64, true},
    {"int32", "int32", 4, KIND_INT, 0, 32, true},
    {"uint8", "uint8", 1, KIND_UINT, 1, 8, true},
    {"int16", "int16", 2, KIND_INT, 0, 16, true},
    {"int8", "int8", 1, KIND_INT, 0, 8, true},
    {"string", "string", 24, KIND_STRING, 0, 0, false},
    {"complex64", "complex64", 8, KIND_COMPLEX, 5, 64, true},
    {"int64", "int64", 8, KIND_INT, 0, 64, true},
    {"bool", "bool", 1, KIND_BOOL, 6, 8, true},
    {"qint8", "qint8", 1, KIND_QUANTIZED, 0, 0, false},
    {"quint8", "quint8", 1, KIND_QUANTIZED, 0, 0, false},
    {"qint32", "qint32", 4, KIND_QUANTIZED, 0, 0, false},
    {"bfloat16", "bfloat16", 2, KIND_FLOAT, 4, 16, true},
    {"qint16", "qint16", 2, KIND_QUANTIZED, 0, 0, false},
    {"quint16", "quint16", 2, KIND_QUANTIZED, 0, 0, false},
    {"uint16", "uint16", 2, KIND_UINT, 1, 16, true},
    {"complex128", "complex128", 16, KIND_COMPLEX, 5, 128, true},
    {"float16", "half", 2, KIND_FLOAT, 2, 16, true},
    {"resource", "resource", 0, KIND_NONE, 0, 0, false},
    {"variant", "variant", 0, KIND_NONE, 0, 0, false},
    {"uint32", "uint32", 4, KIND_UINT, 1, 32, true},
    {"uint64", "uint64", 8, KIND_UINT, 1, 64, true},
    {"float8_e5m2", "float8_e5m2", 1, KIND_FLOAT, 12, 8, false},
    {"float8_e4m3fn", "float8_e4m3fn", 1, KIND_FLOAT, 10, 8, false},
    {"float8_e4m3fnuz", "float8_e4m3fnuz", 1, KIND_FLOAT, 11, 8, false},
    {"float8_e4m3b11fnuz", "float8_e4m3b11fnuz", 1, KIND_FLOAT, 9, 8, false},
    {"float8_e5m2fnuz", "float8_e5m2fnuz", 1, KIND_FLOAT, 13, 8, false},
    {"int4", "int4", 1, KIND_INT, 0, 4, false},
    {"uint4", "uint4", 1, KIND_UINT, 1, 4, false},
    {"int2", "int2", 1, KIND_INT, 0, 2, false},
    {"uint2", "uint2", 1, KIND_UINT, 1, 2, false},
    {"float4_e2m1fn", "float4_e2m1fn", 1, KIND_FLOAT, 17, 4, false},
};

#endif
