/* The process-wide parts of the runtime: its version, devices, log and plugins. */
#ifndef TFBUF_RUNTIME_H_
#define TFBUF_RUNTIME_H_

#include "tfbuf/tf_status.h"

TFBUF_BEGIN_DECLS

/* Borrowed bytes, which need not end with a NUL. */
typedef struct TF_StringView {
  const char* data;
  size_t len;
} TF_StringView;

typedef enum TF_AttrType {
  TF_ATTR_STRING = 0,
  TF_ATTR_INT = 1,
  TF_ATTR_FLOAT = 2,
  TF_ATTR_BOOL = 3,
  TF_ATTR_TYPE = 4,
  TF_ATTR_SHAPE = 5,
  TF_ATTR_TENSOR = 6,
  TF_ATTR_PLACEHOLDER = 7,
  TF_ATTR_FUNC = 8
} TF_AttrType;

/* The release of TensorFlow whose behaviour tfbuf follows. Borrowed for ever. */
TF_CAPI_EXPORT const char* TF_Version(void);

/* From now on warnings go to `listener`, and to any others, in place of stderr. It runs on the
 * thread that caused the warning, and borrows the text for the call. */
TF_CAPI_EXPORT void TF_RegisterLogListener(void (*listener)(const char* text));

/* Each `list` is borrowed, and the text that comes from it is borrowed for ever. A query that fails
 * returns -1, NULL or an incarnation of 0. */
typedef struct TF_DeviceList TF_DeviceList;

TF_CAPI_EXPORT int TF_DeviceListCount(const TF_DeviceList* list);
TF_CAPI_EXPORT const char* TF_DeviceListName(const TF_DeviceList* list, int index,
                                             TF_Status* status);
TF_CAPI_EXPORT const char* TF_DeviceListType(const TF_DeviceList* list, int index,
                                             TF_Status* status);
TF_CAPI_EXPORT int64_t TF_DeviceListMemoryBytes(const TF_DeviceList* list, int index,
                                                TF_Status* status);
TF_CAPI_EXPORT uint64_t TF_DeviceListIncarnation(const TF_DeviceList* list, int index,
                                                 TF_Status* status);

/* Consumes `list`. NULL is ignored. */
TF_CAPI_EXPORT void TF_DeleteDeviceList(TF_DeviceList* list);

typedef struct TF_Library TF_Library;

/* Loads the plugin at the borrowed `path`, and returns an owned handle or NULL. Its constructors
 * run, and then its own TF_InitKernel if it has one. Loading it again does nothing more.
 *
 * Other threads see its ops and kernels only once it has loaded. If a registration fails, none of
 * them stays, and a corrected plugin can be loaded from the same path. A plugin that is linked
 * against another runtime is refused before any of its code runs. */
TF_CAPI_EXPORT TF_Library* TF_LoadLibrary(const char* path, TF_Status* status);

/* Consumes the handle. The plugin and its ops stay. NULL is ignored. */
TF_CAPI_EXPORT void TF_DeleteLibraryHandle(TF_Library* library);

TFBUF_END_DECLS

#endif
