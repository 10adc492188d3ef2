/* Defining ops in a plugin. Unless a comment says otherwise, every pointer argument is borrowed. */
#ifndef TFBUF_OPS_H_
#define TFBUF_OPS_H_

#include "tfbuf/tf_datatype.h"
#include "tfbuf/tf_status.h"

TFBUF_BEGIN_DECLS

typedef struct TF_OpDefinitionBuilder TF_OpDefinitionBuilder;
typedef struct TF_ShapeInferenceContext TF_ShapeInferenceContext;
typedef struct TF_ShapeHandle TF_ShapeHandle;
typedef struct TF_DimensionHandle TF_DimensionHandle;

/* Returns an owned builder, or NULL. */
TF_CAPI_EXPORT TF_OpDefinitionBuilder* TF_NewOpDefinitionBuilder(const char* op_name);

/* Consumes `builder`, on failure too. Mistakes in any earlier call on it are reported here. */
TF_CAPI_EXPORT void TF_RegisterOpDefinition(TF_OpDefinitionBuilder* builder, TF_Status* status);

/* Consumes a builder that will not be registered. NULL is ignored. */
TF_CAPI_EXPORT void TF_DeleteOpDefinitionBuilder(TF_OpDefinitionBuilder* builder);

/* Specs read like "T: {float, double}", "scale: float = 1.0", "x: T" and "values: N * T". */
TF_CAPI_EXPORT void TF_OpDefinitionBuilderAddAttr(TF_OpDefinitionBuilder* builder,
                                                  const char* spec);
TF_CAPI_EXPORT void TF_OpDefinitionBuilderAddInput(TF_OpDefinitionBuilder* builder,
                                                   const char* spec);
TF_CAPI_EXPORT void TF_OpDefinitionBuilderAddOutput(TF_OpDefinitionBuilder* builder,
                                                    const char* spec);

/* Set this if a kernel remembers anything from one call to the next. Such a kernel is never evicted
 * from the cache, and each node of a function has its own. */
TF_CAPI_EXPORT void TF_OpDefinitionBuilderSetIsStateful(TF_OpDefinitionBuilder* builder,
                                                        bool value);

/* These four are hints about graphs, and do not change how an op runs eagerly. */
TF_CAPI_EXPORT void TF_OpDefinitionBuilderSetIsCommutative(TF_OpDefinitionBuilder* builder,
                                                           bool value);
TF_CAPI_EXPORT void TF_OpDefinitionBuilderSetIsAggregate(TF_OpDefinitionBuilder* builder,
                                                         bool value);
TF_CAPI_EXPORT void TF_OpDefinitionBuilderSetAllowsUninitializedInput(
    TF_OpDefinitionBuilder* builder, bool value);
TF_CAPI_EXPORT void TF_OpDefinitionBuilderDeprecated(TF_OpDefinitionBuilder* builder, int version,
                                                     const char* explanation);

/* `infer` runs before each kernel, on the real shapes, and may refuse them through its status. The
 * kernel's outputs must then have the shapes that it set. */
TF_CAPI_EXPORT void TF_OpDefinitionBuilderSetShapeInferenceFunction(
    TF_OpDefinitionBuilder* builder,
    void (*infer)(TF_ShapeInferenceContext* context, TF_Status* status));

/* These four return owned handles, or NULL. The first two start unknown. */
TF_CAPI_EXPORT TF_ShapeHandle* TF_NewShapeHandle(void);
TF_CAPI_EXPORT TF_DimensionHandle* TF_NewDimensionHandle(void);
TF_CAPI_EXPORT TF_ShapeHandle* TF_ShapeInferenceContextScalar(TF_ShapeInferenceContext* context);
TF_CAPI_EXPORT TF_ShapeHandle* TF_ShapeInferenceContextVectorFromSize(
    TF_ShapeInferenceContext* context, size_t size);

/* Each consumes its argument. NULL is ignored. */
TF_CAPI_EXPORT void TF_DeleteShapeHandle(TF_ShapeHandle* shape);
TF_CAPI_EXPORT void TF_DeleteDimensionHandle(TF_DimensionHandle* dimension);

TF_CAPI_EXPORT int64_t TF_ShapeInferenceContextNumInputs(TF_ShapeInferenceContext* context);
TF_CAPI_EXPORT void TF_ShapeInferenceContextGetInput(TF_ShapeInferenceContext* context, int index,
                                                     TF_ShapeHandle* result, TF_Status* status);
TF_CAPI_EXPORT void TF_ShapeInferenceContextSetOutput(TF_ShapeInferenceContext* context, int index,
                                                      TF_ShapeHandle* shape, TF_Status* status);

/* Makes the shape of every output unknown. */
TF_CAPI_EXPORT void TF_ShapeInferenceContextSetUnknownShape(TF_ShapeInferenceContext* context,
                                                            TF_Status* status);
TF_CAPI_EXPORT void TF_ShapeInferenceContext_GetAttrType(TF_ShapeInferenceContext* context,
                                                         const char* name, TF_DataType* value,
                                                         TF_Status* status);

/* An unknown rank or dimension reads -1. */
TF_CAPI_EXPORT int64_t TF_ShapeInferenceContextRank(TF_ShapeInferenceContext* context,
                                                    TF_ShapeHandle* shape);
TF_CAPI_EXPORT int TF_ShapeInferenceContextRankKnown(TF_ShapeInferenceContext* context,
                                                     TF_ShapeHandle* shape);
TF_CAPI_EXPORT int64_t TF_DimensionHandleValue(TF_DimensionHandle* dimension);
TF_CAPI_EXPORT int TF_DimensionHandleValueKnown(TF_DimensionHandle* dimension);

/* Below, `result` may be one of the shapes given, and negative indices count from the end. */
TF_CAPI_EXPORT void TF_ShapeInferenceContextWithRank(TF_ShapeInferenceContext* context,
                                                     TF_ShapeHandle* shape, int64_t rank,
                                                     TF_ShapeHandle* result, TF_Status* status);
TF_CAPI_EXPORT void TF_ShapeInferenceContextWithRankAtLeast(TF_ShapeInferenceContext* context,
                                                            TF_ShapeHandle* shape, int64_t rank,
                                                            TF_ShapeHandle* result,
                                                            TF_Status* status);
TF_CAPI_EXPORT void TF_ShapeInferenceContextWithRankAtMost(TF_ShapeInferenceContext* context,
                                                           TF_ShapeHandle* shape, int64_t rank,
                                                           TF_ShapeHandle* result,
                                                           TF_Status* status);
TF_CAPI_EXPORT void TF_ShapeInferenceContextSubshape(TF_ShapeInferenceContext* context,
                                                     TF_ShapeHandle* shape, int64_t start,
                                                     int64_t end, TF_ShapeHandle* result,
                                                     TF_Status* status);
TF_CAPI_EXPORT void TF_ShapeInferenceContextConcatenateShapes(TF_ShapeInferenceContext* context,
                                                              TF_ShapeHandle* first,
                                                              TF_ShapeHandle* second,
                                                              TF_ShapeHandle* result,
                                                              TF_Status* status);

/* An index out of range gives an unknown dimension. */
TF_CAPI_EXPORT void TF_ShapeInferenceContextDim(TF_ShapeInferenceContext* context,
                                                TF_ShapeHandle* shape, int64_t index,
                                                TF_DimensionHandle* result);

TFBUF_END_DECLS

#endif
