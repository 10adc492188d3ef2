/* The whole C interface of tfbuf. */
#ifndef TFBUF_C_API_H_
#define TFBUF_C_API_H_

#include "tfbuf/checkpoint.h"
#include "tfbuf/context.h"
#include "tfbuf/counters.h"
#include "tfbuf/ctstring.h"
#include "tfbuf/dlpack.h"
#include "tfbuf/eager.h"
#include "tfbuf/function.h"
#include "tfbuf/handle.h"
#include "tfbuf/kernels.h"
#include "tfbuf/ops.h"
#include "tfbuf/runtime.h"
#include "tfbuf/shared.h"
#include "tfbuf/strides.h"
#include "tfbuf/tensor_proto.h"
#include "tfbuf/tf_buffer.h"
#include "tfbuf/tf_datatype.h"
#include "tfbuf/tf_status.h"
#include "tfbuf/tf_tensor.h"
#include "tfbuf/tf_tstring.h"
#include "tfbuf/unified.h"

#endif
