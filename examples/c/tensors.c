/* Wraps a column of its own matrix as a tensor, with no copy and no Python.
 *
 *   cc tensors.c $(tfbuf config --cflags --libs) -o tensors && ./tensors
 */
#include <stdio.h>
#include <stdlib.h>

#include "tfbuf/c_api.h"

static void release(void* data, size_t length, void* name) {
  printf("released %s, %zu bytes\n", (const char*)name, length);
  free(data);
}

int main(void) {
  enum { ROWS = 3, COLUMNS = 4 };
  const size_t length = ROWS * COLUMNS * sizeof(float);
  float* matrix = malloc(length);
  if (matrix == NULL) return 1;
  for (int index = 0; index < ROWS * COLUMNS; index++) matrix[index] = (float)index;

  /* The handle owns the matrix from here on, even if this fails. */
  const int64_t dims[] = {ROWS}, strides[] = {COLUMNS};
  TF_Status* status = TF_NewStatus();
  TFE_TensorHandle* column = TFBUF_WrapStrided(TF_FLOAT, dims, strides, 1, matrix, length,
                                               sizeof(float), false, release, "the matrix", status);
  if (column == NULL) {
    fprintf(stderr, "%s\n", TF_Message(status));
    return 1;
  }
  printf("copies after wrapping: %d\n", (int)TFBUF_ReadCounter(TFBUF_COPIES));

  /* A TF_Tensor is compact, so this one is a copy. */
  TF_Tensor* tensor = TFE_TensorHandleResolve(column, status);
  const float* values = TF_TensorData(tensor);
  printf("column 1: %g %g %g\n", values[0], values[1], values[2]);
  printf("copies after resolving: %d\n", (int)TFBUF_ReadCounter(TFBUF_COPIES));

  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(column);
  TF_DeleteStatus(status);
  return 0;
}
