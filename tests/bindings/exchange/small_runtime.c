/* The least that a library needs for tfbuf.foreign. Macros give it the quirks of other libraries.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef void (*Deallocator)(void* data, size_t length, void* arg);

typedef struct {
  int dtype, rank;
  int64_t dims[254];
  void* data;
  size_t length;
  Deallocator deallocator;
  void* arg;
} Tensor;

int live_tensors;

static void free_data(void* data, size_t length, void* arg) { free(data); }

Tensor* TF_NewTensor(int dtype, const int64_t* dims, int rank, void* data, size_t length,
                     Deallocator deallocator, void* arg) {
  Tensor* tensor = malloc(sizeof *tensor);
  *tensor = (Tensor){dtype, rank, {0}, data, length, deallocator, arg};
  for (int axis = 0; axis < rank; axis++) tensor->dims[axis] = dims[axis];
#ifdef ALWAYS_COPIES
  tensor->data = memcpy(malloc(length + 1), data, length);
  tensor->deallocator = free_data;
  deallocator(data, length, arg);
#endif
  live_tensors++;
  return tensor;
}

Tensor* TF_AllocateTensor(int dtype, const int64_t* dims, int rank, size_t length) {
  return TF_NewTensor(dtype, dims, rank, calloc(length + 1, 1), length, free_data, NULL);
}

void TF_DeleteTensor(Tensor* tensor) {
  tensor->deallocator(tensor->data, tensor->length, tensor->arg);
  free(tensor);
  live_tensors--;
}

int TF_TensorType(const Tensor* tensor) { return tensor->dtype; }
int TF_NumDims(const Tensor* tensor) { return tensor->rank; }
int64_t TF_Dim(const Tensor* tensor, int index) { return tensor->dims[index]; }
size_t TF_TensorByteSize(const Tensor* tensor) { return tensor->length; }
void* TF_TensorData(const Tensor* tensor) { return tensor->data; }

#ifdef OLD
size_t TF_DataTypeSize(int dtype) { return dtype == 1 ? 4 : 0; }
void TF_StringEncode(void) {}
#endif
