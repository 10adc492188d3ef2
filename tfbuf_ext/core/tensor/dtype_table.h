/* The one description of each element type, indexed by TF_DataType. */
#ifndef TFBUF_CORE_DTYPE_TABLE_H_
#define TFBUF_CORE_DTYPE_TABLE_H_

#include <stddef.h>

#include "tfbuf/tf_datatype.h"
#include "tfbuf/tf_status.h"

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

/* What elements need if they own something, so that their bytes can be neither copied nor
 * reinterpreted. A type of plain bytes has no steps. */
typedef struct ElementSteps {
  /* Makes empty elements in raw memory. It cannot fail. */
  void (*construct)(void* elements, size_t count);
  /* Assigns to a constructed element, and releases its old value. If it returns -1, it has set the
   * status and changed nothing. */
  int (*copy)(void* target, const void* source, TF_Status* status);
  /* Releases what the elements own, and leaves raw memory. */
  void (*destroy)(void* elements, size_t count);
} ElementSteps;

/* These are in tstring.pyx. */
void tfbuf_construct_strings(void* elements, size_t count);
int tfbuf_copy_string(void* target, const void* source, TF_Status* status);
void tfbuf_destroy_strings(void* elements, size_t count);

static const ElementSteps STRING_STEPS = {tfbuf_construct_strings, tfbuf_copy_string,
                                          tfbuf_destroy_strings};

typedef struct DTypeInfo {
  const char* name;      /* As in NumPy and ml_dtypes. */
  const char* spec_name; /* As in TensorFlow's op definitions. */
  uint8_t size;          /* Bytes that one element takes in memory. */
  uint8_t kind;
  uint8_t dlpack_code;
  uint8_t dlpack_bits;       /* 0 if DLPack has no such type. */
  bool in_tensorflow_dlpack; /* Whether TensorFlow's own DLPack calls take it. */
  const ElementSteps* steps; /* NULL for plain bytes. */
} DTypeInfo;

enum { DTYPE_LIMIT = TF_FLOAT4_E2M1FN + 1 };

/* Room for one element of any type. */
typedef struct AnyElement {
  uint64_t words[3];
} AnyElement;

__attribute__((unused)) static const DTypeInfo DTYPES[DTYPE_LIMIT] = {
    {"invalid", "invalid", 0, KIND_NONE, 0, 0, false, NULL},
    {"float32", "float", 4, KIND_FLOAT, 2, 32, true, NULL},
    {"float64", "double", 8, KIND_FLOAT, 2, 64, true, NULL},
    {"int32", "int32", 4, KIND_INT, 0, 32, true, NULL},
    {"uint8", "uint8", 1, KIND_UINT, 1, 8, true, NULL},
    {"int16", "int16", 2, KIND_INT, 0, 16, true, NULL},
    {"int8", "int8", 1, KIND_INT, 0, 8, true, NULL},
    {"string", "string", 24, KIND_STRING, 0, 0, false, &STRING_STEPS},
    {"complex64", "complex64", 8, KIND_COMPLEX, 5, 64, true, NULL},
    {"int64", "int64", 8, KIND_INT, 0, 64, true, NULL},
    {"bool", "bool", 1, KIND_BOOL, 6, 8, true, NULL},
    {"qint8", "qint8", 1, KIND_QUANTIZED, 0, 0, false, NULL},
    {"quint8", "quint8", 1, KIND_QUANTIZED, 0, 0, false, NULL},
    {"qint32", "qint32", 4, KIND_QUANTIZED, 0, 0, false, NULL},
    {"bfloat16", "bfloat16", 2, KIND_FLOAT, 4, 16, true, NULL},
    {"qint16", "qint16", 2, KIND_QUANTIZED, 0, 0, false, NULL},
    {"quint16", "quint16", 2, KIND_QUANTIZED, 0, 0, false, NULL},
    {"uint16", "uint16", 2, KIND_UINT, 1, 16, true, NULL},
    {"complex128", "complex128", 16, KIND_COMPLEX, 5, 128, true, NULL},
    {"float16", "half", 2, KIND_FLOAT, 2, 16, true, NULL},
    {"resource", "resource", 0, KIND_NONE, 0, 0, false, NULL},
    {"variant", "variant", 0, KIND_NONE, 0, 0, false, NULL},
    {"uint32", "uint32", 4, KIND_UINT, 1, 32, true, NULL},
    {"uint64", "uint64", 8, KIND_UINT, 1, 64, true, NULL},
    {"float8_e5m2", "float8_e5m2", 1, KIND_FLOAT, 12, 8, false, NULL},
    {"float8_e4m3fn", "float8_e4m3fn", 1, KIND_FLOAT, 10, 8, false, NULL},
    {"float8_e4m3fnuz", "float8_e4m3fnuz", 1, KIND_FLOAT, 11, 8, false, NULL},
    {"float8_e4m3b11fnuz", "float8_e4m3b11fnuz", 1, KIND_FLOAT, 9, 8, false, NULL},
    {"float8_e5m2fnuz", "float8_e5m2fnuz", 1, KIND_FLOAT, 13, 8, false, NULL},
    {"int4", "int4", 1, KIND_INT, 0, 4, false, NULL},
    {"uint4", "uint4", 1, KIND_UINT, 1, 4, false, NULL},
    {"int2", "int2", 1, KIND_INT, 0, 2, false, NULL},
    {"uint2", "uint2", 1, KIND_UINT, 1, 2, false, NULL},
    {"float4_e2m1fn", "float4_e2m1fn", 1, KIND_FLOAT, 17, 4, false, NULL},
};

#endif
