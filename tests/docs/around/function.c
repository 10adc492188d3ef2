/* Gives the manual's block its variables, and prints the result for an input of 3. */
#include <stdio.h>

#include "tfbuf/c_api.h"

int main(int argc, char** argv) {
  static char bytes[4096];
  FILE* file = fopen(argv[1], "rb");
  const size_t length = fread(bytes, 1, sizeof bytes, file);
  TF_Status* status = TF_NewStatus();
  TFE_Context* context = TFE_NewContext(TFE_NewContextOptions(), status);
  TF_Tensor* three = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float));
  *(float*)TF_TensorData(three) = 3;
  TFE_TensorHandle* input = TFE_NewTensorHandle(three, status);
  TFE_TensorHandle* outputs[1];
  int output_count = 1;

#include "block.h"

  if (TF_GetCode(status) != TF_OK) return 1;
  printf("%g\n", *(float*)TF_TensorData(TFE_TensorHandleResolve(outputs[0], status)));
  return 0;
}
