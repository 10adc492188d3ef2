/* The TF_TString_* helpers, which TensorFlow has as inline functions and does not export. Every
 * pointer is borrowed. If memory is short a string stays as it was, and a result is NULL. */
#ifndef TFBUF_CTSTRING_H_
#define TFBUF_CTSTRING_H_

#include <stdlib.h>
#include <string.h>

#include "tfbuf/tf_tstring.h"

#define TF_TString_Init TF_StringInit
#define TF_TString_Dealloc TF_StringDealloc
#define TF_TString_Copy TF_StringCopy
#define TF_TString_AssignView TF_StringAssignView
#define TF_TString_GetType TF_StringGetType
#define TF_TString_GetSize TF_StringGetSize
#define TF_TString_GetCapacity TF_StringGetCapacity
#define TF_TString_GetDataPointer TF_StringGetDataPointer

/* The string takes a reference of its own to `owner`, which may be NULL. */
static inline void TF_TString_AssignViewWithOwner(TF_TString* string, const char* bytes,
                                                  size_t size, TStringOwnerCApi* owner) {
  if (owner != NULL) owner->ref(owner);
  TF_StringDealloc(string);
  string->u.view.size = size << 2 | TF_TSTR_VIEW;
  string->u.view.ptr = bytes;
  string->u.view.owner_ref = owner;
}

/* Moves the first `keep` bytes into a block that the string owns, with room for `capacity`. */
static inline bool tfbuf_string_rehouse(TF_TString* string, size_t keep, size_t capacity) {
  char* block = capacity <= SIZE_MAX >> 2 ? (char*)malloc((capacity | 15) + 1) : NULL;
  if (block == NULL) return false;
  if (keep > 0) memcpy(block, TF_StringGetDataPointer(string), keep);
  block[keep] = '\0';
  TF_StringDealloc(string);
  string->u.large.size = keep << 2 | TF_TSTR_LARGE;
  string->u.large.cap = capacity | 15;
  string->u.large.ptr = block;
  return true;
}

/* Keeps the bytes that fit, and returns the writable data. */
static inline char* TF_TString_ResizeUninitialized(TF_TString* string, size_t size) {
  size_t keep = TF_StringGetSize(string) < size ? TF_StringGetSize(string) : size;
  if (size <= TF_TString_SmallCapacity) {
    TF_StringCopy(string, TF_StringGetDataPointer(string), keep);
    string->u.smll.size = (uint8_t)(size << 2);
    return string->u.smll.str;
  }
  if (size > TF_StringGetCapacity(string) && !tfbuf_string_rehouse(string, keep, size)) return NULL;
  string->u.large.size = size << 2 | TF_TSTR_LARGE;
  string->u.large.ptr[size] = '\0';
  return string->u.large.ptr;
}

/* The same, with any new bytes set to `fill`. */
static inline char* TF_TString_Resize(TF_TString* string, size_t size, char fill) {
  size_t before = TF_StringGetSize(string);
  char* data = TF_TString_ResizeUninitialized(string, size);
  if (data != NULL && size > before) memset(data + before, fill, size - before);
  return data;
}

/* A view becomes a copy first. */
static inline char* TF_TString_GetMutableDataPointer(TF_TString* string) {
  if (TF_StringGetType(string) == TF_TSTR_LARGE) return string->u.large.ptr;
  return TF_TString_ResizeUninitialized(string, TF_StringGetSize(string));
}

static inline void TF_TString_Reserve(TF_TString* string, size_t capacity) {
  size_t size = TF_StringGetSize(string);
  if (capacity > TF_TString_SmallCapacity && capacity > TF_StringGetCapacity(string)) {
    tfbuf_string_rehouse(string, size, capacity > size ? capacity : size);
  }
}

/* At least doubles the capacity when it grows. */
static inline void TF_TString_ReserveAmortized(TF_TString* string, size_t capacity) {
  size_t before = TF_StringGetCapacity(string);
  if (capacity > before) TF_TString_Reserve(string, capacity > 2 * before ? capacity : 2 * before);
}

/* `bytes` may lie inside the string. */
static inline void TF_TString_AppendN(TF_TString* string, const char* bytes, size_t size) {
  size_t before = TF_StringGetSize(string);
  uintptr_t offset = (uintptr_t)bytes - (uintptr_t)TF_StringGetDataPointer(string);
  char* data;
  if (size == 0 || size > SIZE_MAX >> 2) return;
  TF_TString_ReserveAmortized(string, before + size);
  data = TF_TString_ResizeUninitialized(string, before + size);
  if (data != NULL) memmove(data + before, offset < before ? data + offset : bytes, size);
}

static inline void TF_TString_Append(TF_TString* string, const TF_TString* other) {
  TF_TString_AppendN(string, TF_StringGetDataPointer(other), TF_StringGetSize(other));
}

/* Owned bytes are copied, and borrowed ones are viewed again. */
static inline void TF_TString_Assign(TF_TString* string, const TF_TString* other) {
  const char* bytes = TF_StringGetDataPointer(other);
  size_t size = TF_StringGetSize(other);
  if (string == other) return;
  if (TF_StringGetType(other) == TF_TSTR_VIEW) {
    TF_TString_AssignViewWithOwner(string, bytes, size, other->u.view.owner_ref);
  } else if (TF_StringGetType(other) == TF_TSTR_OFFSET) {
    TF_StringAssignView(string, bytes, size);
  } else {
    TF_StringCopy(string, bytes, size);
  }
}

/* The same, except that a large string hands over its block and is left empty. */
static inline void TF_TString_Move(TF_TString* string, TF_TString* other) {
  if (string == other || TF_StringGetType(other) != TF_TSTR_LARGE) {
    TF_TString_Assign(string, other);
    return;
  }
  TF_StringDealloc(string);
  *string = *other;
  TF_StringInit(other);
}

#endif
