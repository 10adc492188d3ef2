/* Stands in for TensorFlow's header of this name. */
#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"
#include "tfbuf/checkpoint.h"
