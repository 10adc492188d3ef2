/* Stands in for TensorFlow's header of this name. */
#ifndef TENSORFLOW_TSL_PLATFORM_CTSTRING_INTERNAL_H_
#define TENSORFLOW_TSL_PLATFORM_CTSTRING_INTERNAL_H_

#include <limits.h>

#include "tfbuf/ctstring.h"

/* tfbuf runs on little-endian processors only. */
#define TF_TSTRING_LITTLE_ENDIAN 1
#define TF_le32toh(value) (value)

/* `self` is borrowed. */
typedef void (*tstring_owner_ref_t)(struct TStringOwnerCApi* self);
typedef bool (*tstring_owner_unref_t)(struct TStringOwnerCApi* self);

/* The forms of a string that are not stored inline. */
typedef union TF_TString_Union {
  TF_TString_Large large;
  TF_TString_Offset offset;
  TF_TString_View view;
  TF_TString_Raw raw;
} TF_TString_Union;

static inline uint32_t TF_swap32(uint32_t value) { return __builtin_bswap32(value); }
static inline size_t TF_align16(size_t size) { return (size + 15) / 16 * 16; }
static inline size_t TF_max(size_t first, size_t second) { return first < second ? second : first; }
static inline size_t TF_min(size_t first, size_t second) { return second < first ? second : first; }

/* Between a string's size and its `size` field, which holds the type too. */
static inline size_t TF_TString_ToActualSizeT(size_t field) { return field / 4; }
static inline size_t TF_TString_ToInternalSizeT(size_t size, TF_TString_Type type) {
  return size * 4 + (size_t)type;
}

#endif
