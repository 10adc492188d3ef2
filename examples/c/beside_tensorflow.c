/* Lends strided memory to real TensorFlow, runs an op there, and takes the result back. Build it
 * with TensorFlow's own flags and `tfbuf config --cflags --libs`, in either order.
 *
 * Every TF_ and TFE_ call here is TensorFlow's, and every TFBUF_ call is tfbuf's. */
#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/c/eager/c_api.h"
#include "tfbuf/foreign.h"

static void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

/* Borrows `input`, and returns an owned tensor. */
static TF_Tensor* negate_in_tensorflow(TF_Tensor* input) {
  TF_Status* status = TF_NewStatus();
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* context = TFE_NewContext(options, status);
  if (TF_GetCode(status) != TF_OK) fail(TF_Message(status));
  TFE_Op* op = TFE_NewOp(context, "Neg", status);
  TFE_TensorHandle* argument = TFE_NewTensorHandle(input, status);
  TFE_TensorHandle* result = NULL;
  int count = 1;
  TFE_OpAddInput(op, argument, status);
  TFE_Execute(op, &result, &count, status);
  if (TF_GetCode(status) != TF_OK) fail(TF_Message(status));
  TF_Tensor* output = TFE_TensorHandleResolve(result, status);

  TFE_DeleteTensorHandle(result);
  TFE_DeleteTensorHandle(argument);
  TFE_DeleteOp(op);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  TF_DeleteStatus(status);
  return output;
}

int main(void) {
  TFBUF_Foreign* tensorflow = TFBUF_OpenForeign(NULL);
  if (tensorflow == NULL) fail(TFBUF_LastError());

  /* Every second element. A TF_Tensor is compact, so this one is a counted copy. */
  float values[] = {1, 2, 3, 4, 5, 6};
  int64_t length = 3, stride = 2;
  TFBUF_Layout layout = {values, &length, &stride, 1, TF_FLOAT, false};
  struct TFE_TensorHandle* ours = TFBUF_WrapLayout(&layout, NULL, NULL);
  TF_Tensor* input = TFBUF_HandleToForeign(tensorflow, ours, 0);
  if (input == NULL) fail(TFBUF_LastError());
  TFBUF_DeleteHandle(ours);

  TF_Tensor* output = negate_in_tensorflow(input);
  TF_DeleteTensor(input);
  const void* theirs = TF_TensorData(output);

  ours = TFBUF_HandleTakeForeign(tensorflow, output, 0);
  if (ours == NULL || !TFBUF_GetLayout(ours, &layout)) fail(TFBUF_LastError());
  const float* negated = (const float*)layout.data;
  printf("%g %g %g, %s\n", negated[0], negated[1], negated[2],
         layout.data == theirs ? "shared" : "copied");
  TFBUF_DeleteHandle(ours);
  TFBUF_DeleteForeign(tensorflow);
  return 0;
}
