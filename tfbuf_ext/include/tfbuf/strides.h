/* Checks on a strided layout. `dims` and `strides` are borrowed. Strides count elements, and NULL
 * means row-major. */
#ifndef TFBUF_STRIDES_H_
#define TFBUF_STRIDES_H_

#include "tfbuf/tf_status.h"

TFBUF_BEGIN_DECLS

/* Whether the elements are adjacent and in row-major order. An empty tensor is compact whatever
 * its strides, and a dimension of size 1 may have any stride. False for an invalid shape. */
TF_CAPI_EXPORT bool TFBUF_IsCompact(const int64_t* dims, const int64_t* strides, int num_dims);

/* The number of elements, or -1 for a negative dimension, a bad rank or an overflow. */
TF_CAPI_EXPORT int64_t TFBUF_ElementCount(const int64_t* dims, int num_dims, TF_Status* status);

/* Writes the bytes that a view touches, [*begin, *end), counted from the element whose indices are
 * all zero. Negative strides make *begin negative, and an empty view gives [0, 0). Returns false
 * for an invalid shape or an overflow. Both pointers are borrowed. */
TF_CAPI_EXPORT bool TFBUF_ByteExtent(const int64_t* dims, const int64_t* strides, int num_dims,
                                     size_t element_size, int64_t* begin, int64_t* end,
                                     TF_Status* status);

/* Whether the address `data`, which is not read, is a multiple of `alignment`. False unless
 * `alignment` is a power of two. */
TF_CAPI_EXPORT bool TFBUF_IsAligned(const void* data, size_t alignment);

TFBUF_END_DECLS

#endif
