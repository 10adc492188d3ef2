/* The C half of the quickstart: a tensor comes in, and one with its own deallocator goes out. */
#include <math.h>
#include <stdlib.h>

#include "tfbuf/c_api.h"

static int frees;

static void free_result(void* data, size_t length, void* arg) {
  (void)length;
  (void)arg;
  free(data);
  frees++;
}

int results_freed(void) { return frees; }

const void* data_address(const TF_Tensor* tensor) { return TF_TensorData(tensor); }

/* Borrows a float matrix. Returns an owned one whose columns have mean 0 and variance 1, or NULL
 * on failure. */
TF_Tensor* standardise(const TF_Tensor* matrix) {
  if (TF_TensorType(matrix) != TF_FLOAT || TF_NumDims(matrix) != 2) return NULL;
  const int64_t dims[2] = {TF_Dim(matrix, 0), TF_Dim(matrix, 1)};
  const int64_t rows = dims[0], columns = dims[1];
  const size_t length = (size_t)(rows * columns) * sizeof(float);

  /* TF_NewTensor would copy memory that is not aligned like this. */
  void* block;
  if (posix_memalign(&block, TF_TensorDefaultAlignment(), length) != 0) return NULL;
  const float* in = TF_TensorData(matrix);
  float* out = block;

  for (int64_t column = 0; column < columns; column++) {
    double mean = 0, variance = 0;
    for (int64_t row = 0; row < rows; row++) mean += in[row * columns + column] / (double)rows;
    for (int64_t row = 0; row < rows; row++) {
      variance += pow(in[row * columns + column] - mean, 2) / (double)rows;
    }
    const double scale = variance > 0 ? 1 / sqrt(variance) : 0;
    for (int64_t row = 0; row < rows; row++) {
      out[row * columns + column] = (float)((in[row * columns + column] - mean) * scale);
    }
  }
  return TF_NewTensor(TF_FLOAT, dims, 2, block, length, free_result, NULL);
}
