/* Macros that the other headers share. */
#ifndef TFBUF_MACROS_H_
#define TFBUF_MACROS_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TFBUF_BEGIN_DECLS extern "C" {
#define TFBUF_END_DECLS }
#else
#define TFBUF_BEGIN_DECLS
#define TFBUF_END_DECLS
#endif

#ifndef TF_CAPI_EXPORT
#define TF_CAPI_EXPORT __attribute__((visibility("default")))
#endif

#ifndef TF_Bool
#define TF_Bool unsigned char
#endif

/* The size of a struct up to and including one of its members. */
#ifndef TF_OFFSET_OF_END
#define TF_OFFSET_OF_END(type, member) (offsetof(type, member) + sizeof(((type*)0)->member))
#endif

/* A call of TF_Dim links to the symbol tfbuf_TF_Dim, and so on, so that it reaches tfbuf even in a
 * program that links real TensorFlow too. The drop-in's flags define this macro, which keeps
 * TensorFlow's names. */
#ifndef TFBUF_TENSORFLOW_NAMES
#include "tfbuf/symbol_names.h"
#endif

#endif
