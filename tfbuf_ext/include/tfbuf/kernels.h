/* Synchronous CPU kernels in a plugin. Unless a comment says otherwise, every pointer argument is
 * borrowed for the call, and every TF_Tensor that comes back is owned: delete it. */
#ifndef TFBUF_KERNELS_H_
#define TFBUF_KERNELS_H_

#include "tfbuf/runtime.h"
#include "tfbuf/tf_tensor.h"

TFBUF_BEGIN_DECLS

typedef struct TF_KernelBuilder TF_KernelBuilder;
typedef struct TF_OpKernelConstruction TF_OpKernelConstruction;
typedef struct TF_OpKernelContext TF_OpKernelContext;

/* A plugin may define this, and TF_LoadLibrary then calls it once. */
TF_CAPI_EXPORT void TF_InitKernel(void);

/* Returns an owned builder, or NULL. `create` runs once for each context and set of attrs, and once
 * for each stateful node of a function. Its result goes to every `compute`, perhaps on many threads
 * at once, and at last to `destroy`, even if `create` reported failure. `compute` must set each
 * output or report a failure. `create` and `destroy` may be NULL. Only "CPU" kernels ever run. */
TF_CAPI_EXPORT TF_KernelBuilder* TF_NewKernelBuilder(
    const char* op_name, const char* device_name, void* (*create)(TF_OpKernelConstruction*),
    void (*compute)(void* kernel, TF_OpKernelContext*), void (*destroy)(void* kernel));

/* The kernel serves only calls in which the named type attr is `dtype`. */
TF_CAPI_EXPORT void TF_KernelBuilder_TypeConstraint(TF_KernelBuilder* builder, const char* name,
                                                    TF_DataType dtype, TF_Status* status);

/* Of the kernels that fit a call, the one of highest priority runs. The default is 0. */
TF_CAPI_EXPORT void TF_KernelBuilder_Priority(TF_KernelBuilder* builder, int32_t priority);

/* Only graphs ask for labels, so a kernel that has one is never chosen. */
TF_CAPI_EXPORT void TF_KernelBuilder_Label(TF_KernelBuilder* builder, const char* label);

/* Every argument is in host memory already. */
TF_CAPI_EXPORT void TF_KernelBuilder_HostMemory(TF_KernelBuilder* builder, const char* arg_name);

/* Consumes `builder`, on failure too. The op may be defined later, but not be a built-in one. */
TF_CAPI_EXPORT void TF_RegisterKernelBuilder(const char* kernel_name, TF_KernelBuilder* builder,
                                             TF_Status* status);

/* Consumes a builder that will not be registered. NULL is ignored. */
TF_CAPI_EXPORT void TF_DeleteKernelBuilder(TF_KernelBuilder* builder);

/* ---- Inside `create` ---- */

/* Fails the op with a copy of `status`, unless that is TF_OK or the op has failed already. */
TF_CAPI_EXPORT void TF_OpKernelConstruction_Failure(TF_OpKernelConstruction* context,
                                                    TF_Status* status);

/* The op's name, borrowed for ever. */
TF_CAPI_EXPORT TF_StringView TF_OpKernelConstruction_GetName(TF_OpKernelConstruction* context);

TF_CAPI_EXPORT bool TF_OpKernelConstruction_HasAttr(TF_OpKernelConstruction* context,
                                                    const char* name, TF_Status* status);

/* `list_size` is -1 unless the attr is a list. `total_size` is the bytes in its strings or the
 * dimensions in its shapes, and otherwise -1. */
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrSize(TF_OpKernelConstruction* context,
                                                        const char* name, int32_t* list_size,
                                                        int32_t* total_size, TF_Status* status);

TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrType(TF_OpKernelConstruction* context,
                                                        const char* name, TF_DataType* value,
                                                        TF_Status* status);
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrInt32(TF_OpKernelConstruction* context,
                                                         const char* name, int32_t* value,
                                                         TF_Status* status);
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrInt64(TF_OpKernelConstruction* context,
                                                         const char* name, int64_t* value,
                                                         TF_Status* status);
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrFloat(TF_OpKernelConstruction* context,
                                                         const char* name, float* value,
                                                         TF_Status* status);
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrBool(TF_OpKernelConstruction* context,
                                                        const char* name, TF_Bool* value,
                                                        TF_Status* status);
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrTensor(TF_OpKernelConstruction* context,
                                                          const char* name, TF_Tensor** value,
                                                          TF_Status* status);

/* Writes at most `room` bytes, and adds no NUL. */
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrString(TF_OpKernelConstruction* context,
                                                          const char* name, char* value,
                                                          size_t room, TF_Status* status);

/* Each writes the first `room` items at most. */
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrTypeList(TF_OpKernelConstruction* context,
                                                            const char* name, TF_DataType* values,
                                                            int room, TF_Status* status);
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrInt32List(TF_OpKernelConstruction* context,
                                                             const char* name, int32_t* values,
                                                             int room, TF_Status* status);
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrInt64List(TF_OpKernelConstruction* context,
                                                             const char* name, int64_t* values,
                                                             int room, TF_Status* status);
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrFloatList(TF_OpKernelConstruction* context,
                                                             const char* name, float* values,
                                                             int room, TF_Status* status);
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrBoolList(TF_OpKernelConstruction* context,
                                                            const char* name, TF_Bool* values,
                                                            int room, TF_Status* status);
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrTensorList(TF_OpKernelConstruction* context,
                                                              const char* name, TF_Tensor** values,
                                                              int room, TF_Status* status);

/* Copies the strings into `storage`, one after another, and points `values` at them. */
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrStringList(TF_OpKernelConstruction* context,
                                                              const char* name, char** values,
                                                              size_t* lengths, int room,
                                                              void* storage, size_t storage_size,
                                                              TF_Status* status);

/* ---- Inside `compute`. Indices count tensors, with lists flattened. ---- */

/* Fails the op with a copy of `status`, unless that is TF_OK or the op has failed already. */
TF_CAPI_EXPORT void TF_OpKernelContext_Failure(TF_OpKernelContext* context, TF_Status* status);

TF_CAPI_EXPORT int TF_NumInputs(TF_OpKernelContext* context);
TF_CAPI_EXPORT int TF_NumOutputs(TF_OpKernelContext* context);

/* 0 for a bad index. */
TF_CAPI_EXPORT TF_DataType TF_InputDatatype(TF_OpKernelContext* context, int index);
TF_CAPI_EXPORT TF_DataType TF_ExpectedOutputDataType(TF_OpKernelContext* context, int index);

/* True for every valid index. */
TF_CAPI_EXPORT bool TF_IsHostMemoryInput(TF_OpKernelContext* context, int index, TF_Status* status);
TF_CAPI_EXPORT bool TF_IsHostMemoryOutput(TF_OpKernelContext* context, int index,
                                          TF_Status* status);

/* The tensor must not be written. It is compact and aligned, by a counted copy if need be: to 64
 * bytes when C runs the op or its function, and for its element type when Python does. */
TF_CAPI_EXPORT void TF_GetInput(TF_OpKernelContext* context, int index, TF_Tensor** tensor,
                                TF_Status* status);

typedef struct TF_InputRange_Args {
  size_t struct_size;
  void* priv;        /* Unused. */
  int start;         /* Written: the argument's first index, */
  int stop;          /* and one past its last. */
  TF_Status* status; /* Borrowed. */
} TF_InputRange_Args;

#define TF_InputRange_Args_STRUCT_SIZE TF_OFFSET_OF_END(TF_InputRange_Args, status)

TF_CAPI_EXPORT void TF_InputRange(TF_OpKernelContext* context, const char* name,
                                  TF_InputRange_Args* args);

/* Sets an output to new memory, and returns it. The shape decides its size, and not `length`. */
TF_CAPI_EXPORT TF_Tensor* TF_AllocateOutput(TF_OpKernelContext* context, int index,
                                            TF_DataType dtype, const int64_t* dims, int num_dims,
                                            size_t length, TF_Status* status);

/* The same, but it first looks among the inputs listed for one of the right dtype and size that
 * nothing else holds. `*forwarded`, unless that is NULL, becomes its index or -1. */
TF_CAPI_EXPORT TF_Tensor* TF_ForwardInputOrAllocateOutput(TF_OpKernelContext* context,
                                                          const int* candidates, int count,
                                                          int index, const int64_t* dims,
                                                          int num_dims, int* forwarded,
                                                          TF_Status* status);

/* The output shares the memory of `tensor`, which stays the caller's. */
TF_CAPI_EXPORT void TF_SetOutput(TF_OpKernelContext* context, int index, const TF_Tensor* tensor,
                                 TF_Status* status);

/* An output that has been set. */
TF_CAPI_EXPORT TF_Tensor* TF_GetMutableOutput(TF_OpKernelContext* context, int index,
                                              TF_Status* status);

/* Host memory, whatever `attributes` says; it may be NULL. */
TF_CAPI_EXPORT TF_Tensor* TF_AllocateTemp(TF_OpKernelContext* context, TF_DataType dtype,
                                          const int64_t* dims, int num_dims,
                                          TF_AllocatorAttributes* attributes, TF_Status* status);

/* Both names are borrowed for ever. */
TF_CAPI_EXPORT TF_StringView TF_GetOpKernelName(TF_OpKernelContext* context);
TF_CAPI_EXPORT TF_StringView TF_GetDeviceName(TF_OpKernelContext* context);
TF_CAPI_EXPORT int TF_GetDeviceId(TF_OpKernelContext* context);

TFBUF_END_DECLS

#endif
