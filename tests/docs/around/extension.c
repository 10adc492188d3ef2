/* Gives the manual's static function a name that ctypes can call. */
#include <Python.h>

#include "block.h"

PyObject* call(PyObject* array) { return clear(NULL, array); }
