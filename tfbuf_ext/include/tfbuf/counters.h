/* Process-wide counts of memory and copies. */
#ifndef TFBUF_COUNTERS_H_
#define TFBUF_COUNTERS_H_

#include "tfbuf/macros.h"

TFBUF_BEGIN_DECLS

typedef enum TFBUF_Counter {
  TFBUF_LIVE_STORAGES = 0, /* Blocks of memory, allocated or wrapped, that are still held. */
  TFBUF_LIVE_BYTES = 1,    /* Their total size. */
  TFBUF_COPIES = 2,        /* Copies made by exchanges so far. */
  TFBUF_BYTES_COPIED = 3,  /* Their total size. */
  TFBUF_SNAPSHOT_BYTES = 4 /* Bytes that gradient tapes have copied so far. */
} TFBUF_Counter;

/* -1 for a counter that is not listed above. */
TF_CAPI_EXPORT int64_t TFBUF_ReadCounter(TFBUF_Counter counter);

/* Splits TFBUF_COPIES by reason. For `index` from 0 up, returns the name of a reason, borrowed for
 * as long as the process lives, and writes its count to the borrowed `copies` unless that is NULL.
 * Returns NULL past the last reason. */
TF_CAPI_EXPORT const char* TFBUF_CopyReason(int index, int64_t* copies);

TFBUF_END_DECLS

#endif
