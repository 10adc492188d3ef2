/* For Python extensions: take any array as a tensor or a handle, and give one back to Python.
 *
 * Hold the GIL for these calls. Each imports tfbuf if it must, and fails by returning NULL
 * with a Python exception set. What they return can be used and deleted without the GIL. */
#ifndef TFBUF_PYTHON_H_
#define TFBUF_PYTHON_H_

#include <Python.h>

#include "tfbuf/c_api.h"
#include "tfbuf/version.h"

typedef enum TFBUF_Access {
  TFBUF_READ = 0,         /* You will not write. The memory is shared, or is a counted copy. */
  TFBUF_READ_NO_COPY = 1, /* The same, but a copy is an error. */
  TFBUF_WRITE = 2         /* Writes must reach the array: a copy or read-only memory is an error. */
} TFBUF_Access;

/* Private. Later releases only add members at the end. */
typedef struct TFBUF_PythonTable {
  size_t size;
  TF_Tensor* (*tensor_from_python)(PyObject*, int);
  TFE_TensorHandle* (*handle_from_python)(PyObject*, int);
  PyObject* (*tensor_to_python)(TF_Tensor*);
  PyObject* (*handle_to_python)(TFE_TensorHandle*);
  PyObject* (*handle_to_numpy)(TFE_TensorHandle*);
  /* The rest serve tfbuf/python.hpp. extension_api.pyx says what each borrows and returns. */
  void* (*plain_array_data)(PyObject*, int, int, int, int64_t*, int64_t*);
  TFE_TensorHandle* (*handle_from_argument)(PyObject*, int);
  int (*refuse_argument)(const char*);
  TFBUF_Deallocator release_object;
} TFBUF_PythonTable;

static inline const TFBUF_PythonTable* tfbuf_python_table(void) {
  static const TFBUF_PythonTable* table;
  if (table == NULL) {
    const TFBUF_PythonTable* found = (const TFBUF_PythonTable*)PyCapsule_Import("tfbuf._C_API", 0);
    if (found != NULL && found->size < sizeof(TFBUF_PythonTable)) {
      PyErr_SetString(PyExc_ImportError, "this extension was built for a later release of tfbuf");
      return NULL;
    }
    table = found;
  }
  return table;
}

/* Returns an owned tensor over the borrowed `array`, which is anything that tfbuf.asarray takes.
 * It keeps the memory alive until TF_DeleteTensor. It is compact and on the host, at any
 * alignment, so strided data needs a copy. */
static inline TF_Tensor* TFBUF_TensorFromPython(PyObject* array, TFBUF_Access access) {
  const TFBUF_PythonTable* table = tfbuf_python_table();
  return table == NULL ? NULL : table->tensor_from_python(array, access);
}

/* The same as an owned handle, which keeps its strides and its device. Device memory is ready on
 * the default stream. */
static inline TFE_TensorHandle* TFBUF_HandleFromPython(PyObject* array, TFBUF_Access access) {
  const TFBUF_PythonTable* table = tfbuf_python_table();
  return table == NULL ? NULL : table->handle_from_python(array, access);
}

/* Returns a new reference to a tfbuf.Tensor, with no copy. Consumes `tensor`, on failure too. NULL
 * is a failure, so the result of a call that may have failed can be passed straight in: the
 * exception gives the reason for the latest failure on this thread, with or without a status. */
static inline PyObject* TFBUF_TensorToPython(TF_Tensor* tensor) {
  const TFBUF_PythonTable* table;
  if (tensor == NULL && PyErr_Occurred()) return NULL;
  table = tfbuf_python_table();
  if (table != NULL) return table->tensor_to_python(tensor);
  TF_DeleteTensor(tensor);
  return NULL;
}

/* The same for a handle: consumes one reference. */
static inline PyObject* TFBUF_HandleToPython(TFE_TensorHandle* handle) {
  const TFBUF_PythonTable* table;
  if (handle == NULL && PyErr_Occurred()) return NULL;
  table = tfbuf_python_table();
  if (table != NULL) return table->handle_to_python(handle);
  TFE_DeleteTensorHandle(handle);
  return NULL;
}

/* As TFBUF_HandleToPython, but returns a NumPy array over the memory. Strings become a counted
 * copy, and device memory is refused. Consumes one reference, on failure too. */
static inline PyObject* TFBUF_HandleToNumPy(TFE_TensorHandle* handle) {
  const TFBUF_PythonTable* table;
  if (handle == NULL && PyErr_Occurred()) return NULL;
  table = tfbuf_python_table();
  if (table != NULL) return table->handle_to_numpy(handle);
  TFE_DeleteTensorHandle(handle);
  return NULL;
}

#endif
