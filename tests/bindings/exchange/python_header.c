/* Gives the inline functions of tfbuf/python.h names that ctypes can call. */
#include "tfbuf/python.h"

PyObject* through_tensor(PyObject* array, int access) {
  return TFBUF_TensorToPython(TFBUF_TensorFromPython(array, (TFBUF_Access)access));
}

PyObject* through_handle(PyObject* array, int access) {
  return TFBUF_HandleToPython(TFBUF_HandleFromPython(array, (TFBUF_Access)access));
}

PyObject* from_null(void) { return TFBUF_TensorToPython(NULL); }

static float four[4];

static TFE_TensorHandle* wrap_four(int64_t length, TF_Status* status) {
  return TFBUF_WrapStrided(TF_FLOAT, &length, NULL, 1, four, sizeof four, 0, false, NULL, NULL,
                           status);
}

PyObject* as_handle(int length) { return TFBUF_HandleToPython(wrap_four(length, NULL)); }

PyObject* as_numpy(int length) { return TFBUF_HandleToNumPy(wrap_four(length, NULL)); }

PyObject* with_a_status(int length) {
  TF_Status* status = TF_NewStatus();
  TFE_TensorHandle* handle = wrap_four(length, status);
  TF_DeleteStatus(status);
  return TFBUF_HandleToPython(handle);
}

PyObject* as_tensor(int length) {
  int64_t dim = length;
  return TFBUF_TensorToPython(TFBUF_WrapTensor(TF_FLOAT, &dim, 1, four, sizeof four, NULL, NULL));
}

PyObject* too_large(void) {
  int64_t dim = INT64_C(1) << 60;
  return TFBUF_TensorToPython(TF_AllocateTensor(TF_UINT8, &dim, 1, (size_t)dim));
}
