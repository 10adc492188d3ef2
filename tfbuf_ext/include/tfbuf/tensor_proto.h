/* Tensors to and from serialised TensorProto messages. */
#ifndef TFBUF_TENSOR_PROTO_H_
#define TFBUF_TENSOR_PROTO_H_

#include "tfbuf/macros.h"
#include "tfbuf/tf_buffer.h"
#include "tfbuf/tf_status.h"
#include "tfbuf/tf_tensor.h"

TFBUF_BEGIN_DECLS

/* A few bytes of proto can claim any size, so a tensor past this one is refused by default. */
#define TFBUF_MAX_PROTO_TENSOR_BYTES (INT64_C(1) << 31)

/* Gives the borrowed tensor `to` the dtype, shape and elements in the borrowed `from`, in new
 * memory, and lets go of its old memory. On failure `to` is unchanged. */
TF_CAPI_EXPORT void TF_TensorFromProto(const TF_Buffer* from, TF_Tensor* to, TF_Status* status);

/* The same with the caller's limit on the tensor's bytes, which include its strings' text. */
TF_CAPI_EXPORT void TFBUF_TensorFromProto(const TF_Buffer* from, TF_Tensor* to, size_t max_bytes,
                                          TF_Status* status);

/* Serialises the borrowed `from` into the borrowed buffer `to`, which then owns the bytes, and
 * frees what it owned before. A message past protobuf's 2 GB is refused. On failure `to` is
 * unchanged. */
TF_CAPI_EXPORT void TFBUF_TensorToProto(const TF_Tensor* from, TF_Buffer* to, TF_Status* status);

TFBUF_END_DECLS

#endif
