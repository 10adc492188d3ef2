/* Stands in for TensorFlow's header of this name. */
#include "tfbuf/ctstring.h"
#include "tfbuf/tf_tensor.h"
