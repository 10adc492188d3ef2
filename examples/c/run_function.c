/* Runs the FunctionDef that examples/export_function.py saved, with no Python.
 *
 *   cc run_function.c $(tfbuf config --tensorflow --cflags --libs) -o run && ./run slope.pb
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

static TF_Status* status;

static void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

static TF_Function* read_function(const char* path) {
  static char bytes[1 << 16];
  FILE* file = fopen(path, "rb");
  if (file == NULL) {
    perror(path);
    exit(1);
  }
  const size_t length = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  return TF_FunctionImportFunctionDef(bytes, length, status);
}

static TFE_TensorHandle* new_vector(const float* values, int64_t count) {
  TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, &count, 1, count * sizeof *values);
  memcpy(TF_TensorData(tensor), values, TF_TensorByteSize(tensor));
  TFE_TensorHandle* handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  return handle;
}

int main(int argc, char** argv) {
  status = TF_NewStatus();
  TF_Function* function = read_function(argc > 1 ? argv[1] : "slope.pb");
  check();
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* context = TFE_NewContext(options, status);
  check();
  TFE_ContextAddFunction(context, function, status);
  check();

  TFE_TensorHandle* x = new_vector((const float[]){-1, 0, 1, 2}, 4);
  check();
  TFE_Op* call = TFE_NewOp(context, TF_FunctionName(function), status);
  check();
  TFE_OpAddInput(call, x, status);
  check();
  TFE_TensorHandle* slope;
  TFE_Execute(call, &slope, &(int){1}, status);
  check();
  TF_Tensor* result = TFE_TensorHandleResolve(slope, status);
  check();
  const float* values = TF_TensorData(result);
  printf("%.4g %.4g %.4g %.4g\n", values[0], values[1], values[2], values[3]);

  TF_DeleteTensor(result);
  TFE_DeleteTensorHandle(slope);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteOp(call);
  TF_DeleteFunction(function);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  TF_DeleteStatus(status);
  return 0;
}
