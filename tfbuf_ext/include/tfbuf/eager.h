/* Running ops: make a TFE_Op, add its inputs and attrs, and execute it. */
#ifndef TFBUF_EAGER_H_
#define TFBUF_EAGER_H_

#include "tfbuf/context.h"

TFBUF_BEGIN_DECLS

/* For one thread at a time. Unless a comment says otherwise, every pointer argument is borrowed for
 * the call, and a query that fails returns -1 or NULL. */
typedef struct TFE_Op TFE_Op;

/* Returns an owned op, or NULL. `context` is borrowed for as long as the op is used. */
TF_CAPI_EXPORT TFE_Op* TFE_NewOp(TFE_Context* context, const char* name, TF_Status* status);

/* Consumes `op`. NULL is ignored. */
TF_CAPI_EXPORT void TFE_DeleteOp(TFE_Op* op);

/* Makes `op` a new op of the given name, with no inputs or attrs. `device_name` may be NULL. */
TF_CAPI_EXPORT void TFE_OpReset(TFE_Op* op, const char* name, const char* device_name,
                                TF_Status* status);

/* These three results are borrowed until the op next changes. */
TF_CAPI_EXPORT const char* TFE_OpGetName(const TFE_Op* op, TF_Status* status);
TF_CAPI_EXPORT TFE_Context* TFE_OpGetContext(const TFE_Op* op, TF_Status* status);
TF_CAPI_EXPORT const char* TFE_OpGetDevice(const TFE_Op* op, TF_Status* status);

/* Takes any well-formed name, such as "/device:CPU:0". TFE_Execute refuses all but the host. */
TF_CAPI_EXPORT void TFE_OpSetDevice(TFE_Op* op, const char* device_name, TF_Status* status);

/* Each adds the next argument, and sets the attrs that give its dtype and length. The op takes
 * references of its own. If it becomes the only holder of an input, the memory may be reused. */
TF_CAPI_EXPORT void TFE_OpAddInput(TFE_Op* op, TFE_TensorHandle* input, TF_Status* status);
TF_CAPI_EXPORT void TFE_OpAddInputList(TFE_Op* op, TFE_TensorHandle** inputs, int count,
                                       TF_Status* status);

TF_CAPI_EXPORT int TFE_OpGetFlatInputCount(const TFE_Op* op, TF_Status* status);

/* Borrowed for as long as the op holds the input. */
TF_CAPI_EXPORT TFE_TensorHandle* TFE_OpGetFlatInput(const TFE_Op* op, int index, TF_Status* status);

/* How many tensors the named argument stands for, given the attrs that are set so far. */
TF_CAPI_EXPORT int TFE_OpGetInputLength(TFE_Op* op, const char* name, TF_Status* status);
TF_CAPI_EXPORT int TFE_OpGetOutputLength(TFE_Op* op, const char* name, TF_Status* status);

/* What the op's definition says of an attr. */
TF_CAPI_EXPORT TF_AttrType TFE_OpGetAttrType(TFE_Op* op, const char* name, unsigned char* is_list,
                                             TF_Status* status);
TF_CAPI_EXPORT TF_AttrType TFE_OpNameGetAttrType(TFE_Context* context, const char* op_name,
                                                 const char* name, unsigned char* is_list,
                                                 TF_Status* status);

/* The setters copy their values. An attr keeps the first value that it gets, even an inferred one.
 * An unknown name is logged and ignored. A setter that has no status leaves its failure for
 * TFE_Execute to report. A negative rank means an unknown one. A function is given by its name, so
 * one that has attrs set is refused. */
TF_CAPI_EXPORT void TFE_OpSetAttrString(TFE_Op* op, const char* name, const void* value,
                                        size_t length);
TF_CAPI_EXPORT void TFE_OpSetAttrInt(TFE_Op* op, const char* name, int64_t value);
TF_CAPI_EXPORT void TFE_OpSetAttrFloat(TFE_Op* op, const char* name, float value);
TF_CAPI_EXPORT void TFE_OpSetAttrBool(TFE_Op* op, const char* name, unsigned char value);
TF_CAPI_EXPORT void TFE_OpSetAttrType(TFE_Op* op, const char* name, TF_DataType value);
TF_CAPI_EXPORT void TFE_OpSetAttrShape(TFE_Op* op, const char* name, const int64_t* dims,
                                       int num_dims, TF_Status* status);
TF_CAPI_EXPORT void TFE_OpSetAttrTensor(TFE_Op* op, const char* name, TF_Tensor* tensor,
                                        TF_Status* status);
TF_CAPI_EXPORT void TFE_OpSetAttrFunction(TFE_Op* op, const char* name, const TFE_Op* value);
TF_CAPI_EXPORT void TFE_OpSetAttrFunctionName(TFE_Op* op, const char* name, const char* value,
                                              size_t length);
TF_CAPI_EXPORT void TFE_OpSetAttrStringList(TFE_Op* op, const char* name, const void* const* values,
                                            const size_t* lengths, int count);
TF_CAPI_EXPORT void TFE_OpSetAttrIntList(TFE_Op* op, const char* name, const int64_t* values,
                                         int count);
TF_CAPI_EXPORT void TFE_OpSetAttrFloatList(TFE_Op* op, const char* name, const float* values,
                                           int count);
TF_CAPI_EXPORT void TFE_OpSetAttrBoolList(TFE_Op* op, const char* name, const unsigned char* values,
                                          int count);
TF_CAPI_EXPORT void TFE_OpSetAttrTypeList(TFE_Op* op, const char* name, const TF_DataType* values,
                                          int count);
TF_CAPI_EXPORT void TFE_OpSetAttrShapeList(TFE_Op* op, const char* name, const int64_t** dims,
                                           const int* num_dims, int count, TF_Status* status);
TF_CAPI_EXPORT void TFE_OpSetAttrFunctionList(TFE_Op* op, const char* name, const TFE_Op** values,
                                              int count);

/* Runs the op. `*count` is the room in `outputs`, which receives owned handles, or NULLs if the
 * kernel fails. Each is compact, writable and 64-byte aligned. Once the kernel has run, well or
 * not, `*count` is the number of outputs, and the op has dropped its inputs and kept its attrs.
 * An earlier refusal changes nothing. */
TF_CAPI_EXPORT void TFE_Execute(TFE_Op* op, TFE_TensorHandle** outputs, int* count,
                                TF_Status* status);

TFBUF_END_DECLS

#endif
