/* Stands in for TensorFlow's header of this name. */
#ifndef TENSORFLOW_C_EAGER_C_API_H_
#define TENSORFLOW_C_EAGER_C_API_H_

#include "tensorflow/c/c_api.h"
#include "tfbuf/eager.h"

#endif
