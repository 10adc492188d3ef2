/* Stands in for TensorFlow's header of this name. */
#include "tfbuf/ctstring.h"
#include "tfbuf/eager.h"
#include "tfbuf/function.h"
#include "tfbuf/tensor_proto.h"
#include "tfbuf/tf_buffer.h"
