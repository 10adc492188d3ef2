/* Tensor handles: counted, immutable descriptions of strided memory on some device. */
#ifndef TFBUF_HANDLE_H_
#define TFBUF_HANDLE_H_

#include "tfbuf/tf_tensor.h"

TFBUF_BEGIN_DECLS

/* Any number of threads may use one handle. Unless a comment says otherwise, a `handle` is
 * borrowed. A query that fails returns -1, or NULL. */
typedef struct TFE_TensorHandle TFE_TensorHandle;
typedef struct TFE_Context TFE_Context;

/* Returns an owned handle that shares the memory of the borrowed `tensor`. */
TF_CAPI_EXPORT TFE_TensorHandle* TFE_NewTensorHandle(const TF_Tensor* tensor, TF_Status* status);

/* Returns an owned handle over strided host memory at any alignment, with no copy. The element
 * whose indices are all zero is `offset` bytes into `data`, and every element must lie within
 * `length` bytes of `data`. `dims` and `strides` are borrowed; strides count elements, and NULL
 * means row-major. Consumes `data`, on failure too. */
TF_CAPI_EXPORT TFE_TensorHandle* TFBUF_WrapStrided(TF_DataType dtype, const int64_t* dims,
                                                   const int64_t* strides, int num_dims, void* data,
                                                   size_t length, size_t offset, bool read_only,
                                                   TFBUF_Deallocator deallocator,
                                                   void* deallocator_arg, TF_Status* status);

/* Returns `handle` with one more reference, which the caller owns. */
TF_CAPI_EXPORT TFE_TensorHandle* TFE_TensorHandleCopySharingTensor(TFE_TensorHandle* handle,
                                                                   TF_Status* status);

/* Consumes one reference. NULL is ignored. */
TF_CAPI_EXPORT void TFE_DeleteTensorHandle(TFE_TensorHandle* handle);

/* Returns an owned tensor. It shares the memory and the read-only flag of a compact handle, and is
 * a counted copy of any other. Device memory is refused. */
TF_CAPI_EXPORT TF_Tensor* TFE_TensorHandleResolve(TFE_TensorHandle* handle, TF_Status* status);

/* 0 on failure. */
TF_CAPI_EXPORT TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle* handle);

TF_CAPI_EXPORT int TFE_TensorHandleNumDims(TFE_TensorHandle* handle, TF_Status* status);
TF_CAPI_EXPORT int64_t TFE_TensorHandleNumElements(TFE_TensorHandle* handle, TF_Status* status);
TF_CAPI_EXPORT int64_t TFE_TensorHandleDim(TFE_TensorHandle* handle, int index, TF_Status* status);

/* These four return text that is borrowed for as long as the process lives, or a number. */
TF_CAPI_EXPORT const char* TFE_TensorHandleDeviceName(TFE_TensorHandle* handle, TF_Status* status);
TF_CAPI_EXPORT const char* TFE_TensorHandleBackingDeviceName(TFE_TensorHandle* handle,
                                                             TF_Status* status);
TF_CAPI_EXPORT const char* TFE_TensorHandleDeviceType(TFE_TensorHandle* handle, TF_Status* status);
TF_CAPI_EXPORT int TFE_TensorHandleDeviceID(TFE_TensorHandle* handle, TF_Status* status);

/* The next three results are borrowed for as long as the handle lives. */

/* The address of the element whose indices are all zero. */
TF_CAPI_EXPORT void* TFBUF_HandleData(TFE_TensorHandle* handle);

/* One entry for each dimension. Strides count elements. */
TF_CAPI_EXPORT const int64_t* TFBUF_HandleDims(TFE_TensorHandle* handle);
TF_CAPI_EXPORT const int64_t* TFBUF_HandleStrides(TFE_TensorHandle* handle);

/* Whether the data must not be written. */
TF_CAPI_EXPORT bool TFBUF_HandleIsReadOnly(TFE_TensorHandle* handle);

/* Marks the calling thread as one that must never wait for Python's GIL, or takes the mark off. In
 * a process that has imported tfbuf, the deallocator of any memory that a marked thread is the last
 * to drop runs later, on a thread of tfbuf's. In any other process the mark has no effect. */
TF_CAPI_EXPORT void TFBUF_SetRealTimeThread(bool is_real_time);

TFBUF_END_DECLS

#endif
