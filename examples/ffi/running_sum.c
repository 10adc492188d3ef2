/* A C library that knows nothing of Python. Build it with
 *   cc -shared -fPIC running_sum.c -o librunning_sum.so $(tfbuf config --cflags --libs) */
#include <string.h>

#include "tfbuf/c_api.h"

/* Borrows a float64 vector. Returns an owned vector of its running sums, or NULL. */
TF_Tensor* running_sum(const TF_Tensor* input) {
  if (TF_TensorType(input) != TF_DOUBLE || TF_NumDims(input) != 1) return NULL;
  int64_t length = TF_Dim(input, 0);
  TF_Tensor* output = TF_AllocateTensor(TF_DOUBLE, &length, 1, length * sizeof(double));
  if (output == NULL) return NULL;

  const char* values = TF_TensorData(input);
  double* sums = TF_TensorData(output);
  double total = 0;
  for (int64_t index = 0; index < length; index++) {
    double value; /* Shared memory may be at any alignment. */
    memcpy(&value, values + index * sizeof(double), sizeof(double));
    sums[index] = total += value;
  }
  return output;
}
