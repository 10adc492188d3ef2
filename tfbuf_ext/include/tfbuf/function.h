/* Functions: serialised FunctionDefs that a context runs by name, through TFE_NewOp. */
#ifndef TFBUF_FUNCTION_H_
#define TFBUF_FUNCTION_H_

#include "tfbuf/context.h"
#include "tfbuf/tf_buffer.h"

TFBUF_BEGIN_DECLS

/* Unless a comment says otherwise, every pointer argument is borrowed for the call. */
typedef struct TF_Function TF_Function;

/* Returns an owned function, or NULL if the bytes are malformed, the nodes make a cycle or an input
 * names nothing. Ops, and the functions that it calls, are looked up when it first runs. A run
 * refuses an argument whose shape its parameter rules out. */
TF_CAPI_EXPORT TF_Function* TF_FunctionImportFunctionDef(const void* proto, size_t length,
                                                         TF_Status* status);

/* Puts a copy of the serialised function in `buffer`, which owns it, and frees what it owned. */
TF_CAPI_EXPORT void TF_FunctionToFunctionDef(TF_Function* function, TF_Buffer* buffer,
                                             TF_Status* status);

/* The result is borrowed from the function. */
TF_CAPI_EXPORT const char* TF_FunctionName(TF_Function* function);

/* Consumes `function`. A context that has it keeps it. NULL is ignored. */
TF_CAPI_EXPORT void TF_DeleteFunction(TF_Function* function);

/* Registers the function under its name, which no op and no different function may have. The same
 * bytes may be added again, and must then be removed as many times. */
TF_CAPI_EXPORT void TFE_ContextAddFunction(TFE_Context* context, TF_Function* function,
                                           TF_Status* status);
TF_CAPI_EXPORT void TFE_ContextAddFunctionDef(TFE_Context* context, const char* proto,
                                              size_t length, TF_Status* status);

/* A run that has begun finishes. Later ones fail, and so do those of functions that call it. */
TF_CAPI_EXPORT void TFE_ContextRemoveFunction(TFE_Context* context, const char* name,
                                              TF_Status* status);

TF_CAPI_EXPORT unsigned char TFE_ContextHasFunction(TFE_Context* context, const char* name);

/* Lists the kernels' ops in the functions and branches that have run to their end in this context:
 * each name once, with commas between and no NUL. `buffer` owns the text, and frees what it
 * owned before. */
TF_CAPI_EXPORT void TFE_GetExecutedOpNames(TFE_Context* context, TF_Buffer* buffer,
                                           TF_Status* status);

TFBUF_END_DECLS

#endif
