/* The elements of a TF_STRING tensor. */
#ifndef TFBUF_TF_TSTRING_H_
#define TFBUF_TF_TSTRING_H_

#include "tfbuf/macros.h"

TFBUF_BEGIN_DECLS

/* The low two bits of a string's first byte. Each `size` field below holds the size shifted left
 * by two, above those bits. */
typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,  /* Up to 22 bytes, inside the struct. */
  TF_TSTR_LARGE = 1,  /* An owned block from malloc. */
  TF_TSTR_OFFSET = 2, /* Bytes at a distance from the struct. */
  TF_TSTR_VIEW = 3,   /* Borrowed bytes, perhaps with a counted owner. */
  TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;

/* Keeps the bytes of a view alive. */
typedef struct TStringOwnerCApi {
  void (*ref)(struct TStringOwnerCApi* self);
  bool (*unref)(struct TStringOwnerCApi* self);
  void* obj;
} TStringOwnerCApi;

enum { TF_TString_SmallCapacity = 22 };

typedef struct TF_TString_Small {
  uint8_t size;
  char str[TF_TString_SmallCapacity + 1];
} TF_TString_Small;

typedef struct TF_TString_Large {
  size_t size;
  size_t cap;
  char* ptr;
} TF_TString_Large;

typedef struct TF_TString_Offset {
  uint32_t size;
  uint32_t offset;
  uint32_t count;
} TF_TString_Offset;

typedef struct TF_TString_View {
  size_t size;
  const char* ptr;
  TStringOwnerCApi* owner_ref;
} TF_TString_View;

typedef struct TF_TString_Raw {
  uint8_t raw[24];
} TF_TString_Raw;

/* 24 bytes. All zero is the empty string. */
typedef struct TF_TString {
  union {
    TF_TString_Small smll;
    TF_TString_Large large;
    TF_TString_Offset offset;
    TF_TString_View view;
    TF_TString_Raw raw;
  } u;
} TF_TString;

/* Each `string` below is borrowed. A NULL one is reported to TFBUF_LastError and reads as empty. */

/* Makes uninitialised memory an empty string. */
TF_CAPI_EXPORT void TF_StringInit(TF_TString* string);

/* Replaces the contents with a NUL-terminated copy of the borrowed `bytes`, which may lie inside
 * the string. If memory is short the string stays as it was, and TFBUF_LastError says so. */
TF_CAPI_EXPORT void TF_StringCopy(TF_TString* string, const char* bytes, size_t size);

/* Replaces the contents with a view. `bytes` is borrowed for as long as the view lasts. */
TF_CAPI_EXPORT void TF_StringAssignView(TF_TString* string, const char* bytes, size_t size);

/* Borrowed until the string changes or moves. */
TF_CAPI_EXPORT const char* TF_StringGetDataPointer(const TF_TString* string);

TF_CAPI_EXPORT TF_TString_Type TF_StringGetType(const TF_TString* string);
TF_CAPI_EXPORT size_t TF_StringGetSize(const TF_TString* string);

/* 0 for a string that does not own its bytes. */
TF_CAPI_EXPORT size_t TF_StringGetCapacity(const TF_TString* string);

/* Releases what a large string or an owned view holds, and leaves it empty. */
TF_CAPI_EXPORT void TF_StringDealloc(TF_TString* string);

TFBUF_END_DECLS

#endif
