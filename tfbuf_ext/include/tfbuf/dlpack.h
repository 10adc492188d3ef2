/* DLPack import and export. The structs are only named here: include DLPack's own header, before or
 * after this one, to read or fill them.
 *
 * An export borrows the handle and returns an owned struct that keeps the memory alive until its
 * deleter is called. An import returns an owned handle and consumes the struct; an import that
 * fails leaves the struct with the caller. Neither copies. */
#ifndef TFBUF_DLPACK_H_
#define TFBUF_DLPACK_H_

#include "tfbuf/handle.h"

TFBUF_BEGIN_DECLS

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* Returns a DLManagedTensor. That struct has no flags, so a read-only handle is refused. Takes the
 * element types that TensorFlow does, which leaves out 8-bit floats and sub-byte types. */
TF_CAPI_EXPORT void* TFE_HandleToDLPack(TFE_TensorHandle* handle, TF_Status* status);

/* Takes a DLManagedTensor within TensorFlow's limits: compact host memory, no byte offset, and the
 * element types above. `context` is not used, and may be NULL. */
TF_CAPI_EXPORT TFE_TensorHandle* TFE_HandleFromDLPack(void* managed, TF_Status* status,
                                                      TFE_Context* context);

/* Consumes a DLManagedTensor by calling its deleter. NULL is ignored. */
TF_CAPI_EXPORT void TFE_CallDLManagedTensorDeleter(void* managed);

/* Returns an owned DLDevice. Release it with free(). */
TF_CAPI_EXPORT void* TFE_GetDLDevice(TFE_TensorHandle* handle, TF_Status* status);

/* As the two above, for any strides, offset and device, and for 8-bit floats too. */
TF_CAPI_EXPORT struct DLManagedTensor* TFBUF_HandleToDLPack(TFE_TensorHandle* handle,
                                                            TF_Status* status);
TF_CAPI_EXPORT TFE_TensorHandle* TFBUF_HandleFromDLPack(struct DLManagedTensor* managed,
                                                        TF_Status* status);

/* DLPack 1.3. The read-only flag is kept both ways, and sub-byte types travel padded. */
TF_CAPI_EXPORT struct DLManagedTensorVersioned* TFBUF_HandleToDLPackVersioned(
    TFE_TensorHandle* handle, TF_Status* status);
TF_CAPI_EXPORT TFE_TensorHandle* TFBUF_HandleFromDLPackVersioned(
    struct DLManagedTensorVersioned* managed, TF_Status* status);

TFBUF_END_DECLS

#endif
