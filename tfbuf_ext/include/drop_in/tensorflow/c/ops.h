/* Stands in for TensorFlow's header of this name. */
#ifndef TENSORFLOW_C_OPS_H_
#define TENSORFLOW_C_OPS_H_

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"
#include "tfbuf/ctstring.h"
#include "tfbuf/ops.h"
#include "tfbuf/runtime.h"
#include "tfbuf/tf_buffer.h"
#include "tfbuf/tf_tensor.h"

#endif
