/* Stands in for TensorFlow's header of this name. */
#ifndef TENSORFLOW_C_TF_ATTRTYPE_H_
#define TENSORFLOW_C_TF_ATTRTYPE_H_

#include "tfbuf/runtime.h"

#endif
