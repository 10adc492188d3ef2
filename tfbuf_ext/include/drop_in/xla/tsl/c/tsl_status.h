/* Stands in for TensorFlow's header of this name. */
#ifndef XLA_TSL_C_TSL_STATUS_H_
#define XLA_TSL_C_TSL_STATUS_H_

#include "tfbuf/tf_status.h"

/* Each is another name for what tfbuf/tf_status.h describes. */
typedef TF_Status TSL_Status;
typedef TF_Code TSL_Code;
typedef TF_PayloadVisitor TSL_PayloadVisitor;

#define TSL_OK TF_OK
#define TSL_CANCELLED TF_CANCELLED
#define TSL_UNKNOWN TF_UNKNOWN
#define TSL_INVALID_ARGUMENT TF_INVALID_ARGUMENT
#define TSL_DEADLINE_EXCEEDED TF_DEADLINE_EXCEEDED
#define TSL_NOT_FOUND TF_NOT_FOUND
#define TSL_ALREADY_EXISTS TF_ALREADY_EXISTS
#define TSL_PERMISSION_DENIED TF_PERMISSION_DENIED
#define TSL_RESOURCE_EXHAUSTED TF_RESOURCE_EXHAUSTED
#define TSL_FAILED_PRECONDITION TF_FAILED_PRECONDITION
#define TSL_ABORTED TF_ABORTED
#define TSL_OUT_OF_RANGE TF_OUT_OF_RANGE
#define TSL_UNIMPLEMENTED TF_UNIMPLEMENTED
#define TSL_INTERNAL TF_INTERNAL
#define TSL_UNAVAILABLE TF_UNAVAILABLE
#define TSL_DATA_LOSS TF_DATA_LOSS
#define TSL_UNAUTHENTICATED TF_UNAUTHENTICATED

#define TSL_NewStatus TF_NewStatus
#define TSL_DeleteStatus TF_DeleteStatus
#define TSL_SetStatus TF_SetStatus
#define TSL_SetStatusFromIOError TF_SetStatusFromIOError
#define TSL_SetPayload TF_SetPayload
#define TSL_ForEachPayload TF_ForEachPayload
#define TSL_GetCode TF_GetCode
#define TSL_Message TF_Message

#endif
