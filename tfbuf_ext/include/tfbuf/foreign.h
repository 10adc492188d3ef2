/* The bridge to another library with TensorFlow's C ABI, such as TensorFlow itself.
 *
 * This header declares none of TensorFlow's names, so it can stand before or after either
 * TensorFlow's headers or tfbuf's others. Here a `struct TF_Tensor*` is always the other library's,
 * and a `struct TFE_TensorHandle*` is always tfbuf's. For the same reason no call takes a status:
 * one that fails returns NULL or false, and TFBUF_LastError gives the reason. */
#ifndef TFBUF_FOREIGN_H_
#define TFBUF_FOREIGN_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma push_macro("TF_CAPI_EXPORT")
#undef TF_CAPI_EXPORT
#define TF_CAPI_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

struct TF_Tensor;
struct TFE_TensorHandle;

/* The other library's functions. Many threads can use one at once. A `foreign` is borrowed. */
typedef struct TFBUF_Foreign TFBUF_Foreign;

/* Returns an owned bridge to the library that dlopen finds for the borrowed `path`. NULL stands for
 * the one that the program is linked against. The library then stays loaded for good. */
TF_CAPI_EXPORT TFBUF_Foreign* TFBUF_OpenForeign(const char* path);

/* The same for the borrowed result of dlopen. */
TF_CAPI_EXPORT TFBUF_Foreign* TFBUF_NewForeign(void* library);

/* Consumes `foreign`. The tensors and handles that it made stay valid. NULL is ignored. */
TF_CAPI_EXPORT void TFBUF_DeleteForeign(TFBUF_Foreign* foreign);

typedef enum TFBUF_ForeignFlag {
  TFBUF_FOREIGN_NO_COPY = 1,  /* Fail where a copy would be needed. */
  TFBUF_FOREIGN_READ_ONLY = 2 /* Nothing will write to the result. */
} TFBUF_ForeignFlag;

/* Returns an owned tensor, for the other library's TF_DeleteTensor. It shares the memory of the
 * borrowed `handle` if that is compact and 64-byte aligned, and is a counted copy otherwise.
 * Strings need no alignment. Read-only memory is shared only with TFBUF_FOREIGN_READ_ONLY. Device
 * memory, and a type or shape that the library lacks, are refused. `flags` is 0, or a sum of the
 * above. */
TF_CAPI_EXPORT struct TF_Tensor* TFBUF_HandleToForeign(const TFBUF_Foreign* foreign,
                                                       struct TFE_TensorHandle* handle, int flags);

/* Returns an owned handle that shares the memory of the borrowed `tensor`, and keeps it alive after
 * `tensor` is deleted. That takes the library's TF_TensorBitcastFrom, which refuses strings, so the
 * library's own strings are a counted copy. */
TF_CAPI_EXPORT struct TFE_TensorHandle* TFBUF_HandleFromForeign(const TFBUF_Foreign* foreign,
                                                                const struct TF_Tensor* tensor,
                                                                int flags);

/* The same, but never copies, and consumes `tensor`, on failure too. The library's own strings are
 * read-only. If `foreign` is NULL or `tensor` is seen to be tfbuf's, it stays with the caller. */
TF_CAPI_EXPORT struct TFE_TensorHandle* TFBUF_HandleTakeForeign(const TFBUF_Foreign* foreign,
                                                                struct TF_Tensor* tensor,
                                                                int flags);

/* The rest make, read and delete tfbuf's handles where the TFE_ names are TensorFlow's. */

typedef struct TFBUF_Layout {
  void* data;             /* The element whose indices are all zero, in host memory. */
  const int64_t* dims;    /* Borrowed. */
  const int64_t* strides; /* Borrowed. They count elements, and NULL means row-major. */
  int num_dims;
  int dtype; /* A TF_DataType. */
  bool read_only;
} TFBUF_Layout;

/* Returns an owned handle over the memory that the borrowed `layout` describes, with no copy.
 * Consumes that memory, on failure too: `release`, unless it is NULL, runs once with `arg`. */
TF_CAPI_EXPORT struct TFE_TensorHandle* TFBUF_WrapLayout(const TFBUF_Layout* layout,
                                                         void (*release)(void* arg), void* arg);

/* Fills in the borrowed `layout` with pointers that are borrowed for as long as the borrowed
 * `handle` lives. Device memory is refused. */
TF_CAPI_EXPORT bool TFBUF_GetLayout(struct TFE_TensorHandle* handle, TFBUF_Layout* layout);

/* Consumes one reference. NULL is ignored. */
TF_CAPI_EXPORT void TFBUF_DeleteHandle(struct TFE_TensorHandle* handle);

#ifndef TFBUF_TF_STATUS_H_
/* Borrowed until the next failure on this thread. */
TF_CAPI_EXPORT const char* TFBUF_LastError(void);
#endif

#ifdef __cplusplus
}
#endif

#pragma pop_macro("TF_CAPI_EXPORT")

#endif
