/* Gives the inline functions of tfbuf/python.h names that ctypes can call. */
#include "tfbuf/python.h"

PyObject* through_tensor(PyObject* array, int access) {
  return TFBUF_TensorToPython(TFBUF_TensorFromPython(array, (TFBUF_Access)access));
}

PyObject* through_handle(PyObject* array, int access) {
  return TFBUF_HandleToPython(TFBUF_HandleFromPython(array, (TFBUF_Access)access));
}

PyObject* from_null(void) { return TFBUF_TensorToPython(NULL); }
