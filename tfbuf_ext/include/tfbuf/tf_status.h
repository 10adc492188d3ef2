/* How calls report failure. */
#ifndef TFBUF_TF_STATUS_H_
#define TFBUF_TF_STATUS_H_

#include "tfbuf/macros.h"

TFBUF_BEGIN_DECLS

typedef enum TSL_Code {
  TF_OK = 0,
  TF_CANCELLED = 1,
  TF_UNKNOWN = 2,
  TF_INVALID_ARGUMENT = 3,
  TF_DEADLINE_EXCEEDED = 4,
  TF_NOT_FOUND = 5,
  TF_ALREADY_EXISTS = 6,
  TF_PERMISSION_DENIED = 7,
  TF_RESOURCE_EXHAUSTED = 8,
  TF_FAILED_PRECONDITION = 9,
  TF_ABORTED = 10,
  TF_OUT_OF_RANGE = 11,
  TF_UNIMPLEMENTED = 12,
  TF_INTERNAL = 13,
  TF_UNAVAILABLE = 14,
  TF_DATA_LOSS = 15,
  TF_UNAUTHENTICATED = 16
} TF_Code;

/* A code, a message and payloads, for one thread at a time. Every `status` argument in this
 * library is borrowed. It may be NULL, and a failure then goes to TFBUF_LastError. */
typedef struct TSL_Status TF_Status;

/* Returns an owned status that reads TF_OK, or NULL if memory is short. */
TF_CAPI_EXPORT TF_Status* TF_NewStatus(void);

/* Consumes `status`. NULL is ignored. */
TF_CAPI_EXPORT void TF_DeleteStatus(TF_Status* status);

/* Copies the borrowed `message` and clears the payloads. TF_OK keeps no message, and a code that
 * is not listed above becomes TF_UNKNOWN. */
TF_CAPI_EXPORT void TF_SetStatus(TF_Status* status, TF_Code code, const char* message);

/* Sets the code that matches an errno value, and the message "<context>; <strerror text>".
 * `context` is borrowed. */
TF_CAPI_EXPORT void TF_SetStatusFromIOError(TF_Status* status, int error_number,
                                            const char* context);

/* Copies the borrowed `key` and `value`, replacing any value under that key. A status that reads
 * TF_OK takes no payloads. */
TF_CAPI_EXPORT void TF_SetPayload(TF_Status* status, const char* key, const char* value);

/* `key` and `value` are borrowed for the call. The visitor must not change the status. */
typedef void (*TF_PayloadVisitor)(const char* key, const char* value, void* capture);

/* Calls `visitor` once for each payload, passing `capture` through. */
TF_CAPI_EXPORT void TF_ForEachPayload(const TF_Status* status, TF_PayloadVisitor visitor,
                                      void* capture);

/* A NULL status reads TF_INVALID_ARGUMENT. */
TF_CAPI_EXPORT TF_Code TF_GetCode(const TF_Status* status);

/* Borrowed until the status next changes. Never NULL. */
TF_CAPI_EXPORT const char* TF_Message(const TF_Status* status);

/* Why the latest call on this thread that had no status to report to failed, or "". As with errno,
 * success leaves it alone. Borrowed until the next such failure on this thread. */
TF_CAPI_EXPORT const char* TFBUF_LastError(void);

/* Empties TFBUF_LastError, so that the failure of a call that returns nothing can be seen. */
TF_CAPI_EXPORT void TFBUF_ClearLastError(void);

TFBUF_END_DECLS

#endif
