/* Stands in for TensorFlow's header of this name. */
#ifndef TENSORFLOW_C_C_API_MACROS_H_
#define TENSORFLOW_C_C_API_MACROS_H_

#include "tfbuf/macros.h"

#endif
