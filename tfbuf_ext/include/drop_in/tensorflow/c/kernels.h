/* Stands in for TensorFlow's header of this name. */
#ifndef TENSORFLOW_C_KERNELS_H_
#define TENSORFLOW_C_KERNELS_H_

#include "tensorflow/c/c_api.h"
#include "tfbuf/kernels.h"

#endif
