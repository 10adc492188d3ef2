/* Stands in for TensorFlow's header of this name. */
#include "tfbuf/tf_tensor.h"
