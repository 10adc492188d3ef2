/* Compact, row-major tensors in host memory. */
#ifndef TFBUF_TF_TENSOR_H_
#define TFBUF_TF_TENSOR_H_

#include "tfbuf/tf_datatype.h"
#include "tfbuf/tf_status.h"

TFBUF_BEGIN_DECLS

/* Opaque, and good only with the library that made it. Unless a comment says otherwise, a `tensor`
 * and `dims` are borrowed. A call that has no status reports failure to TFBUF_LastError. */
typedef struct TF_Tensor TF_Tensor;

#define TFBUF_MAX_RANK 254

typedef struct TF_AllocatorAttributes {
  size_t struct_size;
  TF_Bool on_host;
} TF_AllocatorAttributes;

#define TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE TF_OFFSET_OF_END(TF_AllocatorAttributes, on_host)

/* Runs exactly once, on the thread that drops the last reference, with the values that it was
 * registered with. NULL means that there is nothing to free. */
typedef void (*TFBUF_Deallocator)(void* data, size_t length, void* arg);

/* 64. */
TF_CAPI_EXPORT size_t TF_TensorDefaultAlignment(void);

/* Returns an owned tensor, or NULL. Consumes `data`, on failure too. Numeric data that is not
 * 64-byte aligned is copied and deallocated at once. The elements of a string tensor stay the
 * deallocator's to release. */
TF_CAPI_EXPORT TF_Tensor* TF_NewTensor(TF_DataType dtype, const int64_t* dims, int num_dims,
                                       void* data, size_t length, TFBUF_Deallocator deallocator,
                                       void* deallocator_arg);

/* As TF_NewTensor, but shares `data` at any alignment. */
TF_CAPI_EXPORT TF_Tensor* TFBUF_WrapTensor(TF_DataType dtype, const int64_t* dims, int num_dims,
                                           void* data, size_t length, TFBUF_Deallocator deallocator,
                                           void* deallocator_arg);

/* Returns an owned tensor over `length` new, 64-byte aligned bytes, or NULL. Numbers start
 * uninitialised. Strings start empty, and are released with the memory. */
TF_CAPI_EXPORT TF_Tensor* TF_AllocateTensor(TF_DataType dtype, const int64_t* dims, int num_dims,
                                            size_t length);

/* Returns `tensor` itself if the library allocated its memory and nothing else holds that memory,
 * and NULL otherwise. Either way the caller owns one tensor afterwards. */
TF_CAPI_EXPORT TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor);

/* Consumes `tensor`. NULL is ignored. */
TF_CAPI_EXPORT void TF_DeleteTensor(TF_Tensor* tensor);

/* 0 on failure. */
TF_CAPI_EXPORT TF_DataType TF_TensorType(const TF_Tensor* tensor);

/* These three return -1 on failure. */
TF_CAPI_EXPORT int TF_NumDims(const TF_Tensor* tensor);
TF_CAPI_EXPORT int64_t TF_Dim(const TF_Tensor* tensor, int index);
TF_CAPI_EXPORT int64_t TF_TensorElementCount(const TF_Tensor* tensor);

/* The length that the tensor was made with, which may exceed what its shape needs. */
TF_CAPI_EXPORT size_t TF_TensorByteSize(const TF_Tensor* tensor);

/* Borrowed for as long as the tensor, or anything that shares its memory, lives. */
TF_CAPI_EXPORT void* TF_TensorData(const TF_Tensor* tensor);

/* Whether the data is 64-byte aligned. Always true for strings. */
TF_CAPI_EXPORT bool TF_TensorIsAligned(const TF_Tensor* tensor);

/* Whether the data must not be written. */
TF_CAPI_EXPORT bool TFBUF_TensorIsReadOnly(const TF_Tensor* tensor);

/* Gives the same bytes another shape. One that needs more than TF_TensorByteSize is refused, and
 * the tensor stays as it was. */
TF_CAPI_EXPORT void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int num_dims);

/* Makes the borrowed `to` share the memory of the borrowed `from`, as another type and shape of the
 * same total size, and releases what `to` held. They may be the same. Failure changes neither. */
TF_CAPI_EXPORT void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType dtype, TF_Tensor* to,
                                         const int64_t* dims, int num_dims, TF_Status* status);

TFBUF_END_DECLS

#endif
