/* Eager contexts. There is one device, the host, and ops always run before TFE_Execute returns. */
#ifndef TFBUF_CONTEXT_H_
#define TFBUF_CONTEXT_H_

#include "tfbuf/handle.h"
#include "tfbuf/runtime.h"

TFBUF_BEGIN_DECLS

/* Unless a comment says otherwise, every pointer argument is borrowed for the call. */
typedef struct TFE_ContextOptions TFE_ContextOptions;
typedef struct TFE_TensorDebugInfo TFE_TensorDebugInfo;

/* Kept and reported. With one device, it changes nothing. */
typedef enum TFE_ContextDevicePlacementPolicy {
  TFE_DEVICE_PLACEMENT_EXPLICIT = 0,
  TFE_DEVICE_PLACEMENT_WARN = 1,
  TFE_DEVICE_PLACEMENT_SILENT = 2,
  TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32 = 3
} TFE_ContextDevicePlacementPolicy;

/* Returns owned options, or NULL if memory is short. */
TF_CAPI_EXPORT TFE_ContextOptions* TFE_NewContextOptions(void);

/* Consumes `options`. NULL is ignored. */
TF_CAPI_EXPORT void TFE_DeleteContextOptions(TFE_ContextOptions* options);

/* Checks that the bytes are a well-formed protobuf message. None of its settings applies. */
TF_CAPI_EXPORT void TFE_ContextOptionsSetConfig(TFE_ContextOptions* options, const void* proto,
                                                size_t length, TF_Status* status);

/* Accepted, but ops still run synchronously. */
TF_CAPI_EXPORT void TFE_ContextOptionsSetAsync(TFE_ContextOptions* options, unsigned char enable);

TF_CAPI_EXPORT void TFE_ContextOptionsSetDevicePlacementPolicy(
    TFE_ContextOptions* options, TFE_ContextDevicePlacementPolicy policy);

/* Returns an owned context, or NULL. Any number of threads may use it at once. */
TF_CAPI_EXPORT TFE_Context* TFE_NewContext(const TFE_ContextOptions* options, TF_Status* status);

/* Consumes `context`, and deletes its plugin kernels. Handles stay valid. NULL is ignored. */
TF_CAPI_EXPORT void TFE_DeleteContext(TFE_Context* context);

/* Returns an owned list, or NULL. */
TF_CAPI_EXPORT TF_DeviceList* TFE_ContextListDevices(TFE_Context* context, TF_Status* status);

/* Deletes the plugin kernels that this context created, those of its functions' nodes too, each
 * once it has finished running. A stateful op then starts afresh. */
TF_CAPI_EXPORT void TFE_ContextClearCaches(TFE_Context* context);

TF_CAPI_EXPORT void TFE_ContextSetThreadLocalDevicePlacementPolicy(
    TFE_Context* context, TFE_ContextDevicePlacementPolicy policy);
TF_CAPI_EXPORT TFE_ContextDevicePlacementPolicy
TFE_ContextGetDevicePlacementPolicy(TFE_Context* context);

/* No op is ever pending and nothing is scoped to a step, so these three only check `context`. */
TF_CAPI_EXPORT void TFE_ContextAsyncWait(TFE_Context* context, TF_Status* status);
TF_CAPI_EXPORT void TFE_ContextStartStep(TFE_Context* context);
TF_CAPI_EXPORT void TFE_ContextEndStep(TFE_Context* context);

/* Returns an owned tensor of the size that the shape needs, as TF_AllocateTensor does. */
TF_CAPI_EXPORT TF_Tensor* TFE_AllocateHostTensor(TFE_Context* context, TF_DataType dtype,
                                                 const int64_t* dims, int num_dims,
                                                 TF_Status* status);

/* Returns an owned handle over `data`, with no copy. Consumes `data`, on failure too. The device
 * must be the host. */
TF_CAPI_EXPORT TFE_TensorHandle* TFE_NewTensorHandleFromDeviceMemory(
    TFE_Context* context, const char* device_name, TF_DataType dtype, const int64_t* dims,
    int num_dims, void* data, size_t length, TFBUF_Deallocator deallocator, void* deallocator_arg,
    TF_Status* status);

/* The compact data of a handle, borrowed for as long as the handle lives, and its size. A strided
 * handle is refused: see TFBUF_HandleData. */
TF_CAPI_EXPORT void* TFE_TensorHandleDevicePointer(TFE_TensorHandle* handle, TF_Status* status);
TF_CAPI_EXPORT size_t TFE_TensorHandleDeviceMemorySize(TFE_TensorHandle* handle, TF_Status* status);

/* From the host to the host, which is all that works, this returns an owned reference to the same
 * memory. */
TF_CAPI_EXPORT TFE_TensorHandle* TFE_TensorHandleCopyToDevice(TFE_TensorHandle* handle,
                                                              TFE_Context* context,
                                                              const char* device_name,
                                                              TF_Status* status);

/* Returns an owned copy of the handle's shape, or NULL. Its queries return -1 on failure. */
TF_CAPI_EXPORT TFE_TensorDebugInfo* TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle* handle,
                                                                    TF_Status* status);
TF_CAPI_EXPORT int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo* info);
TF_CAPI_EXPORT int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo* info, int index);

/* Consumes `info`. NULL is ignored. */
TF_CAPI_EXPORT void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo* info);

TFBUF_END_DECLS

#endif
