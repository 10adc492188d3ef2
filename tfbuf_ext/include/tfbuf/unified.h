/* One set of calls that either runs ops at once or traces them into a function. */
#ifndef TFBUF_UNIFIED_H_
#define TFBUF_UNIFIED_H_

#include "tfbuf/context.h"

TFBUF_BEGIN_DECLS

/* Unless a comment says otherwise, every pointer argument is borrowed for the call, every pointer
 * result is owned or NULL, and the Delete calls consume their argument and ignore NULL. */
typedef struct TF_ExecutionContext TF_ExecutionContext;
typedef struct TF_AbstractTensor TF_AbstractTensor;
typedef struct TF_AbstractOp TF_AbstractOp;
typedef struct TF_AbstractFunction TF_AbstractFunction;
typedef struct TF_OutputList TF_OutputList;

typedef struct TF_Shape {
  int num_dims;       /* -1 if unknown. */
  int64_t* dim_sizes; /* Borrowed. Each is -1 if unknown. */
} TF_Shape;

/* Accepts "graphdef", which is the only one and the default. */
TF_CAPI_EXPORT void TF_SetTracingImplementation(const char* name, TF_Status* status);

/* A context that traces, for one thread at a time. */
TF_CAPI_EXPORT TF_ExecutionContext* TF_CreateFunction(const char* name, TF_Status* status);
/* A context that runs. */
TF_CAPI_EXPORT TF_ExecutionContext* TF_NewEagerExecutionContext(TFE_ContextOptions* options,
                                                                TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteExecutionContext(TF_ExecutionContext* context);
/* The result is borrowed from `context`, which must be eager. */
TF_CAPI_EXPORT TFE_Context* TF_ExecutionContextGetTFEContext(TF_ExecutionContext* context,
                                                             TF_Status* status);

/* The next parameter of the function that `context` traces. It will refuse an argument that does
 * not fit `shape`. */
TF_CAPI_EXPORT TF_AbstractTensor* TF_AddFunctionParameter(TF_ExecutionContext* context,
                                                          TF_DataType dtype, TF_Shape shape,
                                                          TF_Status* status);
/* Consumes `handle`. */
TF_CAPI_EXPORT TF_AbstractTensor* TF_CreateAbstractTensorFromEagerTensor(TFE_TensorHandle* handle,
                                                                         TF_Status* status);
/* The result is borrowed from `tensor`, which must be eager. */
TF_CAPI_EXPORT TFE_TensorHandle* TF_AbstractTensorGetEagerTensor(TF_AbstractTensor* tensor,
                                                                 TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteAbstractTensor(TF_AbstractTensor* tensor);

/* A list borrows its tensors: whoever is given one, by an op too, deletes it. */
TF_CAPI_EXPORT TF_OutputList* TF_NewOutputList(void);
TF_CAPI_EXPORT void TF_DeleteOutputList(TF_OutputList* list);
/* Leaves `count` entries, all NULL. */
TF_CAPI_EXPORT void TF_OutputListSetNumOutputs(TF_OutputList* list, int count, TF_Status* status);
TF_CAPI_EXPORT int TF_OutputListNumOutputs(TF_OutputList* list);
/* The entry itself, with no new reference. */
TF_CAPI_EXPORT TF_AbstractTensor* TF_OutputListGet(TF_OutputList* list, int index);
TF_CAPI_EXPORT void TF_OutputListPushBack(TF_OutputList* list, TF_AbstractTensor* tensor,
                                          TF_Status* status);

TF_CAPI_EXPORT TF_AbstractOp* TF_NewAbstractOp(TF_ExecutionContext* context);
TF_CAPI_EXPORT void TF_DeleteAbstractOp(TF_AbstractOp* op);
/* Comes first. In an eager context it may be the name of a registered function. */
TF_CAPI_EXPORT void TF_AbstractOpSetOpType(TF_AbstractOp* op, const char* type, TF_Status* status);
/* Names the node, when tracing. A name that is taken gets a suffix. */
TF_CAPI_EXPORT void TF_AbstractOpSetOpName(TF_AbstractOp* op, const char* name, TF_Status* status);
TF_CAPI_EXPORT void TF_AbstractOpSetAttrType(TF_AbstractOp* op, const char* name, TF_DataType value,
                                             TF_Status* status);

/* Runs the op, or adds its node, and puts owned tensors at the start of `outputs`. An eager op
 * needs room there from TF_OutputListSetNumOutputs. `status` must not be NULL. */
TF_CAPI_EXPORT void TF_ExecuteOperation(TF_AbstractOp* op, int count,
                                        TF_AbstractTensor* const* inputs, TF_OutputList* outputs,
                                        TF_Status* status);

/* Consumes a context that traces, on failure too. Its tensors and ops must still be deleted. */
TF_CAPI_EXPORT TF_AbstractFunction* TF_FinalizeFunction(TF_ExecutionContext* context,
                                                        TF_OutputList* results, TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteAbstractFunction(TF_AbstractFunction* function);
/* As TFE_ContextAddFunction. The context must be eager. */
TF_CAPI_EXPORT void TF_ExecutionContextRegisterFunction(TF_ExecutionContext* context,
                                                        TF_AbstractFunction* function,
                                                        TF_Status* status);

TFBUF_END_DECLS

#endif
