/* Stands in for TensorFlow's header of this name. */
#ifndef TENSORFLOW_C_TF_DATATYPE_H_
#define TENSORFLOW_C_TF_DATATYPE_H_

#include "tensorflow/c/c_api_macros.h"
#include "tfbuf/tf_datatype.h"

#endif
