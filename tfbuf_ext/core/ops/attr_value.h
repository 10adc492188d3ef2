/* The value of one attr. It is here because Cython cannot spell an anonymous union. */
#ifndef TFBUF_CORE_ATTR_VALUE_H_
#define TFBUF_CORE_ATTR_VALUE_H_

#include <stdint.h>

typedef struct AttrValue {
  int kind;
  int is_list;
  int64_t count;
  union {
    int64_t integer;
    double real;
    const char* text;
    const int64_t* ints;
    const double* reals;
    struct TFE_TensorHandle* tensor;
    const struct AttrValue* items;
  };
} AttrValue;

#endif
