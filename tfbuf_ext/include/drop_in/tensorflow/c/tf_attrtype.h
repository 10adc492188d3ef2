/* Stands in for TensorFlow's header of this name. */
#include "tfbuf/runtime.h"
