/* Stands in for TensorFlow's header of this name. */
#ifndef TENSORFLOW_C_TF_STATUS_H_
#define TENSORFLOW_C_TF_STATUS_H_

#include "tensorflow/c/c_api_macros.h"
#include "tfbuf/tf_status.h"
#include "xla/tsl/c/tsl_status.h"

/* These are macros in TensorFlow, so a program may test for them. */
#define TF_OK TF_OK
#define TF_CANCELLED TF_CANCELLED
#define TF_UNKNOWN TF_UNKNOWN
#define TF_INVALID_ARGUMENT TF_INVALID_ARGUMENT
#define TF_DEADLINE_EXCEEDED TF_DEADLINE_EXCEEDED
#define TF_NOT_FOUND TF_NOT_FOUND
#define TF_ALREADY_EXISTS TF_ALREADY_EXISTS
#define TF_PERMISSION_DENIED TF_PERMISSION_DENIED
#define TF_RESOURCE_EXHAUSTED TF_RESOURCE_EXHAUSTED
#define TF_FAILED_PRECONDITION TF_FAILED_PRECONDITION
#define TF_ABORTED TF_ABORTED
#define TF_OUT_OF_RANGE TF_OUT_OF_RANGE
#define TF_UNIMPLEMENTED TF_UNIMPLEMENTED
#define TF_INTERNAL TF_INTERNAL
#define TF_UNAVAILABLE TF_UNAVAILABLE
#define TF_DATA_LOSS TF_DATA_LOSS
#define TF_UNAUTHENTICATED TF_UNAUTHENTICATED
#define TF_PayloadVisitor TF_PayloadVisitor

#endif
