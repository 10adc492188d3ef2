/* A program for TensorFlow's C API, which knows nothing of tfbuf. It squares a matrix, or with
 * the arguments PLUGIN and OP, runs that op on it.
 *
 *   cc eager.c $(tfbuf config --tensorflow --cflags --libs) -o eager && ./eager
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

static void check(const TF_Status* status) {
  if (TF_GetCode(status) != TF_OK) {
    fprintf(stderr, "%s\n", TF_Message(status));
    exit(1);
  }
}

int main(int argc, char** argv) {
  const int has_plugin = argc == 3;
  TF_Status* status = TF_NewStatus();
  if (has_plugin) TF_DeleteLibraryHandle(TF_LoadLibrary(argv[1], status));
  check(status);

  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* context = TFE_NewContext(options, status);
  TFE_DeleteContextOptions(options);
  check(status);

  const int64_t dims[] = {2, 2};
  const float values[] = {1, -2, 3, 4};
  TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, dims, 2, sizeof values);
  memcpy(TF_TensorData(tensor), values, sizeof values);
  TFE_TensorHandle* matrix = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  check(status);

  TFE_Op* op = TFE_NewOp(context, has_plugin ? argv[2] : "MatMul", status);
  check(status);
  TFE_OpAddInput(op, matrix, status);
  if (!has_plugin) TFE_OpAddInput(op, matrix, status);
  check(status);
  TFE_TensorHandle* output;
  int count = 1;
  TFE_Execute(op, &output, &count, status);
  check(status);

  tensor = TFE_TensorHandleResolve(output, status);
  check(status);
  const float* result = TF_TensorData(tensor);
  printf("%g %g %g %g\n", result[0], result[1], result[2], result[3]);

  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(output);
  TFE_DeleteTensorHandle(matrix);
  TFE_DeleteOp(op);
  TFE_DeleteContext(context);
  TF_DeleteStatus(status);
  return 0;
}
