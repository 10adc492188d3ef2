/* A run of bytes with a way to free it. */
#ifndef TFBUF_TF_BUFFER_H_
#define TFBUF_TF_BUFFER_H_

#include "tfbuf/macros.h"

TFBUF_BEGIN_DECLS

typedef struct TF_Buffer {
  const void* data; /* Owned if there is a deallocator, and borrowed otherwise. */
  size_t length;
  void (*data_deallocator)(void* data, size_t length);
} TF_Buffer;

/* Returns an owned buffer whose fields are all zero, or NULL if memory is short. */
TF_CAPI_EXPORT TF_Buffer* TF_NewBuffer(void);

/* Returns an owned buffer that holds a copy of the borrowed `bytes`, or NULL. */
TF_CAPI_EXPORT TF_Buffer* TF_NewBufferFromString(const void* bytes, size_t length);

/* Consumes `buffer`, and calls its deallocator if it has one. NULL is ignored. */
TF_CAPI_EXPORT void TF_DeleteBuffer(TF_Buffer* buffer);

/* The fields of the borrowed `buffer`, which still owns the data. All zero for NULL. */
TF_CAPI_EXPORT TF_Buffer TF_GetBuffer(TF_Buffer* buffer);

TFBUF_END_DECLS

#endif
